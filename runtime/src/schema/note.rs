//! What lowering has to tell the author of a tool.

/// Something that a provider would refuse or lose.
#[derive(Clone)]
pub(crate) struct Note {
    pub(crate) path: String,
    pub(crate) message: String,
    pub(crate) refused: bool,
}
