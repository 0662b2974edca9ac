//! The expressions of a closure, with Rust's precedence.

use proc_macro2::{Delimiter, Group, Ident, Literal, Spacing, Span, TokenTree};
use syn::Lit;

use super::{Expression, Let, Number, Syntax, TypeName};
use crate::limits;
use crate::parse::tokens::Tokens;
use crate::parse::{Operator, is_reserved, text_of};
use crate::report::Location;

const COMPARISONS: &[&str] = &["==", "!=", "<", "<=", ">", ">="];
/// From the loosest to the tightest.
const PRECEDENCE: &[&[&str]] =
    &[&["||"], &["&&"], COMPARISONS, &["|"], &["^"], &["&"], &["<<", ">>"], &["+", "-"], &["*", "/", "%"]];

const IMMUTABLE: &str = "nothing in an epilogue is mutable; bind the new value with `let`, which may reuse a name";

/// The error is where the mistake is, and what.
type Parsed<T = Expression> = Result<T, (Location, String)>;

fn refuse<T>(location: impl Into<Location>, message: impl Into<String>) -> Parsed<T> {
    Err((location.into(), message.into()))
}

fn expected<T>(tokens: &Tokens, what: &str) -> Parsed<T> {
    match tokens.peek(0) {
        Some(TokenTree::Punct(punct)) if punct.as_char() == '=' => refuse(punct.span(), IMMUTABLE),
        Some(TokenTree::Punct(punct)) => refuse(punct.span(), format!("expected {what}, found `{punct}`")),
        Some(other) => refuse(other.span(), format!("expected {what}")),
        None => refuse(tokens.span(), format!("expected {what} after this")),
    }
}

/// The expression that is all of `tokens`.
pub(in crate::parse) fn whole_expression(tokens: &mut Tokens, depth: usize) -> Expression {
    whole(tokens, depth).unwrap_or_else(|(location, why)| Expression { location, syntax: Syntax::Malformed(why) })
}

/// The name that a parameter or a `let` binds, or `_`.
pub(super) fn binding(tokens: &mut Tokens) -> Parsed<Ident> {
    if let Some(word) = tokens.eat_word("mut") {
        return refuse(word.span(), IMMUTABLE);
    }
    tokens.eat_word("_").map_or_else(|| name(tokens, "a name"), Ok)
}

pub(super) fn type_name(tokens: &mut Tokens) -> Parsed<TypeName> {
    let outer = name(tokens, "a type, such as `f32`")?;
    if outer != "Complex" || tokens.eat_punct('<').is_none() {
        return Ok(TypeName { name: outer, part: None });
    }
    let part = name(tokens, "`f32` or `f64`")?;
    match tokens.eat_punct('>') {
        Some(_) => Ok(TypeName { name: outer, part: Some(part) }),
        None => expected(tokens, "`>`"),
    }
}

fn name(tokens: &mut Tokens, what: &str) -> Parsed<Ident> {
    let Some(name) = tokens.eat_ident() else { return expected(tokens, what) };
    if text_of(&name).chars().count() > limits::WORD {
        return refuse(name.span(), format!("a name has at most {} characters", limits::WORD));
    }
    if is_reserved(&name) {
        let way_out = "an epilogue has `let`, `if`, `as`, operators and its own functions";
        return refuse(name.span(), format!("expected {what}, found `{name}`; {way_out}"));
    }
    Ok(name)
}

fn whole(tokens: &mut Tokens, depth: usize) -> Parsed {
    let expression = chain(tokens, 0, depth)?;
    if tokens.is_empty() { Ok(expression) } else { expected(tokens, "an operator or the end of the expression") }
}

/// Operands joined by operators of precedence `loosest` or tighter.
fn chain(tokens: &mut Tokens, loosest: usize, depth: usize) -> Parsed {
    let first = cast(tokens, depth)?;
    let mut rest: Vec<(Operator, Expression)> = Vec::new();
    while let Some((level, symbol)) = next_operator(tokens).filter(|&(level, _)| level >= loosest) {
        let span = tokens.span();
        check_length(rest.len() + 1, tokens)?;
        if COMPARISONS.contains(&symbol) && rest.last().is_some_and(|(last, _)| COMPARISONS.contains(&last.symbol)) {
            return refuse(span, "comparisons cannot be chained; join them with `&&`");
        }
        for _ in symbol.chars() {
            tokens.next();
        }
        rest.push((Operator { symbol, span }, chain(tokens, level + 1, depth)?));
    }
    if rest.is_empty() {
        return Ok(first);
    }
    Ok(located(first.location.first, tokens, Syntax::Chain(Box::new(first), rest)))
}

/// The longest operator that comes next, and its precedence.
fn next_operator(tokens: &Tokens) -> Option<(usize, &'static str)> {
    let TokenTree::Punct(first) = tokens.peek(0)? else { return None };
    let comes_next = |symbol: &str| {
        symbol.chars().enumerate().all(|(ahead, character)| tokens.is_punct(ahead, character))
            && (symbol.len() == 1 || first.spacing() == Spacing::Joint)
    };
    let all = PRECEDENCE.iter().enumerate().flat_map(|(level, symbols)| symbols.iter().map(move |&each| (level, each)));
    all.filter(|(_, symbol)| comes_next(symbol)).max_by_key(|(_, symbol)| symbol.len())
}

fn cast(tokens: &mut Tokens, mut depth: usize) -> Parsed {
    let mut value = prefix(tokens, depth)?;
    while tokens.is_word("as") {
        depth = deeper(depth, tokens)?;
        tokens.next();
        let ty = type_name(tokens)?;
        value = located(value.location.first, tokens, Syntax::Cast(Box::new(value), ty));
    }
    Ok(value)
}

fn prefix(tokens: &mut Tokens, depth: usize) -> Parsed {
    let Some(sign) = tokens.eat_punct('-').or_else(|| tokens.eat_punct('!')) else { return methods(tokens, depth) };
    let operand = prefix(tokens, deeper(depth, tokens)?)?;
    let syntax = match operand.syntax {
        _ if sign.to_string() == "!" => Syntax::Not(Box::new(operand)),
        // The least integer of a type has no positive twin.
        Syntax::Number(number) if !number.digits.starts_with('-') => {
            Syntax::Number(Number { digits: format!("-{}", number.digits), ..number })
        }
        _ => Syntax::Negate(Box::new(operand)),
    };
    Ok(located(sign.span(), tokens, syntax))
}

fn methods(tokens: &mut Tokens, mut depth: usize) -> Parsed {
    let mut value = atom(tokens, depth)?;
    while tokens.eat_punct('.').is_some() {
        depth = deeper(depth, tokens)?;
        let (first, method) = (value.location.first, name(tokens, "a method")?);
        let rest = match eat_parentheses(tokens) {
            Some(group) => arguments(&group, depth)?,
            None if method == "re" || method == "im" => Vec::new(),
            None => {
                let message = format!("the only fields are `re` and `im`; to call a method, write `{method}()`");
                return refuse(method.span(), message);
            }
        };
        let arguments = [value].into_iter().chain(rest).collect();
        value = located(first, tokens, Syntax::Call { path: vec![method], arguments, is_method: true });
    }
    Ok(value)
}

fn atom(tokens: &mut Tokens, depth: usize) -> Parsed {
    let first = tokens.span();
    let syntax = match tokens.peek(0).cloned() {
        Some(TokenTree::Literal(literal)) => {
            tokens.next();
            Syntax::Number(number(literal)?)
        }
        Some(TokenTree::Group(group)) => {
            let depth = deeper(depth, tokens)?;
            tokens.next();
            match group.delimiter() {
                Delimiter::Brace => return block(&group, depth),
                Delimiter::Bracket => return refuse(first, "an epilogue has no arrays"),
                Delimiter::Parenthesis => whole(&mut Tokens::inside(&group), depth)?.syntax,
                Delimiter::None => match whole(&mut Tokens::inside(&group), depth)?.syntax {
                    Syntax::Path(path) => called(path, tokens, depth)?,
                    other => other,
                },
            }
        }
        Some(TokenTree::Ident(word)) if word == "true" || word == "false" => {
            tokens.next();
            Syntax::Boolean(word == "true")
        }
        Some(TokenTree::Ident(word)) if word == "if" => choice(tokens, deeper(depth, tokens)?)?,
        Some(TokenTree::Ident(_)) => called(path(tokens)?, tokens, depth)?,
        _ => return expected(tokens, "an expression"),
    };
    Ok(located(first, tokens, syntax))
}

fn path(tokens: &mut Tokens) -> Parsed<Vec<Ident>> {
    let mut path = vec![name(tokens, "an expression")?];
    while tokens.is_doubled(0, ':') {
        check_length(path.len(), tokens)?;
        tokens.next();
        tokens.next();
        path.push(name(tokens, "a name")?);
    }
    if tokens.is_punct(0, '!') && next_operator(tokens).is_none() {
        return refuse(tokens.previous_span(), "`tile!` is expanded before other macros, so it cannot read this one");
    }
    Ok(path)
}

/// The path, or a call of it if arguments follow.
fn called(path: Vec<Ident>, tokens: &mut Tokens, depth: usize) -> Parsed<Syntax> {
    let Some(group) = eat_parentheses(tokens) else { return Ok(Syntax::Path(path)) };
    Ok(Syntax::Call { path, arguments: arguments(&group, deeper(depth, tokens)?)?, is_method: false })
}

/// Unlike `eat_group`, it leaves an invisible group whole.
fn eat_parentheses(tokens: &mut Tokens) -> Option<Group> {
    let is_next = matches!(tokens.peek(0), Some(TokenTree::Group(group)) if group.delimiter() != Delimiter::None);
    is_next.then(|| tokens.eat_group(Delimiter::Parenthesis)).flatten()
}

fn arguments(group: &Group, depth: usize) -> Parsed<Vec<Expression>> {
    let (mut tokens, mut arguments) = (Tokens::inside(group), Vec::new());
    while !tokens.is_empty() {
        check_length(arguments.len(), &tokens)?;
        arguments.push(chain(&mut tokens, 0, depth)?);
        if !tokens.is_empty() && tokens.eat_punct(',').is_none() {
            return expected(&tokens, "an operator or `,`");
        }
    }
    Ok(arguments)
}

fn choice(tokens: &mut Tokens, depth: usize) -> Parsed<Syntax> {
    let braces = |tokens: &mut Tokens| match tokens.eat_group(Delimiter::Brace) {
        Some(group) => block(&group, depth),
        None => expected(tokens, "a value in braces"),
    };
    let mut branches = Vec::new();
    while let Some(word) = tokens.eat_word("if") {
        check_length(branches.len(), tokens)?;
        branches.push([chain(tokens, 0, depth)?, braces(tokens)?]);
        if tokens.eat_word("else").is_none() {
            return refuse(word.span(), "this `if` needs an `else`, to have a value where its condition is false");
        }
    }
    Ok(Syntax::If(branches, Box::new(braces(tokens)?)))
}

fn block(braces: &Group, depth: usize) -> Parsed {
    let (mut tokens, mut lets) = (Tokens::inside(braces), Vec::new());
    while tokens.is_word("let") {
        check_length(lets.len(), &tokens)?;
        tokens.next();
        let bound = binding(&mut tokens)?;
        let ty = tokens.eat_punct(':').map(|_| type_name(&mut tokens)).transpose()?;
        if tokens.eat_punct('=').is_none() {
            return expected(&tokens, "`=` and a value");
        }
        lets.push(Let { name: bound, ty, value: chain(&mut tokens, 0, depth)? });
        if tokens.eat_punct(';').is_none() {
            return expected(&tokens, "an operator or `;`");
        }
    }
    if tokens.is_empty() {
        return refuse(braces.span(), "a block must end in its value");
    }
    let value = chain(&mut tokens, 0, depth)?;
    if tokens.is_punct(0, ';') {
        return refuse(tokens.span(), "a block is `let` statements and then its value; remove this `;`");
    }
    if !tokens.is_empty() {
        return expected(&tokens, "an operator or the end of the block");
    }
    Ok(Expression { location: braces.span().into(), syntax: Syntax::Block(lets, Box::new(value)) })
}

fn number(literal: Literal) -> Parsed<Number> {
    let span = literal.span();
    // Converting a number takes time quadratic in its length.
    if literal.to_string().len() > limits::WORD {
        return refuse(span, format!("a number has at most {} characters", limits::WORD));
    }
    let number =
        |digits: &str, suffix: &str, is_float| Number { digits: digits.into(), suffix: suffix.into(), is_float };
    match syn::parse2(TokenTree::from(literal).into()) {
        Ok(Lit::Int(integer)) => {
            Ok(number(integer.base10_digits(), integer.suffix(), integer.suffix().starts_with('f')))
        }
        Ok(Lit::Float(float)) => Ok(number(float.base10_digits(), float.suffix(), true)),
        _ => refuse(span, "a literal in an epilogue is a number or a bool"),
    }
}

fn located(first: Span, tokens: &Tokens, syntax: Syntax) -> Expression {
    Expression { location: Location { first, last: tokens.previous_span() }, syntax }
}

fn deeper(depth: usize, tokens: &Tokens) -> Parsed<usize> {
    match depth < limits::NESTING {
        true => Ok(depth + 1),
        false => refuse(tokens.span(), format!("an expression nests at most {depth} deep; name a part with `let`")),
    }
}

fn check_length(length: usize, tokens: &Tokens) -> Parsed<()> {
    match length < limits::ENTRIES {
        true => Ok(()),
        false => refuse(tokens.span(), format!("a block or an expression has at most {length} entries")),
    }
}
