//! What the parser makes of a closure.

use proc_macro2::Ident;

use crate::parse::{Field, Operator};
use crate::report::Location;

pub(crate) struct Closure {
    pub(crate) parameters: Vec<Parameter>,
    /// The type after `->`.
    pub(crate) returns: Option<TypeName>,
    pub(crate) body: Expression,
}

pub(crate) struct Parameter {
    /// Its name, with its type as the value.
    pub(crate) field: Field,
    pub(crate) has_type: bool,
}

pub(crate) struct Expression {
    pub(crate) location: Location,
    pub(crate) syntax: Syntax,
}

pub(crate) enum Syntax {
    Boolean(bool),
    Number(Number),
    /// `x`, `f32::MAX`
    Path(Vec<Ident>),
    /// `max(x, y)`, `f32::max(x, y)` or `x.max(y)`, whose receiver is its first argument. `z.re` is `z.re()`.
    Call {
        path: Vec<Ident>,
        arguments: Vec<Expression>,
        is_method: bool,
    },
    Negate(Box<Expression>),
    Not(Box<Expression>),
    Cast(Box<Expression>, TypeName),
    /// Operations applied from the left. It is flat so that its length costs no stack.
    Chain(Box<Expression>, Vec<(Operator, Expression)>),
    /// Each condition with its value, then the value after the last `else`.
    If(Vec<[Expression; 2]>, Box<Expression>),
    Block(Vec<Let>, Box<Expression>),
    /// Why the tokens are no expression. It is reported only when read.
    Malformed(String),
}

/// `f32`, `Complex<f32>`
pub(crate) struct TypeName {
    pub(crate) name: Ident,
    pub(crate) part: Option<Ident>,
}

/// A literal.
pub(crate) struct Number {
    /// In base 10, with its sign.
    pub(crate) digits: String,
    pub(crate) suffix: String,
    pub(crate) is_float: bool,
}

pub(crate) struct Let {
    pub(crate) name: Ident,
    pub(crate) ty: Option<TypeName>,
    pub(crate) value: Expression,
}
