//! From a model's text to typed values: decode in one pass, or else repair, coerce, check and word the refusal.

mod alias;
mod backtracking;
mod checker;
mod choices;
mod coerce;
mod constraints;
mod decode;
mod faults;
mod format;
#[cfg(feature = "validate")]
mod full;
mod kinds;
mod lenient;
mod mend;
mod obvious;
mod pattern;
mod repair;
mod review;
mod rules;
mod spelling;
mod wording;
mod wrapper;

pub(crate) use backtracking::Backtracking;
pub(crate) use checker::{Checker, integer_range};
pub(crate) use constraints::OwnConstraints;
pub(crate) use decode::{Audit, FieldType, RootKey, Share};
pub use decode::{DecodeError, Decoder};
pub(crate) use faults::rejection;
pub(crate) use format::{ENFORCE_FORMAT, Format};
#[cfg(feature = "validate")]
pub(crate) use full::FullValidator;
pub(crate) use lenient::{MAX_VALUES, cost_of_reading};
pub use repair::Repair;
pub(crate) use review::{Review, Reviewer, as_object_text, output_faults};
pub use rules::ArgumentRules;
pub(crate) use spelling::nearest;
