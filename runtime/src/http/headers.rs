//! Writing and reading headers.

use reqwest::header::{HeaderName, HeaderValue};

pub(crate) const USER_AGENT: &str = concat!("toolwright/", env!("CARGO_PKG_VERSION"));

/// A header whose value is left out of debug output, or why it cannot be sent.
pub(crate) fn sensitive_header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), String> {
    let (Ok(header_name), Ok(mut header_value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) else {
        return Err(format!("the header {name:?} has a character that HTTP does not allow"));
    };
    header_value.set_sensitive(true);
    Ok((header_name, header_value))
}
