//! The C++ names of items and elements.

use tile_core::ElementType;

use super::Writer;
use crate::plan::Spec;

/// The name that an item is defined under, and that other generated code calls it by: `item_Load`. No keyword, macro or
/// member has that form, so an item may be named `class`, `NULL` or `Fragment`.
pub(crate) fn item(spec: &Spec) -> String {
    mangle("item_", &spec.header.text())
}

/// The item's own name, if it is a type and C++ leaves that name free. Compilers and their headers take lower-case
/// names, names with underscores, capitals such as `EOF`, and the prefix `CU`.
pub(crate) fn alias(spec: &Spec) -> Option<String> {
    let name = spec.header.text();
    let is_free = name.starts_with(|first: char| first.is_ascii_uppercase())
        && name.chars().all(|character| character.is_ascii_alphanumeric())
        && (name.len() <= 2 || name.chars().any(|character| character.is_ascii_lowercase()) && !name.starts_with("CU"));
    (is_free && !spec.kind.is_kernel()).then_some(name)
}

/// Each character but an ASCII letter or digit becomes `U`, its code in hexadecimal, and `_`. Only an escape has an
/// underscore, so no two names give the same result.
pub(crate) fn mangle(prefix: &str, name: &str) -> String {
    let escape = |character: char| match character.is_ascii_alphanumeric() {
        true => character.to_string(),
        false => format!("U{:x}_", u32::from(character)),
    };
    [prefix.to_owned()].into_iter().chain(name.chars().map(escape)).collect()
}

impl Writer {
    /// The name of an element type, such as `tile::Complex<tile::f32>`. Includes the header that defines it.
    pub(crate) fn element(&mut self, element: ElementType) -> String {
        if let Some(part) = element.complex_part() {
            self.include("tile/complex.cuh");
            return format!("tile::Complex<tile::{part}>");
        }
        self.include(if element.bits() < 8 { "tile/subbyte.cuh" } else { "tile/element.cuh" });
        format!("tile::{element}")
    }
}
