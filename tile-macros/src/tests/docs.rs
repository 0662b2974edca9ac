//! The documentation that is generated for an item.

use proc_macro2::{TokenStream, TokenTree};

use super::run;

const MAP: &str =
    "pub struct Rows: ThreadMap { kind: Stripmined, shape: [1024, 1024], threads: 1024, elements_per_access: 4 }";

/// The comments before the first public item.
fn docs(items: &str) -> String {
    let (messages, expansion) = run(items.parse().unwrap(), false);
    assert_eq!(messages, [""; 0]);
    let comment = |attribute: TokenStream| syn::parse2::<syn::LitStr>(attribute.into_iter().skip(2).collect()).ok();
    let attributes = expansion.into_iter().take_while(|token| token.to_string() != "pub");
    let comments =
        attributes.filter_map(|token| if let TokenTree::Group(group) = token { comment(group.stream()) } else { None });
    comments.map(|text| text.value() + "\n").collect()
}

fn fences(docs: &str) -> Vec<&str> {
    docs.lines().map(str::trim).filter(|line| line.starts_with("```") || line.starts_with("~~~")).collect()
}

#[test]
fn a_block_shows_its_constants_and_a_small_picture_after_the_users_words() {
    let docs = docs(&format!("/// Mine.\n{MAP}"));
    assert!(docs.starts_with(" Mine.\n\n"), "{docs}");
    for part in ["SHAPE = [1024, 1024]", "ACCESSES = 256", "4 |   0:1   1:1", "Cropped", "exactly once"] {
        assert!(docs.contains(part), "no {part} in {docs}");
    }
    assert!(docs.lines().count() < 32 && docs.lines().all(|line| line.len() <= 80), "{docs}");
    assert_eq!(fences(&docs), ["```text", "```"]);
}

#[test]
fn a_kernel_shows_its_table() {
    let docs = docs("pub struct Own: CustomKernel { threads: 96, arguments: {}, body: \"\", architectures: [sm_86] }");
    assert!(
        docs.contains(" On sm_86:\n   kernel  threads  shared  proven\n   Own          96       0  HF\n"),
        "{docs}"
    );
}

#[test]
fn generated_text_never_joins_the_users_example() {
    let fences_after = |comment: &str| fences(&docs(&format!("#[doc = {comment:?}] {MAP}"))).join(" ");
    assert_eq!(fences_after("```\nlet open = 1;"), "``` ``` ```text ```");
    assert_eq!(fences_after("~~~~rust\n```"), "~~~~rust ``` ~~~~ ```text ```");
    assert_eq!(fences_after("```\nlet closed = 1;\n````"), "``` ```` ```text ```");
    assert_eq!(fences_after("```inline```"), "```inline``` ```text ```");
}
