//! Has rustc confirm that the user's type paths mean what the macro took them to.

use std::collections::BTreeSet;

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::Library;
use crate::plan::Assumption;

pub(super) fn assert(library: &Library, assumptions: &[Assumption]) -> TokenStream {
    let same = |written, assumed| quote!(#library::__private::assert_resolves_to::<#written, #assumed>(););
    let (mut paths, mut keywords) = (TokenStream::new(), TokenStream::new());
    let mut mentioned = BTreeSet::new();
    for assumption in assumptions {
        match assumption {
            Assumption::Element(written, element) => paths.extend(same(written.clone(), library.element(*element))),
            Assumption::Layout { prefix, name } => {
                let asserts = if prefix.is_empty() { &mut keywords } else { &mut paths };
                asserts.extend(same(quote!(#prefix #name), quote!(#library::#name)));
            }
            Assumption::Keyword(name) => _ = mentioned.insert(format_ident!("{name}")),
        }
    }
    let mentioned = mentioned.iter();
    quote! {
        const _: () = {
            #paths

            // Uses the user's import of a keyword, lest rustc call it unused. A `use` takes a name from each namespace
            // that has it, so the macro stands in where nothing was imported.
            #[allow(unused_imports, unused_macros)]
            const _: () = { #(macro_rules! #mentioned { () => {} } use #mentioned as _;)* };

            // A layout is a keyword and needs no import, but its name must not mean something else.
            #[allow(unused_imports, clippy::wildcard_imports)]
            mod keywords {
                use super::*;
                use #library::*;
                const _: () = { #keywords };
            }
        };
    }
}
