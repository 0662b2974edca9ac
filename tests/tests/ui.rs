//! Each program in ui/ has a mistake, and the `.stderr` beside it is all that the compiler says of it.
//!
//! After changing a message, run this with `TRYBUILD=overwrite` and read the diff.

#[test]
fn mistakes_give_the_recorded_errors() {
    trybuild::TestCases::new().compile_fail("tests/ui/**/*.rs");
}
