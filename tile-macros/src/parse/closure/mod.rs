//! Closures: typed parameters, and a body in a small part of Rust.

mod expression;
mod tree;

use proc_macro2::{Delimiter, TokenTree};

pub(super) use self::expression::whole_expression;
pub(crate) use self::tree::*;
use super::fields::{starts_field, unexpected};
use super::tokens::Tokens;
use super::value::{Parsed, check_length, malformed};
use super::{Field, Form, Parser, Value};
use crate::report::Location;

/// Whether a closure comes next. If it came through `macro_rules!`, this opens the invisible group round it.
pub(super) fn starts_closure(tokens: &mut Tokens) -> bool {
    let mut first = tokens.peek(0).cloned();
    while let Some(TokenTree::Group(group)) = &first
        && group.delimiter() == Delimiter::None
    {
        first = group.stream().into_iter().next();
    }
    let is_closure = matches!(first, Some(TokenTree::Punct(punct)) if punct.as_char() == '|');
    if is_closure {
        tokens.open_invisible();
    }
    is_closure
}

fn malformed_value((location, message): (Location, String)) -> Value {
    Value { location, form: Form::Malformed(message) }
}

impl Parser<'_> {
    /// Reads to the end of the closure, even if it is malformed.
    pub(super) fn closure(&mut self, tokens: &mut Tokens, depth: usize) -> Parsed {
        let first = tokens.span();
        tokens.next();
        let mut head = tokens.take_until(|rest| rest.is_punct(0, '|'));
        if tokens.next().is_none() {
            return malformed(first, "expected a second `|`, after the parameters of this closure");
        }
        let mut rest = tokens.take_until(|rest| rest.is_punct(0, ',') || starts_field(rest));
        let parameters = self.parameters(&mut head, depth)?;
        let mut returns = None;
        if rest.is_punct(0, '-') && rest.is_punct(1, '>') {
            rest.next();
            rest.next();
            returns = Some(expression::type_name(&mut rest).map_err(malformed_value)?);
        }
        let closure = Closure { parameters, returns, body: whole_expression(&mut rest, depth) };
        Ok(Value { location: Location { first, last: tokens.previous_span() }, form: Form::Closure(Box::new(closure)) })
    }

    fn parameters(&mut self, tokens: &mut Tokens, depth: usize) -> Parsed<Vec<Parameter>> {
        let mut parameters = Vec::new();
        while !tokens.is_empty() {
            check_length(parameters.len(), tokens)?;
            let attributes = self.attributes(tokens);
            if let Some(span) = attributes.other {
                return malformed(span, "a parameter takes only doc comments and `#[cfg]`");
            }
            let name = expression::binding(tokens).map_err(malformed_value)?;
            let has_type = tokens.eat_punct(':').is_some();
            let needs_type = format!("`{name}` needs a type, such as `f32` or `PerColumn<f32>`");
            let untyped = Value { location: name.span().into(), form: Form::Malformed(needs_type) };
            let value = if has_type { self.value(tokens, depth)? } else { untyped };
            if !tokens.is_empty() && tokens.eat_punct(',').is_none() {
                return Err(unexpected(tokens, "`,` or `|`"));
            }
            if attributes.is_enabled {
                parameters.push(Parameter { field: Field { docs: attributes.docs, name, value }, has_type });
            }
        }
        Ok(parameters)
    }
}
