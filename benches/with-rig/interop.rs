//! Compiles and runs the manual's page on other libraries: `cargo test -p with-rig --features async-openai --doc`.

#[cfg(all(doctest, feature = "async-openai"))]
#[doc = include_str!("../../docs/other-libraries.md")]
struct OtherLibraries;
