//! Writing and reading headers.

use std::time::{Duration, SystemTime};

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

pub(crate) const USER_AGENT: &str = concat!("toolwright/", env!("CARGO_PKG_VERSION"));

/// A header whose value is left out of debug output, or why it cannot be sent.
pub(crate) fn sensitive_header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), String> {
    let (Ok(header_name), Ok(mut header_value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) else {
        return Err(format!("the header {name:?} has a character that HTTP does not allow"));
    };
    header_value.set_sensitive(true);
    Ok((header_name, header_value))
}

pub(crate) fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    if let Some(millis) = header_text(headers, "retry-after-ms")
        && let Some(wait) = parse_duration(millis, 1e-3)
    {
        return Some(wait);
    }
    let seconds_or_date = header_text(headers, "retry-after")?;
    if let Some(wait) = parse_duration(seconds_or_date, 1.0) {
        return Some(wait);
    }
    let date = httpdate::parse_http_date(seconds_or_date).ok()?;
    Some(date.duration_since(SystemTime::now()).unwrap_or_default())
}

pub(crate) fn header_text<'h>(headers: &'h HeaderMap, name: &str) -> Option<&'h str> {
    headers.get(name)?.to_str().ok()
}

pub(crate) fn parse_duration(text: &str, seconds_per_unit: f64) -> Option<Duration> {
    match text.trim().parse::<f64>() {
        Ok(units) if units >= 0.0 => {
            Some(Duration::try_from_secs_f64(units * seconds_per_unit).unwrap_or(Duration::MAX))
        }
        _ => None,
    }
}
