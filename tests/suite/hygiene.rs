//! Generated code beside hostile names, strict lints and other macros.

use crate::support::*;

/// Public, so that `missing_docs` looks at what is generated.
#[deny(warnings, missing_docs, clippy::pedantic)]
pub mod strict {
    use ::toolwright as renamed;

    macro_rules! shadow {
        ($($name:ident)*) => { $(#[allow(dead_code)] struct $name;)* };
    }
    shadow!(Result Option Some None Ok Err Box Vec Tool Send Sync);
    mod std {}
    mod core {}

    /// Has parameters named as generated code's own variables are.
    #[renamed::tool(crate = renamed, needs_approval = |input| *input > 5)]
    #[must_use]
    pub fn input(input: u8, value: u8, #[arg(default = 1, max = 5_000)] slot0: u16, #[cfg(false)] gone: u8) -> u16 {
        u16::from(input + value) + slot0
    }

    /// A toolbox.
    pub struct Counter(pub u8);

    #[renamed::toolbox(crate = renamed)]
    impl Counter {
        #[prepare]
        fn start(&mut self) {
            self.0 += 1;
        }

        /// Counts.
        #[renamed::tool]
        pub fn count(&mut self, this: u8) -> u8 {
            self.0 += this;
            self.0
        }

        #[cfg(false)]
        #[tool]
        fn absent(&self) {}
    }

    #[renamed::tool]
    #[cfg(false)]
    fn absent(_missing: Missing) {}
}

#[test]
fn the_code_for_a_function_names_nothing_of_the_users() {
    assert_eq!(run(strict::input_tool(), r#"{"input": 1, "value": 2}"#).text(), "4");
}

#[test]
fn the_code_for_a_toolbox_names_nothing_of_the_users() {
    let registry = registry_of([strict::Counter(0)]);
    assert_eq!(call_now(&registry, "Counter_count", "{this: 2}").text(), "3");
}

#[test]
fn a_method_that_is_configured_out_is_no_tool() {
    assert_eq!(registry_of([strict::Counter(0)]).names(), ["Counter_count"]);
}

#[test]
#[expect(clippy::needless_arbitrary_self_type)]
fn a_receiver_may_be_spelt_out() {
    struct Spelt(u8);
    #[toolwright::toolbox(prefix = "")]
    impl Spelt {
        #[tool]
        fn bump(self: &mut Self) -> u8 {
            self.0 += 1;
            self.0
        }

        #[tool]
        fn read(self: &Self) -> u8 {
            self.0
        }
    }
    let registry = registry_of([Spelt(0)]);
    assert_eq!(call_now(&registry, "bump", "{}").text(), "1");
    assert_eq!(call_now(&registry, "read", "{}").text(), "1");
}

#[test]
fn a_tool_may_never_return() {
    struct Doomed(u8);
    #[toolwright::toolbox(prefix = "")]
    impl Doomed {
        #[tool]
        fn fail(&self) -> ! {
            panic!("at {}", self.0)
        }
    }
    let registry = registry_of([Doomed(0)]);
    assert_eq!(kind(&call_now(&registry, "fail", "{}")), Some(toolwright::ErrorKind::Internal));
}

#[test]
fn a_tool_may_be_written_by_macro_rules() {
    macro_rules! make {
        ($name:ident, $parameter:ident: $kind:ty, $most:expr) => {
            #[doc = concat!("Echo ", stringify!($parameter), ".")]
            #[toolwright::tool]
            fn $name(#[arg(max_len = $most)] $parameter: $kind) -> String {
                $parameter.to_owned()
            }
        };
    }
    make!(echo, word: &str, 3);
    assert_eq!(echo_tool().description(), Some("Echo word."));
    assert_eq!(run(echo_tool(), r#"{"word": "abc"}"#).text(), "abc");
    assert!(run(echo_tool(), r#"{"word": "abcd"}"#).is_error());
}

#[test]
fn instrument_may_come_before_the_tool_attribute() {
    #[tracing::instrument]
    #[toolwright::tool]
    async fn outer(
        /// A number.
        #[arg(default = 1)]
        n: u8,
    ) -> u8 {
        n
    }
    assert_eq!(run(outer_tool(), "{}").text(), "1");
}

#[test]
fn instrument_may_come_after_the_tool_attribute() {
    #[toolwright::tool]
    #[tracing::instrument]
    async fn inner(#[arg(default = 2)] n: u8) -> u8 {
        n
    }
    assert_eq!(run(inner_tool(), "{}").text(), "2");
}
