//! Attachments that a provider would refuse, and those of text under the output cap.

use serde_json::{Value, json};
use toolwright::model::{ModelErrorKind, Prompt};
use toolwright::{Agent, Attachment, Executor, Tool, ToolCall, ToolOutput, ToolResult};

use crate::replies::*;
use crate::server::{FORMATS, Server};
use crate::support::*;

/// The header of a PNG, padded to `bytes`.
fn png(side: u32, bytes: usize) -> Vec<u8> {
    let mut image = [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", &side.to_be_bytes()[..], &side.to_be_bytes()].concat();
    image.resize(bytes, 0);
    image
}

fn showing(attachments: Vec<Attachment>) -> Tool {
    let output = attachments.into_iter().fold(ToolOutput::new("See."), ToolOutput::with_attachment);
    Tool::from_fn("look", move |_: Value, _| std::future::ready(Ok(output.clone())))
}

/// The requests of a run in which a tool returns the attachment so many times, in a step each.
async fn requests_after(format: &str, attachment: Attachment, times: usize) -> Vec<String> {
    let call = reply(format, &[call_of("look", "c", json!({}))], End::Calls);
    let server = Server::scripted(vec![call; times].into_iter().chain([answer(format)])).await;
    let agent = Agent::builder(server.model(format).build().unwrap()).tools(registry_of([showing(vec![attachment])]));
    agent.build().unwrap().run("Go.").await.unwrap();
    server.received().into_iter().map(|request| request.text).collect()
}

async fn sent(format: &str, media_type: &str, bytes: Vec<u8>) -> String {
    requests_after(format, Attachment::from_bytes(media_type, bytes), 1).await.remove(1)
}

#[tokio::test]
async fn a_mislabelled_image_is_sent_as_what_it_is() {
    for format in FORMATS {
        let request = sent(format, "image/jpeg", png(10, 40)).await;
        assert_has(&request, &["image/png", "iVBOR"]);
        assert!(!request.contains("image/jpeg"), "{request}");
    }
}

#[tokio::test]
async fn what_is_no_image_is_described_in_words() {
    for format in FORMATS {
        for bytes in [b"<html>Not found</html>".to_vec(), b"Not Found".to_vec(), Vec::new(), png(0, 40)] {
            assert_has(&sent(format, "image/png", bytes).await, &["cannot be read as an image"]);
        }
    }
}

#[tokio::test]
async fn what_is_no_pdf_is_described_in_words() {
    for format in FORMATS {
        for bytes in [b"Not Found".to_vec(), Vec::new(), png(10, 40)] {
            assert_has(&sent(format, "application/pdf", bytes).await, &["cannot be read as a PDF"]);
        }
    }
}

#[tokio::test]
async fn a_parameter_in_its_media_type_does_not_hide_a_file() {
    for format in FORMATS {
        assert_has(&sent(format, "application/json; charset=utf-8", b"[1234]".to_vec()).await, &["[1234]"]);
        assert_has(&sent(format, "application/pdf; qs=0.001", b"%PDF-1.7\n%%EOF".to_vec()).await, &["JVBER"]);
    }
}

#[tokio::test]
async fn the_words_for_a_link_do_not_quote_all_of_a_long_one() {
    let link = Attachment::from_url("text/csv", format!("data:,{}", "x".repeat(100_000)));
    assert!(requests_after("anthropic", link, 1).await[1].len() < 5_000);
}

#[tokio::test]
async fn an_image_past_anthropics_limits_is_described_in_words() {
    for image in [png(8_001, 40), png(10, 4 << 20)] {
        let request = sent("anthropic", "image/png", image).await;
        assert_has(&request, &["too large for this provider"]);
    }
    assert_has(&sent("anthropic", "image/png", png(8_000, 3 << 20)).await, &["iVBOR"]);
}

#[tokio::test]
async fn the_oldest_large_images_give_way_together_once_there_are_too_many() {
    let requests = requests_after("anthropic", Attachment::from_bytes("image/png", png(2_001, 40)), 22).await;
    let images: Vec<_> = requests[20..].iter().map(|request| request.matches("iVBOR").count()).collect();
    assert_eq!(images, [20, 10, 11]);
    assert_has(&requests[21], &["cannot hold so many files", "drop_block"]);
}

#[tokio::test]
async fn a_prompt_with_a_bad_image_fails_and_does_not_spoil_the_next() {
    let server = Server::scripted([answer("anthropic")]).await;
    let mut conversation = Agent::builder(server.model("anthropic").build().unwrap()).build().unwrap().conversation();
    let prompt = Prompt::new("Look.").with_attachment(Attachment::from_bytes("image/png", png(9_000, 40)));
    let error = conversation.prompt(prompt).await.unwrap_err();
    assert_eq!(error.model_error().unwrap().kind(), ModelErrorKind::Unsupported);

    conversation.prompt("Never mind.").await.unwrap();
    assert_has(&server.received()[0].text, &["too large for this provider"]);
}

/// The result of a tool that says 4 bytes and attaches these, under a cap of 10.
async fn capped(attachments: Vec<Attachment>) -> ToolResult {
    let executor = Executor::builder(registry_of([showing(attachments)])).max_output_bytes(10).build();
    executor.run([ToolCall::new("look", "{}")]).await.remove(0)
}

fn text_file(text: &str) -> Attachment {
    Attachment::from_bytes("text/plain", text).with_name("notes")
}

#[tokio::test]
async fn attachments_of_text_share_the_output_cap() {
    let image = Attachment::from_bytes("image/png", png(10, 40));
    let result = capped(vec![text_file("1234"), image.clone(), text_file("abcd")]).await;
    assert_eq!(result.attachments(), [text_file("1234"), image, text_file("ab\n[cut: 2 of 4 bytes are missing]")]);
}

#[tokio::test]
async fn the_application_keeps_all_of_an_attachment_that_was_cut() {
    let whole = vec![text_file("far more than ten bytes")];
    assert_eq!(capped(whole.clone()).await.full_attachments(), whole);
}

#[tokio::test]
async fn text_that_is_not_utf_8_is_held_to_the_output_cap_too() {
    let result = capped(vec![Attachment::from_bytes("text/csv", b"caf\xe9,".repeat(1_000))]).await;
    assert!(result.attachments()[0].bytes().unwrap().len() < 100);
}
