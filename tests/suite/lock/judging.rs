//! How the lock file judges changes.

use super::*;

// Whole tools and their attributes

#[test]
fn a_tool_that_is_gone_is_breaking_and_a_new_one_is_compatible() {
    let changes = lock_of(&registry_of([multiply_tool()])).compare(&lock_of(&registry_of([refund_tool()])));
    assert_eq!(changes.to_string(), "breaking: multiply: the tool is gone\ncompatible: refund: the tool is new\n");
}

/// Pairs of a stricter tool and a looser one.
fn safeguards() -> Vec<(Tool, Tool)> {
    vec![
        (plain().needs_approval(), plain()),
        (plain().needs_approval(), plain().needs_approval_if(|_| false)),
        (plain().needs_approval_if(|_| true), plain()),
        (plain().destructive(), plain()),
        (plain(), plain().read_only()),
        (plain(), plain().idempotent()),
        (plain(), plain().concurrent()),
        (plain().with_effects(["fs", "http"]), plain().with_effects(["fs"])),
        (plain().with_tags(["admin"]), plain()),
        (plain().with_error_text(ErrorText::Hidden), plain()),
    ]
}

#[test]
fn a_weaker_safeguard_is_loosened() {
    for (strict, loose) in safeguards() {
        let changes = changes(strict, loose);
        assert_eq!(kinds_of(&changes), [Loosened], "{changes}");
        assert!(!changes.is_ok());
    }
}

#[test]
fn a_stronger_safeguard_is_compatible() {
    for (strict, loose) in safeguards() {
        let changes = changes(loose, strict);
        assert_eq!(kinds_of(&changes), [Compatible], "{changes}");
        assert!(changes.is_ok());
    }
}

#[test]
fn another_condition_for_approval_is_loosened() {
    #[tool(needs_approval = |amount| *amount > 100)]
    fn before(amount: u32) {
        _ = amount;
    }
    #[tool(needs_approval = |amount| *amount > 5000)]
    fn after(amount: u32) {
        _ = amount;
    }
    assert_eq!(kinds_of(&changes(before_tool(), after_tool())), [Loosened]);
}

#[test]
fn a_shorter_time_out_is_breaking_and_a_longer_one_is_compatible() {
    let [short, long] = [1, 2].map(|seconds| plain().with_timeout(Duration::from_secs(seconds)));
    assert_says(long.clone(), short.clone(), "breaking: t: the time-out in ms changed from 2000 to 1000");
    assert_eq!(kinds_of(&changes(short, long)), [Compatible]);
}

#[test]
fn stricter_rules_for_arguments_are_breaking() {
    for rules in [ArgumentRules::new().coerce(false), ArgumentRules::new().max_bytes(10)] {
        assert_eq!(kinds_of(&changes(plain(), plain().with_argument_rules(rules))), [Breaking]);
    }
}

#[test]
fn new_words_are_reworded() {
    let reworded = plain().with_description("New.").with_parameter_description("a", "New.");
    let changes = changes(plain(), reworded);
    assert_eq!(changes.to_string(), "reworded: t: the description changed\nreworded: t: a: the description changed\n");
    assert!(changes.is_ok());
}

// Arguments

#[test]
fn a_new_parameter_is_breaking_only_if_it_is_required() {
    assert_says(plain(), taking!((a: u8, b: u8)), "breaking: t: b: is now required");
    assert_says(plain(), taking!((a: u8, b: Option<u8>)), "compatible: t: b: is new");
}

#[test]
fn a_parameter_that_is_gone_is_breaking() {
    assert_says(taking!((a: u8, b: Option<u8>)), plain(), "breaking: t: b: is no longer taken");
}

#[test]
fn a_narrower_integer_type_is_breaking_and_a_wider_one_is_compatible() {
    assert_says(taking!((a: u64)), taking!((a: u32)), "breaking: t: a: no longer takes numbers above 4294967295");
    assert_says(taking!((a: u32)), taking!((a: u64)), "compatible: t: a: now takes numbers above 4294967295");
}

#[test]
fn a_renamed_parameter_is_compatible_while_its_old_name_is_an_alias() {
    let renamed = taking!((#[arg(alias = "a")] b: u8));
    assert_says(plain(), renamed.clone(), "compatible: t: b: was named `a`, which is now an alias");
    assert_says(renamed, taking!((b: u8)), "breaking: t: b: no longer has the alias `a`");
}

#[test]
fn another_default_is_breaking() {
    let (old, new) = (taking!((#[arg(default = 1)] a: u8)), taking!((#[arg(default = 2)] a: u8)));
    assert_says(old, new, "breaking: t: a: the default changed from 1 to 2");
}

#[test]
fn a_null_that_comes_to_clear_a_value_is_breaking() {
    assert_says(taking!((a: Option<u8>)), taking!((a: Option<Option<u8>>)), "breaking: t: a: null has another meaning");
}

#[test]
fn a_renamed_parameter_is_judged_on_the_meaning_of_its_null() {
    let patch = || taking!((a: Option<Option<u8>>));
    assert!(changes(patch(), taking!((#[arg(alias = "a")] b: Option<Option<u8>>))).is_ok());
    assert!(!changes(patch(), taking!((#[arg(alias = "a")] b: Option<u8>))).is_ok());
}

#[test]
fn an_untagged_variant_that_comes_to_hide_another_is_breaking() {
    let changes = changes(taking!((a: Either<Large, Small>)), taking!((a: Either<Small, Large>)));
    assert_has(&changes.to_string(), &["breaking: t: an earlier variant", "`_force`"]);
}

#[test]
fn defaults_that_two_variants_swap_are_breaking() {
    let variant = |tag: &str, default: u8| json!({"properties": {"kind": {"const": tag}, "n": {"default": default}}});
    let old = raw(json!({"anyOf": [variant("a", 1), variant("b", 2)]}));
    let new = raw(json!({"anyOf": [variant("a", 2), variant("b", 1)]}));
    assert_has(&changes(old, new).to_string(), &["breaking: t: x.n: the default changed from 1 to 2"]);
}

#[test]
fn an_approval_that_comes_to_read_another_field_is_loosened() {
    #[derive(Deserialize, JsonSchema)]
    struct Payment {
        amount: u8,
        fee: u8,
    }
    #[tool(needs_approval = |n| *n > 100)]
    fn before(#[arg(flatten)] Payment { amount: n, .. }: Payment) -> u8 {
        n
    }
    #[tool(needs_approval = |n| *n > 100)]
    fn after(#[arg(flatten)] Payment { fee: n, .. }: Payment) -> u8 {
        n
    }
    assert_eq!(kinds_of(&changes(before_tool(), after_tool())), [Loosened]);
}

#[test]
fn another_order_of_parameters_is_reworded() {
    assert_eq!(kinds_of(&changes(taking!((a: u8, b: u8)), taking!((b: u8, a: u8)))), [Reworded]);
}

#[test]
fn each_value_that_leaves_or_joins_an_enum_is_named() {
    let expected = "breaking: t: x: no longer takes \"low\"\ncompatible: t: x: now takes \"top\"";
    assert_says(raw(json!({"enum": ["low", "high"]})), raw(json!({"enum": ["high", "top"]})), expected);
}

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "kind")]
#[expect(dead_code, reason = "only its schema is read")]
enum Tree<Leaf> {
    Leaf { value: Leaf },
    Fork { children: Vec<Self> },
}

#[test]
fn a_change_inside_a_recursive_enum_is_found_at_its_path() {
    let changes = changes(taking!((tree: Tree<u16>)), taking!((tree: Tree<u8>)));
    assert_has(&changes.to_string(), &["breaking: t: tree.value: no longer takes numbers above 255"]);
}

#[test]
fn a_wider_recursive_enum_is_compatible() {
    assert!(changes(taking!((tree: Tree<u8>)), taking!((tree: Tree<u16>))).is_ok());
}

#[test]
fn what_cannot_be_compared_is_breaking() {
    let pairs = [
        (json!({"pattern": "^a$"}), json!({"pattern": "^(a|b)$"})),
        (json!({"not": {"enum": [1, 2]}}), json!({"not": {"enum": [1]}})),
        (json!({"anyOf": [{"minimum": 1}, {"maximum": 3}]}), json!({"oneOf": [{"minimum": 1}, {"maximum": 3}]})),
    ];
    for (old, new) in pairs {
        assert_eq!(changes(raw(old), raw(new)).list()[0].kind, Breaking);
    }
}

#[test]
fn schemas_that_would_take_too_long_to_compare_are_breaking() {
    let chain = |most: u8| {
        let mut definitions = json!({"d60": {"maximum": most}});
        for level in 0..60 {
            let next = json!({"$ref": format!("#/$defs/d{}", level + 1)});
            definitions[format!("d{level}")] = json!({"type": "object", "properties": {"a": next, "b": next}});
        }
        Tool::declared("t", json!({"properties": {"x": {"$ref": "#/$defs/d0"}}, "$defs": definitions}))
    };
    assert_has(&changes(chain(1), chain(2)).to_string(), &["breaking: t: cannot be shown", "a schema of this size"]);
}

#[test]
fn a_control_character_in_a_change_is_shown_escaped() {
    let old = Tool::declared("t", json!({"properties": {"\u{1b}[2J": {}}}));
    assert_has(&changes(old, raw(json!({}))).to_string(), &[r"breaking: t: \u001b[2J: is no longer taken"]);
}

// Outputs

#[derive(Serialize, JsonSchema)]
struct Order<Total> {
    total: Total,
}

#[derive(Serialize, JsonSchema)]
struct DatedOrder {
    total: u8,
    date: String,
}

#[test]
fn an_output_that_promises_less_is_breaking() {
    let order = || taking!(() -> Order<u8>);
    assert_says(order(), taking!(() -> Order<Option<u8>>), "breaking: t: (output).total: may now hold null");
    assert_says(order(), taking!(() -> String), "breaking: t: (output): no longer has a schema");
    assert_has(&changes(taking!(() -> DatedOrder), order()).to_string(), &["(output).date: may now be missing"]);
}

#[test]
fn an_output_with_a_new_field_is_compatible() {
    assert_says(taking!(() -> Order<u8>), taking!(() -> DatedOrder), "compatible: t: (output).date: is new");
}

#[test]
fn a_limit_that_is_removed_loosens_a_gate() {
    let limited = plain().with_limits([Limit::concurrent(4).per(|_| None)]);
    assert_has(
        &changes(limited.clone(), plain()).to_string(),
        &[r#"the limit {"concurrent":4,"per_key":true} was removed"#],
    );
    assert_eq!(kinds_of(&changes(limited, plain())), [ChangeKind::Loosened]);
}

fn waiting_at_most(seconds: u64) -> Limit {
    Limit::concurrent(4).max_wait(Duration::from_secs(seconds))
}

#[test]
fn a_wait_that_is_set_or_shorter_is_breaking() {
    let short = || plain().with_limits([waiting_at_most(1)]);
    let said = r#"breaking: t: `max_wait_ms` of the limit {"concurrent":4} changed from"#;
    assert_says(plain().with_limits([waiting_at_most(2)]), short(), &format!("{said} 2000 to 1000"));
    assert_says(plain().with_limits([Limit::concurrent(4)]), short(), &format!("{said} none to 1000"));
}

#[test]
fn a_wait_that_is_removed_or_longer_is_compatible() {
    for patient in [waiting_at_most(2), Limit::concurrent(4)] {
        let changes = changes(plain().with_limits([waiting_at_most(1)]), plain().with_limits([patient]));
        assert_eq!(kinds_of(&changes), [Compatible]);
    }
}

#[test]
fn of_two_equal_limits_the_shorter_wait_is_judged() {
    let both = plain().with_limits([waiting_at_most(1), waiting_at_most(3)]);
    assert_eq!(kinds_of(&changes(plain().with_limits([waiting_at_most(2)]), both)), [Breaking]);
}

#[test]
fn deferring_a_tool_is_breaking_and_undoing_that_is_compatible() {
    assert_says(plain(), plain().deferred(), r#"breaking: t: the flag "deferred" was added"#);
    assert_says(plain().deferred(), plain(), r#"compatible: t: the flag "deferred" was removed"#);
}

#[test]
fn a_tool_that_is_deferred_with_its_group_is_recorded_as_deferred() {
    let deferred = Registry::builder().with_deferred(plain()).build().unwrap();
    let changes = lock_of(&registry_of([plain()])).compare(&lock_of(&deferred));
    assert_eq!(changes.to_string(), "breaking: function: the flag \"deferred\" was added\n");
}

#[test]
fn a_tool_that_is_no_longer_replayable_is_breaking_and_one_that_becomes_so_is_loosened() {
    assert_says(plain().replayable(), plain(), r#"breaking: t: the flag "replayable" was removed"#);
    assert_says(plain(), plain().replayable(), r#"loosened: t: the flag "replayable" was added"#);
}

#[test]
fn a_cap_on_calls_in_a_run_that_is_removed_loosens_a_gate() {
    assert_eq!(kinds_of(&changes(plain().with_max_calls_per_run(1), plain())), [ChangeKind::Loosened]);
}

#[test]
fn a_lower_limit_on_work_is_breaking() {
    let stricter = plain().with_argument_rules(ArgumentRules::new().max_work(1));
    assert_eq!(kinds_of(&changes(plain(), stricter)), [ChangeKind::Breaking]);
}

#[tokio::test]
async fn a_lock_file_sees_the_tools_of_scripts_and_sub_agents() {
    let lock = async |tool: Tool| {
        let scripts = registry_of([toolwright::code::CodeMode::new(registry_of([tool]))]);
        let clerk = crate::shop::planner(scripts).build().unwrap().as_tool("clerk", "Bills.");
        LockFile::of(&registry_of([clerk])).await.unwrap()
    };
    let changes = lock(multiply_tool().needs_approval()).await.compare(&lock(multiply_tool()).await);
    assert_eq!(changes.to_string(), "loosened: clerk/run_code/multiply: no longer needs approval\n");
}
