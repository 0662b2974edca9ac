//! Values: Rust's integer expressions, its type paths, and lists of either.

use proc_macro2::{Delimiter, Group, Literal, TokenStream, TokenTree};
use syn::Lit;

use super::fields::unexpected;
use super::tokens::Tokens;
use super::{Form, Operator, Parser, Path, Value, text_of};
use crate::limits;
use crate::report::Location;

/// Rust's binary operators on integers, from the loosest to the tightest.
const PRECEDENCE: &[&[&str]] = &[&["|"], &["^"], &["&"], &["<<", ">>"], &["+", "-"], &["*", "/", "%"]];

/// The error is a value too: a `Form::Malformed`.
pub(super) type Parsed<T = Value> = Result<T, Value>;

pub(super) fn malformed<T>(location: impl Into<Location>, message: impl Into<String>) -> Parsed<T> {
    Err(Value { location: location.into(), form: Form::Malformed(message.into()) })
}

impl Parser<'_> {
    /// The value that is all of `tokens`.
    pub(super) fn whole_value(&mut self, tokens: &mut Tokens, depth: usize) -> Value {
        self.value(tokens, depth).and_then(|value| at_end(tokens, value)).unwrap_or_else(|malformed| malformed)
    }

    pub(super) fn value(&mut self, tokens: &mut Tokens, depth: usize) -> Parsed {
        self.chain(tokens, 0, depth)
    }

    fn chain(&mut self, tokens: &mut Tokens, level: usize, depth: usize) -> Parsed {
        let Some(symbols) = PRECEDENCE.get(level) else { return self.postfix(tokens, depth) };
        let first = self.chain(tokens, level + 1, depth)?;
        let mut rest = Vec::new();
        while let Some(operator) = eat_operator(tokens, symbols) {
            check_length(rest.len() + 1, tokens)?;
            rest.push((operator, self.chain(tokens, level + 1, depth)?));
        }
        if rest.is_empty() {
            return Ok(first);
        }
        let location = Location { first: first.location.first, last: tokens.previous_span() };
        Ok(Value { location, form: Form::Chain(Box::new(first), rest) })
    }

    fn postfix(&mut self, tokens: &mut Tokens, depth: usize) -> Parsed {
        let mut value = self.atom(tokens, depth)?;
        for depth in depth + 1.. {
            let first = value.location.first;
            let form = if let Some(brackets) = tokens.eat_group(Delimiter::Bracket) {
                Form::Index(Box::new([value, self.whole_value(&mut Tokens::inside(&brackets), depth)]))
            } else if tokens.eat_word("as").is_some() {
                let largest = tokens.eat_ident().and_then(|ty| largest_of(&ty.to_string()));
                let Some(largest) = largest else {
                    return malformed(tokens.previous_span(), "expected an integer type");
                };
                Form::Cast(Box::new(value), largest)
            } else {
                break;
            };
            check_depth(depth, tokens)?;
            value = Value { location: Location { first, last: tokens.previous_span() }, form };
        }
        Ok(value)
    }

    fn atom(&mut self, tokens: &mut Tokens, depth: usize) -> Parsed {
        check_depth(depth, tokens)?;
        let first = tokens.span();
        let form = match tokens.peek(0).cloned() {
            Some(TokenTree::Literal(literal)) => {
                tokens.next();
                literal_form(literal)?
            }
            Some(TokenTree::Group(group)) => {
                tokens.next();
                return self.group(&group, depth + 1);
            }
            Some(TokenTree::Ident(word)) if word == "true" || word == "false" => {
                tokens.next();
                Form::Boolean(word == "true")
            }
            Some(TokenTree::Ident(_)) => Form::Path(self.path(tokens, depth)?),
            _ if tokens.is_doubled(0, ':') => Form::Path(self.path(tokens, depth)?),
            _ if tokens.is_punct(0, '\'') => return malformed(first, "a type in a spec takes no lifetime; remove it"),
            _ if tokens.is_punct(0, '-') => return malformed(first, "a spec has no negative numbers"),
            _ => return Err(unexpected(tokens, "a value")),
        };
        Ok(Value { location: Location { first, last: tokens.previous_span() }, form })
    }

    fn group(&mut self, group: &Group, depth: usize) -> Parsed {
        let mut tokens = Tokens::inside(group);
        let located = |form| Ok(Value { location: group.span().into(), form });
        let holds_fields = tokens.is_empty() || tokens.is_label() || tokens.is_punct(0, '#');
        let is_list = group.delimiter() == Delimiter::Bracket;
        match group.delimiter() {
            Delimiter::Brace if holds_fields => return located(Form::Record(self.record(group, depth))),
            Delimiter::Brace | Delimiter::None => return Ok(self.whole_value(&mut tokens, depth)),
            Delimiter::Bracket | Delimiter::Parenthesis => {}
        }
        let mut entries = Vec::new();
        while !tokens.is_empty() {
            check_length(entries.len(), &tokens)?;
            let entry = self.value(&mut tokens, depth)?;
            if entries.is_empty() && is_list && tokens.eat_punct(';').is_some() {
                return located(Form::Repeat(Box::new([entry, self.whole_value(&mut tokens, depth)])));
            }
            if entries.is_empty() && !is_list && tokens.is_empty() {
                return located(entry.form);
            }
            entries.push(entry);
            if !tokens.is_empty() && tokens.eat_punct(',').is_none() {
                return Err(unexpected(&tokens, "`,`"));
            }
        }
        located(if is_list { Form::List(entries) } else { Form::Tuple })
    }

    fn path(&mut self, tokens: &mut Tokens, depth: usize) -> Parsed<Path> {
        let first = tokens.span();
        let mut prefix = Vec::new();
        let mut name = tokens.eat_ident();
        while tokens.is_doubled(0, ':') {
            check_length(prefix.len() / 3, tokens)?;
            let colons = [tokens.next(), tokens.next()];
            if tokens.is_punct(0, '<') {
                break;
            }
            prefix.extend(name.map(TokenTree::from).into_iter().chain(colons.into_iter().flatten()));
            name = Some(tokens.eat_ident().ok_or_else(|| unexpected(tokens, "a name"))?);
        }
        let name = name.ok_or_else(|| unexpected(tokens, "a name"))?;
        if text_of(&name).chars().count() > limits::WORD {
            return malformed(name.span(), format!("a name has at most {} characters", limits::WORD));
        }
        let arguments = self.generic_arguments(tokens, depth)?;
        let location = Location { first, last: tokens.previous_span() };
        if tokens.is_punct(0, '!') {
            return malformed(location, format!("`tile!` is expanded before `{name}!`, so it cannot read its result"));
        }
        if tokens.eat_group(Delimiter::Parenthesis).is_some() {
            return malformed(
                location,
                format!("`tile!` sees only tokens, so it cannot call `{name}`; write the value"),
            );
        }
        Ok(Path { prefix: TokenStream::from_iter(prefix), name, arguments })
    }

    /// As in Rust, an argument with operators needs braces, so `>>` is never a shift here.
    fn generic_arguments(&mut self, tokens: &mut Tokens, depth: usize) -> Parsed<Vec<Value>> {
        let mut arguments = Vec::new();
        if tokens.is_doubled(0, '<') || tokens.eat_punct('<').is_none() {
            return Ok(arguments);
        }
        while tokens.eat_punct('>').is_none() {
            check_length(arguments.len(), tokens)?;
            arguments.push(self.atom(tokens, depth + 1)?);
            if !tokens.is_punct(0, '>') && tokens.eat_punct(',').is_none() {
                return Err(unexpected(tokens, "`,` or `>` (an expression here needs braces)"));
            }
        }
        Ok(arguments)
    }
}

fn at_end(tokens: &Tokens, value: Value) -> Parsed {
    if tokens.is_empty() { Ok(value) } else { Err(unexpected(tokens, "the end of the value")) }
}

fn check_depth(depth: usize, tokens: &Tokens) -> Parsed<()> {
    match depth > limits::NESTING {
        true => malformed(tokens.span(), format!("a value nests at most {} deep", limits::NESTING)),
        false => Ok(()),
    }
}

pub(super) fn check_length(length: usize, tokens: &Tokens) -> Parsed<()> {
    match length == limits::ENTRIES {
        true => malformed(tokens.span(), format!("a list or an expression has at most {length} entries")),
        false => Ok(()),
    }
}

fn eat_operator(tokens: &mut Tokens, symbols: &[&'static str]) -> Option<Operator> {
    let TokenTree::Punct(punct) = tokens.peek(0)? else { return None };
    let (character, span) = (punct.as_char(), punct.span());
    let length = 1 + usize::from(tokens.is_doubled(0, character));
    let symbol = *symbols.iter().find(|symbol| symbol.len() == length && symbol.starts_with(character))?;
    for _ in 0..length {
        tokens.next();
    }
    Some(Operator { symbol, span })
}

fn literal_form(literal: Literal) -> Parsed<Form> {
    let (span, text) = (literal.span(), literal.to_string());
    // Converting a number takes time quadratic in its length.
    if text.len() > limits::WORD && !text.contains('"') {
        return malformed(span, format!("a number has at most {} characters", limits::WORD));
    }
    match syn::parse2(TokenTree::from(literal).into()) {
        Ok(Lit::Str(string)) => Ok(Form::Text(string.value())),
        Ok(Lit::Int(_)) if text.starts_with('-') => malformed(span, "a spec has no negative numbers"),
        Ok(Lit::Int(integer)) => {
            let ty = if integer.suffix().is_empty() { "usize" } else { integer.suffix() };
            match (integer.base10_parse(), largest_of(ty)) {
                (_, None) => malformed(span, format!("`{ty}` is not an integer type; remove the suffix")),
                (Ok(number), Some(largest)) if number <= largest => Ok(Form::Integer(number)),
                (_, Some(largest)) => malformed(span, format!("`{text}` overflows: the largest here is {largest}")),
            }
        }
        _ => malformed(span, "a literal in a spec is an integer or a string"),
    }
}

/// The largest `usize` that the integer type of this name holds.
fn largest_of(ty: &str) -> Option<usize> {
    let bits = match ty.strip_prefix(['u', 'i'])? {
        "size" => usize::BITS,
        bits @ ("8" | "16" | "32" | "64" | "128") => bits.parse().ok()?,
        _ => return None,
    };
    Some(usize::MAX >> usize::BITS.saturating_sub(bits - u32::from(ty.starts_with('i'))))
}
