//! Each file in `fail` makes one mistake, and must get one error for it.

#[test]
fn mistakes_get_one_clear_error() {
    let cases = trybuild::TestCases::new();
    cases.pass("pass/*.rs");
    cases.compile_fail("fail/*.rs");
}

#[test]
fn no_expected_output_has_a_second_error_or_a_warning() {
    let paths = std::fs::read_dir("fail").unwrap().map(|entry| entry.unwrap().path());
    let paths: Vec<_> = paths.filter(|path| path.extension().is_some_and(|extension| extension == "stderr")).collect();
    assert!(paths.len() >= 40);
    for path in paths {
        let text = std::fs::read_to_string(&path).unwrap();
        assert_eq!(
            text.lines().filter(|line| line.starts_with("error") || line.starts_with("warning")).count(),
            1,
            "{path:?}"
        );
    }
}
