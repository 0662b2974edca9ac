//! Attributes: doc comments are read, `cfg` is decided, and the rest are kept for rustc.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::quote;

use super::Parser;
use super::tokens::Tokens;
use crate::limits;

#[derive(Default)]
pub(super) struct Attributes {
    pub(super) kept: TokenStream,
    pub(super) docs: Vec<String>,
    pub(super) is_enabled: bool,
    /// The first that is neither a doc comment nor a `cfg`.
    pub(super) other: Option<Span>,
}

impl Parser<'_> {
    pub(super) fn attributes(&mut self, tokens: &mut Tokens) -> Attributes {
        let mut attributes = Attributes { is_enabled: true, ..Attributes::default() };
        loop {
            tokens.open_invisible();
            let is_inner = tokens.is_punct(1, '!');
            let Some(TokenTree::Group(brackets)) = tokens.peek(1 + usize::from(is_inner)).cloned() else { break };
            if brackets.delimiter() != Delimiter::Bracket {
                break;
            }
            let Some(pound) = tokens.eat_punct('#') else { break };
            tokens.eat_punct('!');
            tokens.next();
            if is_inner {
                let message = "an inner attribute has nothing to apply to here; put it on an item, without the `!`";
                self.report.error(brackets.span(), message);
            } else if self.attribute(&brackets, &mut attributes) {
                attributes.kept.extend(quote!(#pound #brackets));
            }
        }
        attributes
    }

    /// Returns whether rustc should see the attribute too.
    fn attribute(&mut self, brackets: &Group, attributes: &mut Attributes) -> bool {
        let mut tokens = Tokens::inside(brackets);
        if tokens.eat_word("cfg").is_some() {
            attributes.is_enabled &= self.condition(&mut tokens);
            return false;
        }
        if tokens.eat_word("cfg_attr").is_some() && applies_cfg(&mut tokens) {
            let message = "`tile!` cannot honour a `cfg` inside `cfg_attr`, which rustc opens only after the specs are \
                           read; write `#[cfg(any(not(a), b))]` for `#[cfg_attr(a, cfg(b))]`";
            self.report.error(brackets.span(), message);
            return false;
        }
        if tokens.eat_word("doc").is_some() && tokens.eat_punct('=').is_some() {
            // A computed comment, such as `include_str!`, reaches only rustdoc.
            attributes.docs.extend(syn::parse2::<syn::LitStr>(tokens.to_stream()).map(|text| text.value()));
        } else {
            attributes.other.get_or_insert(brackets.span());
        }
        true
    }

    fn condition(&mut self, tokens: &mut Tokens) -> bool {
        let parentheses = tokens.eat_group(Delimiter::Parenthesis);
        let Some(parentheses) = parentheses.filter(|group| tokens.is_empty() && predicates(group, 0) == Some(1)) else {
            self.report.error(tokens.span(), "expected one predicate, as in `#[cfg(feature = \"name\")]`");
            return true;
        };
        self.conditions.holds(parentheses.stream()).unwrap_or_else(|| {
            let message = format!("a `tile!` has at most {} distinct `cfg` predicates; split it", limits::PREDICATES);
            self.report.error(parentheses.span(), message);
            false
        })
    }
}

/// How many predicates the parentheses hold, if all are well formed. A fork on a malformed one could keep both sides.
fn predicates(parentheses: &Group, depth: usize) -> Option<usize> {
    let mut tokens = Tokens::inside(parentheses);
    let mut count = 0;
    while !tokens.is_empty() {
        let name = tokens.eat_ident().filter(|_| depth < limits::NESTING)?;
        if tokens.eat_punct('=').is_some() {
            syn::parse2::<syn::LitStr>(tokens.next()?.into()).ok()?;
        } else if let Some(operands) = tokens.eat_group(Delimiter::Parenthesis) {
            predicates(&operands, depth + 1)
                .filter(|&count| name == "all" || name == "any" || name == "not" && count == 1)?;
        }
        if !tokens.is_empty() {
            tokens.eat_punct(',')?;
        }
        count += 1;
    }
    Some(count)
}

/// Whether the arguments of a `cfg_attr`, or of one nested in it, have a `cfg`.
fn applies_cfg(tokens: &mut Tokens) -> bool {
    let mut pending: Vec<Group> = tokens.eat_group(Delimiter::Parenthesis).into_iter().collect();
    while let Some(arguments) = pending.pop() {
        let mut tokens = Tokens::inside(&arguments);
        while !tokens.is_empty() {
            if tokens.eat_word("cfg").is_some() {
                return true;
            }
            if tokens.eat_word("cfg_attr").is_some() {
                pending.extend(tokens.eat_group(Delimiter::Parenthesis));
            }
            tokens.next();
        }
    }
    false
}
