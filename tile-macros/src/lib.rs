//! The `tile!` macro. Use it through `tile-cuda`.
//!
//! It is a pipeline: `parse` turns tokens into items, `plan` turns each item into a plain value, `check` proves that
//! value sound, and `emit` prints it as CUDA and as Rust. The first three write to a `report`; `emit` rejects nothing.

mod check;
mod emit;
mod limits;
mod parse;
mod plan;
mod report;
#[cfg(test)]
mod tests;

use proc_macro2::TokenStream;

use crate::report::Report;

/// What `tile_cuda::tile!` calls, with `($crate) [the cfg predicates decided so far] { the user's items }`.
#[doc(hidden)]
#[proc_macro]
pub fn expand_tile(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    expand(input.into(), &Report::default()).into()
}

fn expand(input: TokenStream, report: &Report) -> TokenStream {
    let Ok(call) = parse::Call::read(input, report) else { return report.to_errors() };
    let declarations = match parse::declarations(&call, report) {
        Ok(declarations) => declarations,
        Err(undecided) => return call.fork(undecided),
    };
    let resolved = plan::resolve(&declarations, report);
    let sources = emit::cuda::Sources::print(&resolved.specs);
    emit::rust::expansion(&call.library, &resolved, &sources, report)
}
