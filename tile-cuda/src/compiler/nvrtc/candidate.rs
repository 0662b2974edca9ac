//! Spares NVRTC the candidates that a text does not select. Skipping them is a sixth of its parsing, during which it
//! holds a lock.

use std::borrow::Cow;

const SELECTION: &str = "#define TILE_CANDIDATE ";
const START: &str = "\n#if (!defined(TILE_CANDIDATE) || TILE_CANDIDATE == ";
const END: &str = "\n#endif";

/// If the first line selects a candidate, and no later one another, the text without the rest of them.
pub(super) fn without_unselected(text: &str) -> Cow<'_, str> {
    let selection = text.strip_prefix(SELECTION).and_then(|rest| rest.split_once('\n'));
    let Some((number, _)) = selection.filter(|(_, rest)| !rest.contains(SELECTION)) else { return text.into() };
    let (mut parts, own) = (text.split(START), format!("{number})"));
    let mut kept = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part.split_once(END) {
            Some((_, after)) if !part.starts_with(&own) => kept.push_str(after),
            _ => kept.extend([START, part]),
        }
    }
    kept.into()
}

#[test]
fn only_the_other_candidates_are_left_out() {
    let block = |number| format!("{START}{number})\nkernel{number}{END}");
    let source = format!("head{}{}{}\ntail{END}\n", block(0), block(1), block(10));
    let expected = format!("{SELECTION}1\nhead{}\ntail{END}\n", block(1));
    assert_eq!(without_unselected(&format!("{SELECTION}1\n{source}")), expected);
    assert_eq!(without_unselected(&source), source);
}
