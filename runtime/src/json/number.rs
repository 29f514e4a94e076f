//! Exact readings of a number's source text.

use std::cmp::Ordering;
use std::fmt;

/// A number for comparing: exact whenever it is whole and fits 128 bits.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Num {
    Int(i128),
    Float(f64),
}

impl Num {
    /// `text` is a valid JSON number.
    pub(crate) fn parse(text: &str) -> Self {
        if let Ok(number) = text.parse() {
            return Self::Int(number);
        }
        let surely_has_fraction = !text.ends_with('0') && text.contains('.') && !text.contains(['e', 'E']);
        if !surely_has_fraction
            && let Some(digits) = whole_number(text)
            && let Ok(number) = digits.parse()
        {
            return Self::Int(number);
        }
        Self::Float(text.parse().unwrap_or(f64::NAN))
    }

    pub(crate) fn as_f64(self) -> f64 {
        match self {
            Self::Int(number) => number as f64,
            Self::Float(number) => number,
        }
    }

    pub(crate) fn is_multiple_of(self, step: Self) -> bool {
        if let (Self::Int(number), Self::Int(step)) = (self, step) {
            return number.checked_rem(step).is_none_or(|rest| rest == 0);
        }
        let quotient = self.as_f64() / step.as_f64();
        (quotient - quotient.round()).abs() <= quotient.abs() * 4.0 * f64::EPSILON
    }
}

impl PartialEq for Num {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl PartialOrd for Num {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Int(left), Self::Int(right)) => Some(left.cmp(right)),
            _ => self.as_f64().partial_cmp(&other.as_f64()),
        }
    }
}

impl fmt::Display for Num {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(number) => number.fmt(f),
            Self::Float(number) => write!(f, "{number:?}"),
        }
    }
}

/// The plain digits of a valid JSON number that is whole, such as `500` for `5.0e2`. No float is involved.
pub(crate) fn whole_number(text: &str) -> Option<String> {
    // More than any integer type holds, and few enough that `1e999999` costs nothing.
    const MAX_ZEROS: i64 = 40;
    let (sign, unsigned) = match text.strip_prefix('-') {
        Some(rest) => ("-", rest),
        None => ("", text),
    };
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = format!("{whole}{fraction}");
    let digits = digits.trim_start_matches('0');
    let significant = digits.trim_end_matches('0');
    if significant.is_empty() {
        return Some("0".into());
    }
    let shift = (digits.len() - significant.len()) as i64 - fraction.len() as i64;
    let zeros = exponent.parse::<i64>().ok()?.checked_add(shift)?;
    if !(0..=MAX_ZEROS).contains(&zeros) {
        return None;
    }
    Some(format!("{sign}{significant}{}", "0".repeat(zeros as usize)))
}
