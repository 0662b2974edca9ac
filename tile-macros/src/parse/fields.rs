//! The fields in a pair of braces. A mistake in one leaves the others readable.

use proc_macro2::{Group, TokenTree};

use super::closure::starts_closure;
use super::tokens::Tokens;
use super::{Field, Form, Parser, Record, Value, text_of};
use crate::limits;
use crate::report::Location;

impl Parser<'_> {
    pub(super) fn record(&mut self, braces: &Group, depth: usize) -> Record {
        let mut tokens = Tokens::inside(braces);
        let mut record = Record { fields: Vec::new(), lost: None };
        for count in 0.. {
            if tokens.is_empty() {
                break;
            }
            if count == limits::ENTRIES {
                record.lost = Some(self.report.error(tokens.span(), format!("braces hold at most {count} fields")));
                break;
            }
            self.field(&mut tokens, &mut record, depth);
        }
        record
    }

    fn field(&mut self, tokens: &mut Tokens, record: &mut Record, depth: usize) {
        let attributes = self.attributes(tokens);
        if let Some(span) = attributes.other {
            self.report.error(span, "a field takes only doc comments and `#[cfg]`; put this on the item");
        }
        let Some(name) = tokens.is_label().then(|| tokens.eat_ident()).flatten() else {
            record.lost = Some(self.report.error(tokens.span(), "expected `field: value`"));
            tokens.next();
            tokens.take_until(starts_field);
            return;
        };
        tokens.next();
        let value = self.field_value(tokens, depth);
        let text = text_of(&name);
        if !attributes.is_enabled {
            return;
        }
        if text.chars().count() > limits::WORD {
            record.lost = self.check_name(&name).err();
        } else if record.fields.iter().any(|field| text_of(&field.name) == text) {
            record.lost = Some(self.report.error(name.span(), format!("`{text}` is given twice; remove one")));
        } else {
            record.fields.push(Field { docs: attributes.docs, name, value });
        }
    }

    /// Reads a value and the comma after it.
    fn field_value(&mut self, tokens: &mut Tokens, depth: usize) -> Value {
        if tokens.is_empty() || tokens.is_label() {
            return Value { location: tokens.previous_span().into(), form: Form::Malformed("expected a value".into()) };
        }
        let value = if starts_closure(tokens) { self.closure(tokens, depth) } else { self.value(tokens, depth) };
        let value = value.and_then(|value| {
            if starts_field(tokens) {
                self.report.error(value.location, "expected `,` after this value");
            } else if !tokens.is_empty() && tokens.eat_punct(',').is_none() {
                return Err(unexpected(tokens, "`,`"));
            }
            Ok(value)
        });
        value.unwrap_or_else(|malformed| {
            tokens.take_until(|rest| rest.is_label());
            malformed
        })
    }
}

pub(super) fn starts_field(tokens: &Tokens) -> bool {
    tokens.is_label() || tokens.is_punct(0, '#')
}

/// The malformed value for a token that does not belong.
pub(super) fn unexpected(tokens: &Tokens, expected: &str) -> Value {
    let message = match tokens.peek(0) {
        Some(TokenTree::Punct(punct)) if punct.as_char() == '#' => {
            "`tile!` cannot honour an attribute inside a value; put `#[cfg]` on a whole field or item".to_owned()
        }
        Some(TokenTree::Punct(punct)) if punct.as_char() == '.' => {
            "`tile!` sees only tokens, so it cannot call a method or read a field; write the number".to_owned()
        }
        Some(TokenTree::Punct(punct)) => format!("expected {expected}, found `{punct}`"),
        _ => format!("expected {expected}"),
    };
    Value { location: Location::from(tokens.span()), form: Form::Malformed(message) }
}
