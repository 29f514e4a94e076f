//! Options that need the `validate` feature, which only this crate knows to be on.

/// Gives `$with`, or else `$without`.
#[cfg(feature = "validate")]
#[doc(hidden)]
#[macro_export]
macro_rules! __if_validate {
    ($with:expr, $without:expr) => {
        $with
    };
}

#[cfg(not(feature = "validate"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __if_validate {
    ($with:expr, $without:expr) => {
        $without
    };
}
