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
fn generated_code_names_nothing_of_the_users() {
    assert_eq!(run(strict::input_tool(), r#"{"input": 1, "value": 2}"#).text(), "4");
    let registry = registry_of([strict::Counter(0)]);
    assert_eq!(
        (registry.names(), call_now(&registry, "Counter_count", "{this: 2}").text()),
        (vec!["Counter_count".into()], "3")
    );
}

#[test]
#[expect(clippy::needless_arbitrary_self_type)]
fn a_receiver_may_be_spelt_out_and_a_tool_may_never_return() {
    struct Spelt(u8);
    #[toolwright::toolbox(prefix = "")]
    impl Spelt {
        #[tool]
        fn bump(self: &mut Self) -> u8 {
            self.0 += 1;
            self.0
        }

        #[tool]
        fn fail(self: &Self) -> ! {
            panic!("at {}", self.0)
        }
    }
    let registry = registry_of([Spelt(0)]);
    assert_eq!(call_now(&registry, "bump", "{}").text(), "1");
    assert_eq!(kind(&call_now(&registry, "fail", "{}")), Some(toolwright::ErrorKind::Internal));
}

#[test]
fn it_works_inside_macro_rules() {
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
    assert_eq!((echo_tool().description(), run(echo_tool(), r#"{"word": "abc"}"#).text()), (Some("Echo word."), "abc"));
    assert!(run(echo_tool(), r#"{"word": "abcd"}"#).is_error());
}

#[test]
fn it_works_on_either_side_of_instrument() {
    #[tracing::instrument]
    #[toolwright::tool]
    async fn outer(
        /// A number.
        #[arg(default = 1)]
        n: u8,
    ) -> u8 {
        n
    }
    #[toolwright::tool]
    #[tracing::instrument]
    async fn inner(#[arg(default = 2)] n: u8) -> u8 {
        n
    }
    assert_eq!([run(outer_tool(), "{}").text(), run(inner_tool(), "{}").text()], ["1", "2"]);
}
