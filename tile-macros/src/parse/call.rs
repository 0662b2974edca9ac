//! The call from the `tile!` wrapper, and how it learns which `cfg` predicates hold.
//!
//! A macro cannot evaluate a predicate. On meeting a new one it expands to two calls of itself, one under the predicate
//! and one under its negation, each told its answer. rustc drops one of them, so the cost is one parse a predicate.

use proc_macro2::{Delimiter, Group, Span, TokenStream};
use quote::quote;

use super::tokens::Tokens;
use crate::limits;
use crate::report::{Outcome, Report};

pub(crate) struct Call {
    /// The path of `tile-cuda`, whatever the user named it.
    pub(crate) library: TokenStream,
    /// Whether each distinct predicate holds, in the order of their first appearance.
    answers: Vec<bool>,
    pub(super) items: Group,
}

/// A predicate that rustc has yet to decide.
pub(crate) struct Undecided(TokenStream);

impl Call {
    pub(crate) fn read(input: TokenStream, report: &Report) -> Outcome<Self> {
        let mut tokens = Tokens::new(input, Span::call_site());
        let groups = [Delimiter::Parenthesis, Delimiter::Bracket, Delimiter::Brace].map(|each| tokens.eat_group(each));
        let [Some(library), Some(answers), Some(items)] = groups else {
            return Err(report.error(Span::call_site(), "call this macro through `tile_cuda::tile!`"));
        };
        let answers = answers.stream().into_iter().map(|answer| answer.to_string() == "true").collect();
        Ok(Self { library: library.stream(), answers, items })
    }

    pub(crate) fn fork(&self, Undecided(predicate): Undecided) -> TokenStream {
        let Self { library, answers, items } = self;
        quote! {
            #[cfg(#predicate)]
            #library::__private::expand_tile! { (#library) [#(#answers)* true] #items }
            #[cfg(not(#predicate))]
            #library::__private::expand_tile! { (#library) [#(#answers)* false] #items }
        }
    }
}

pub(super) struct Conditions<'a> {
    answers: &'a [bool],
    seen: Vec<String>,
    undecided: Option<Undecided>,
}

impl<'a> Conditions<'a> {
    pub(super) fn new(call: &'a Call) -> Self {
        Self { answers: &call.answers, seen: Vec::new(), undecided: None }
    }

    /// Whether the predicate holds, or `None` if it is one too many. An undecided one holds for now.
    pub(super) fn holds(&mut self, predicate: TokenStream) -> Option<bool> {
        let text = predicate.to_string();
        let index = self.seen.iter().position(|seen| *seen == text).unwrap_or(self.seen.len());
        if index == limits::PREDICATES {
            return None;
        }
        if index == self.seen.len() {
            self.seen.push(text);
        }
        if index == self.answers.len() {
            self.undecided = Some(Undecided(predicate));
        }
        Some(self.answers.get(index).copied().unwrap_or(true))
    }

    pub(super) fn finish(self) -> Result<(), Undecided> {
        self.undecided.map_or(Ok(()), Err)
    }
}
