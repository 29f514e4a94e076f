//! Attachments on the wire: which are sent as they are, and the words that stand for the rest.
//!
//! One that a provider refuses would spoil every later request, so each is judged before it is sent.

use std::borrow::Cow;
use std::collections::{HashSet, VecDeque};

use imagesize::ImageType;

use crate::call::{Attachment, ToolResult};
use crate::json::clip;
use crate::model::{Capabilities, Message, ModelError, ModelErrorKind, Request};

/// The images that OpenAI and Anthropic take.
pub(super) const IMAGES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
pub(super) const PDF: &str = "application/pdf";
/// How much of an attachment's name, link or type goes into the words that stand for it.
const LABEL_BYTES: usize = 2_000;

/// What a provider takes. Bytes are counted as base64.
pub(super) struct MediaRules {
    /// Whether the format has a place for such a file.
    pub(super) takes: fn(&File<'_>) -> bool,
    pub(super) image_bytes: usize,
    pub(super) image_side: usize,
    pub(super) files: usize,
    /// For all the files of a request, with room left for its text.
    pub(super) total_bytes: usize,
    pub(super) large_images: Option<LargeImages>,
}

/// A request with an image whose side is longer than `side` may have only so many files.
pub(super) struct LargeImages {
    pub(super) side: usize,
    pub(super) files: usize,
}

impl MediaRules {
    pub(super) const fn openai(takes: fn(&File<'_>) -> bool) -> Self {
        Self {
            takes,
            image_bytes: 20_000_000,
            image_side: usize::MAX,
            files: 500,
            total_bytes: 45_000_000,
            large_images: None,
        }
    }
}

/// An attachment as it is sent.
pub(super) enum Shown<'a> {
    File(File<'a>),
    Words(String),
}

pub(super) struct File<'a> {
    pub(super) attachment: &'a Attachment,
    /// For an image, what its bytes say it is.
    pub(super) media_type: &'a str,
    /// An image's longer side in pixels, or else 0.
    side: usize,
}

impl<'a> File<'a> {
    /// The link, or the content as a `data:` URL.
    pub(super) fn url(&self) -> Cow<'a, str> {
        match self.attachment.url() {
            Some(link) => link.into(),
            None => format!("data:{};base64,{}", self.media_type, self.base64()).into(),
        }
    }

    pub(super) fn base64(&self) -> String {
        self.attachment.base64().unwrap_or_default()
    }

    fn base64_bytes(&self) -> usize {
        self.attachment.bytes().map_or(0, |bytes| bytes.len().div_ceil(3) * 4)
    }
}

#[derive(Clone, Copy)]
enum Refusal {
    Unsupported,
    Unreadable,
    NoPdf,
    TooLarge,
    CrowdedOut,
}

impl Refusal {
    fn words(self) -> &'static str {
        match self {
            Self::Unsupported => "which this model cannot be shown",
            Self::Unreadable => "which cannot be read as an image",
            Self::NoPdf => "which cannot be read as a PDF",
            Self::TooLarge => "which is too large for this provider",
            Self::CrowdedOut => "which is left out, since one request cannot hold so many files",
        }
    }
}

/// The attachments of one request.
pub(super) struct Media {
    rules: &'static MediaRules,
    capabilities: Capabilities,
    /// The older files that make room for newer ones, by their address in the request's history.
    crowded_out: HashSet<*const Attachment>,
}

/// A file that is sent so far, and the position of its message.
struct Kept<'a> {
    file: File<'a>,
    position: usize,
}

impl Media {
    /// It is an error if a file of the prompt that is being answered cannot be sent.
    pub(super) fn of(request: &Request<'_>, rules: &'static MediaRules) -> Result<Self, ModelError> {
        let mut media = Self { rules, capabilities: request.capabilities, crowded_out: HashSet::new() };
        let mut kept = VecDeque::new();
        for (position, message) in request.history().iter().enumerate() {
            for attachment in attachments_of(message) {
                if let Ok(file) = media.judge(attachment) {
                    kept.push_back(Kept { file, position });
                    media.make_room(&mut kept, position);
                }
            }
        }
        if let Some(Message::User(prompt)) = request.history().last() {
            for attachment in prompt.attachments().iter().filter(|attachment| attachment.as_text().is_none()) {
                if let Err(refusal) = media.judge(attachment) {
                    return Err(refused_in_prompt(attachment, refusal));
                }
            }
        }
        Ok(media)
    }

    pub(super) fn show<'a>(&self, attachment: &'a Attachment) -> Shown<'a> {
        let label = clip(attachment.name().or(attachment.url()).unwrap_or("an attachment"), LABEL_BYTES);
        match (self.judge(attachment), attachment.as_text()) {
            (Ok(file), _) => Shown::File(file),
            (Err(Refusal::Unsupported), Some(text)) => Shown::Words(format!("[{label}]\n{text}")),
            (Err(refusal), _) => {
                let media_type = clip(attachment.media_type(), LABEL_BYTES);
                Shown::Words(format!("[{label} of type {media_type}, {}]", refusal.words()))
            }
        }
    }

    /// Whether earlier requests showed files that this one does not.
    pub(super) fn has_crowded_out_any(&self) -> bool {
        !self.crowded_out.is_empty()
    }

    fn judge<'a>(&self, attachment: &'a Attachment) -> Result<File<'a>, Refusal> {
        if !self.capabilities.takes(attachment) {
            return Err(Refusal::Unsupported);
        }
        let file = identify(attachment)?;
        let most_bytes = if attachment.is("image") { self.rules.image_bytes } else { self.rules.total_bytes };
        if !(self.rules.takes)(&file) {
            Err(Refusal::Unsupported)
        } else if file.base64_bytes() > most_bytes || file.side > self.rules.image_side {
            Err(Refusal::TooLarge)
        } else if self.crowded_out.contains(&std::ptr::from_ref(attachment)) {
            Err(Refusal::CrowdedOut)
        } else {
            Ok(file)
        }
    }

    /// Once the files do not fit, those of earlier messages go until half the room is free, so this is rare.
    fn make_room(&mut self, kept: &mut VecDeque<Kept<'_>>, newest: usize) {
        if self.would_fit(kept, 1) {
            return;
        }
        while let Some(oldest) = kept.front() {
            let times = if oldest.position < newest { 2 } else { 1 };
            if self.would_fit(kept, times) {
                break;
            }
            self.crowded_out.insert(oldest.file.attachment);
            kept.pop_front();
        }
    }

    /// Whether one request has room for the files so many times over.
    fn would_fit(&self, kept: &VecDeque<Kept<'_>>, times: usize) -> bool {
        let most_files = match &self.rules.large_images {
            Some(large) if kept.iter().any(|kept| kept.file.side > large.side) => large.files,
            _ => self.rules.files,
        };
        let bytes: usize = kept.iter().map(|kept| kept.file.base64_bytes()).sum();
        kept.len() * times <= most_files && bytes * times <= self.rules.total_bytes
    }
}

fn attachments_of(message: &Message) -> impl Iterator<Item = &Attachment> {
    let (of_prompt, results) = match message {
        Message::User(prompt) => (prompt.attachments(), &[][..]),
        Message::Results(results) => (&[][..], &results[..]),
        Message::Assistant(_) => (&[][..], &[][..]),
    };
    of_prompt.iter().chain(results.iter().flat_map(ToolResult::attachments))
}

fn identify(attachment: &Attachment) -> Result<File<'_>, Refusal> {
    let as_labelled = File { attachment, media_type: attachment.media_type(), side: 0 };
    match attachment.bytes() {
        None => Ok(as_labelled),
        Some(bytes) if is_placeholder(bytes) || attachment.as_text().is_some() => Ok(as_labelled),
        Some(bytes) if attachment.is("image") => identify_image(attachment, bytes),
        Some(bytes) if attachment.bare_type() == PDF => {
            // Readers look for the mark in the first kilobyte.
            let has_mark = bytes.windows(4).take(1_024).any(|piece| piece == b"%PDF");
            if has_mark { Ok(File { media_type: PDF, ..as_labelled }) } else { Err(Refusal::NoPdf) }
        }
        Some(_) => Ok(as_labelled),
    }
}

/// Users' tests stand a few bytes in for a file. Words such as "Not Found" come from a download that failed.
fn is_placeholder(bytes: &[u8]) -> bool {
    let is_words = || bytes.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
    match bytes.len() {
        1..=3 => true,
        4..=11 => !is_words(),
        _ => false,
    }
}

fn identify_image<'a>(attachment: &'a Attachment, bytes: &[u8]) -> Result<File<'a>, Refusal> {
    let media_type = match imagesize::image_type(bytes) {
        Ok(ImageType::Png) => "image/png",
        Ok(ImageType::Jpeg) => "image/jpeg",
        Ok(ImageType::Gif) => "image/gif",
        Ok(ImageType::Webp) => "image/webp",
        Ok(ImageType::Heif(imagesize::Compression::Av1)) => "image/avif",
        Ok(ImageType::Heif(_)) => "image/heic",
        _ if IMAGES.contains(&attachment.media_type()) || attachment.media_type().starts_with("image/hei") => {
            return Err(Refusal::Unreadable);
        }
        _ => return Err(Refusal::Unsupported),
    };
    match imagesize::blob_size(bytes) {
        Ok(size) if size.width > 0 && size.height > 0 => {
            Ok(File { attachment, media_type, side: size.width.max(size.height) })
        }
        _ => Err(Refusal::Unreadable),
    }
}

fn refused_in_prompt(attachment: &Attachment, refusal: Refusal) -> ModelError {
    let media_type = attachment.media_type();
    let message = match refusal {
        Refusal::Unsupported if attachment.url().is_some() => {
            format!("this provider cannot take a link to {media_type}")
        }
        Refusal::Unsupported => format!("this provider cannot take {media_type}"),
        Refusal::CrowdedOut => "the prompt has more files than this provider takes in one request".to_owned(),
        _ => format!("the prompt has an attachment of type {media_type}, {}", refusal.words()),
    };
    ModelError::new(ModelErrorKind::Unsupported, message)
}
