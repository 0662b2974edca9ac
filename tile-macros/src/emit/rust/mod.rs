//! Prints the expansion. Each kind has a file that prints its type.

mod assumptions;
mod blocks;
mod convert;
mod docs;
mod function;
mod gemm;
mod kernel;
mod library;
mod transpose;

use proc_macro2::TokenStream;
use quote::quote;

pub(crate) use self::library::Library;
use super::cuda::Sources;
use crate::parse::{Constant, Header};
use crate::plan::{Kind, Plan, Resolved, Spec};
use crate::report::Report;

pub(crate) fn expansion(library: &TokenStream, resolved: &Resolved, sources: &Sources, report: &Report) -> TokenStream {
    let library = Library::new(library);
    let mut expansion = report.to_errors();
    expansion.extend(resolved.constants.iter().map(|(header, value)| constant(header, value)));
    for spec in &resolved.specs {
        expansion.extend(item(&library, spec, &sources.of(spec)));
        expansion.extend(docs::explanation(&library, spec));
        expansion.extend(assumptions::assert(&library, &spec.assumptions));
    }
    expansion.extend(stubs(resolved, &report.poison()));
    expansion
}

/// The item's type. `cuda` is its whole source, for its constant `CUDA`.
fn item(library: &Library, spec: &Spec, cuda: &str) -> TokenStream {
    let alias = blocks::Alias { library, spec, cuda };
    match &spec.plan {
        Plan::FragmentIterator(plan) => alias.fragment_iterator(plan),
        Plan::Operator(plan) => alias.operator(plan),
        Plan::SharedTile(plan) => alias.shared_tile(plan),
        Plan::ThreadMap(plan) => alias.thread_map(plan),
        Plan::TileIterator(plan) => alias.tile_iterator(plan),
        Plan::CustomKernel(plan) => kernel::item(library, spec, plan, cuda),
        Plan::TransposeVectors(plan) => transpose::print(library, spec, plan, cuda),
        Plan::Convert(plan) => convert::item(library, spec, plan, cuda),
        Plan::Gemm(plan) => gemm::gemm(library, spec, plan, cuda),
    }
}

fn constant(Header { attributes, visibility, name, .. }: &Header, constant: &Constant) -> TokenStream {
    let Constant { ty, expression, .. } = constant;
    quote!(#[allow(dead_code)] #attributes #visibility const #name: #ty = #expression;)
}

/// Declares the name of each failed declaration, so that its uses cause no further error.
fn stubs(resolved: &Resolved, poison: &TokenStream) -> TokenStream {
    // In place of a type, `compile_error!` would leave `()`; a projection from an erroneous length is itself an error.
    let poisoned_type = quote!(<[(); #poison] as ::core::iter::Iterator>::Item);
    let items = resolved.failed_items.iter().map(|(Header { visibility, name, .. }, kind)| {
        let lifetime = kind.is_some_and(Kind::is_kernel).then(|| quote!(<'a>));
        quote!(#visibility type #name #lifetime = #poisoned_type;)
    });
    let constants = resolved
        .failed_constants
        .iter()
        .map(|Header { visibility, name, .. }| quote!(#visibility const #name: #poisoned_type = #poison;));
    items.chain(constants).map(|stub| quote!(#[allow(warnings)] #stub)).collect()
}
