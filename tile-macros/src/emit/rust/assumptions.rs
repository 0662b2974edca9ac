//! Has rustc confirm that the user's type paths mean what the macro took them to.

use proc_macro2::TokenStream;
use quote::quote;

use super::Library;
use crate::plan::Assumption;

pub(super) fn assert(library: &Library, assumptions: &[Assumption]) -> TokenStream {
    let same = |written, assumed| quote!(#library::__private::assert_resolves_to::<#written, #assumed>(););
    let (mut paths, mut keywords) = (TokenStream::new(), TokenStream::new());
    for assumption in assumptions {
        match assumption {
            Assumption::Element(written, element) => paths.extend(same(written.clone(), library.element(*element))),
            Assumption::Layout { prefix, name } => {
                let asserts = if prefix.is_empty() { &mut keywords } else { &mut paths };
                asserts.extend(same(quote!(#prefix #name), quote!(#library::#name)));
            }
        }
    }
    quote! {
        const _: () = {
            #paths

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
