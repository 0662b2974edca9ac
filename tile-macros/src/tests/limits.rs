//! Each limit admits its stated value, and refuses input far past it without exhausting the stack.

use super::{assert_refused, messages, with_threads};
use crate::limits;

const HUGE: usize = 20_000;

fn numbered(count: usize, text: impl Fn(usize) -> String) -> String {
    (0..count).map(text).collect()
}

#[track_caller]
fn assert_limit(limit: usize, expected: &str, spec: impl Fn(usize) -> String) {
    assert_refused(&spec(limit), &[]);
    assert_refused(&spec(limit + 1), &[expected]);
    assert!(!messages(&spec(HUGE)).is_empty());
}

#[test]
fn nesting() {
    let nested =
        |open: &str, close: &str, depth| with_threads(&format!("{}1{}", open.repeat(depth), close.repeat(depth)));
    for (open, close) in [("(", ")"), ("{", "}"), ("", " as usize")] {
        assert_limit(limits::NESTING, "nests at most 32 deep", |depth| nested(open, close, depth));
    }
    for (open, close) in [("[", "]"), ("A<", ">"), ("{ a: ", "}"), ("", "[0]")] {
        assert_eq!(messages(&nested(open, close, HUGE)).len(), 1);
    }
    let predicate = format!("{}a{}", "not(".repeat(HUGE), ")".repeat(HUGE));
    assert_refused(&format!("#[cfg({predicate})] const A: usize = 1;"), &["expected one predicate"]);
}

#[test]
fn references() {
    let chain = |length, wrap: &dyn Fn(String) -> String| {
        let link = |index| format!("const C{index}: usize = {};", wrap(format!("C{}", index + 1)));
        format!("{} const C{}: usize = 1;", numbered(length - 1, link), length - 1)
    };
    assert_limit(limits::NESTING, "chain at most 32 deep", |length| chain(length, &|name| name));

    let deep = |name| format!("{}{name}{}", "(0 | 0 ^ 1 & 1 << 0 + 0 * ".repeat(20), ")".repeat(20));
    assert!(messages(&chain(limits::NESTING, &deep))[0].contains("nests at most 128 deep"));
}

#[test]
fn a_constant_is_evaluated_once() {
    let doubling = numbered(500, |index| format!("const C{}: usize = C{index} * C{index};", index + 1));
    assert_refused(&format!("const C0: usize = 1; {doubling}"), &[]);
}

#[test]
fn lengths() {
    assert_limit(limits::ENTRIES, "at most 256 entries", |count| with_threads(&vec!["1"; count].join("+")));
    assert_limit(limits::ENTRIES, "at most 256 entries", |count| with_threads(&format!("[{}][0]", "1,".repeat(count))));
    assert_limit(limits::ENTRIES, "at most 256 entries", |count| with_threads(&format!("[1; {count}][0]")));
    assert_limit(limits::WORD, "at most 128 characters", |length| with_threads(&format!("{:0>length$}", 1)));
    assert_limit(limits::WORD, "at most 128 characters", |length| format!("const {}: u8 = 1;", "É".repeat(length)));
    assert_limit(limits::DECLARATIONS, "at most 512 items", |count| {
        numbered(count, |index| format!("const C{index}: usize = 1;"))
    });
    assert_limit(limits::PREDICATES, "at most 32 distinct", |count| {
        numbered(count, |index| format!("#[cfg(p{index})] const C: usize = 1;"))
    });
    assert_limit(limits::ARGUMENTS, "more than a kernel's 64", |count| {
        let arguments = numbered(count, |index| format!("a{index}: u8,"));
        format!("struct K: CustomKernel {{ threads: 1, arguments: {{ {arguments} }}, body: \"\" }}")
    });
}

#[test]
fn sizes() {
    let array = |length| {
        format!("struct K: CustomKernel {{ threads: 1, arguments: {{}}, body: \"\", shared: {{ x: [u8; {length}] }} }}")
    };
    assert_refused(&array(227 * 1024), &[]);
    assert_refused(&array(227 * 1024 + 1), &["a block has 232448 on sm_90a; free 1"]);
    assert_refused(&array(limits::INTEGER + 1), &["use 1 to 1048576"]);
}
