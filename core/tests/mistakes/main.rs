//! What the compiler says, and where it points, for each mistake in a `#[service]`, `#[relations]` or `#[plugin]`.
//!
//! To accept new wording, run with `TRYBUILD=overwrite` and read the diff.

#[test]
fn each_mistake_has_one_error_that_says_what_to_write() {
    trybuild::TestCases::new().compile_fail("tests/mistakes/cases/*.rs");
}
