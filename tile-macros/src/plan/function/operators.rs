//! Types operators and calls.

use proc_macro2::Ident;
use tile_core::ElementType;

use super::builtins::{Builtin, CONSTRUCTORS, Domain, NAMED};
use super::inference::Partial;
use super::names::owner_type;
use super::typer::{Typed, Typer, way_out};
use super::{Id, Operation, Type};
use crate::parse::closure::{Expression, TypeName};
use crate::parse::{Operator, text_of};
use crate::report::{Location, Outcome, suggest};

/// Each arithmetic operator and its function. Floats use the bare operator where the function is only for integers.
const ARITHMETIC: &[(&str, Builtin)] = &[
    ("+", Builtin::new("add", Domain::Integer, 2)),
    ("-", Builtin::new("subtract", Domain::Integer, 2)),
    ("*", Builtin::new("multiply", Domain::Number, 2)),
    ("/", Builtin::new("divide", Domain::Integer, 2).taking(25)),
    ("%", Builtin::new("remainder", Domain::Number, 2).taking(50)),
];

impl<'s> Typer<'s, '_> {
    pub(super) fn negate(&mut self, operand: Typed, location: Location) -> Outcome<Id> {
        if self.is_complex(operand.id) {
            return self.complex_negate(operand.id, location);
        }
        self.within(operand, Domain::Number, "-")?;
        let negate = Builtin::new("negate", Domain::Number, 1);
        Ok(self.drafts.push_like(operand.id, Operation::Call(negate, vec![operand.id]), location))
    }

    pub(super) fn not(&mut self, operand: Typed, location: Location) -> Outcome<Id> {
        self.has_bits(operand, "!")?;
        Ok(self.drafts.push_like(operand.id, Operation::Not(operand.id), location))
    }

    pub(super) fn binary(&mut self, left: Typed, operator: Operator, right: Typed) -> Outcome<Typed> {
        let location = Location { first: left.location.first, last: right.location.last };
        if self.is_complex(left.id) || self.is_complex(right.id) {
            return self.complex_binary(left, operator, right, location).map(|id| Typed { id, location });
        }
        let symbol = operator.symbol;
        let operation = match symbol {
            "&&" | "||" => self.logic(left, symbol, right)?,
            "<<" | ">>" => self.shift(left, symbol, right)?,
            _ => {
                self.one_type(&[left, right], &format!("the operands of `{symbol}`"))?;
                self.arithmetic(left, symbol, right)?
            }
        };
        let id = match symbol {
            "==" | "!=" | "<" | "<=" | ">" | ">=" => self.drafts.push(Partial::BOOL, operation, location),
            _ => self.drafts.push_like(left.id, operation, location),
        };
        Ok(Typed { id, location })
    }

    /// A choice, so that the right side is not needed where the left decides.
    fn logic(&mut self, left: Typed, symbol: &str, right: Typed) -> Outcome<Operation> {
        let what = format!("an operand of `{symbol}`");
        let [first, second] = [left, right].map(|operand| self.expect(operand, Type::Bool, &what));
        let decided = self.boolean(symbol == "||", left.location);
        Ok(Operation::Select(if symbol == "||" { [first?, decided, second?] } else { [first?, second?, decided] }))
    }

    fn shift(&mut self, left: Typed, symbol: &str, right: Typed) -> Outcome<Operation> {
        self.within(left, Domain::Integer, symbol).and(self.within(right, Domain::Integer, symbol))?;
        let bits = self.drafts.push(ElementType::U32, Operation::Cast(right.id), right.location);
        let name = if symbol == "<<" { "shift_left" } else { "shift_right" };
        Ok(Operation::Call(Builtin::new(name, Domain::Integer, 2), vec![left.id, bits]))
    }

    /// An operator whose operands have one type.
    fn arithmetic(&mut self, left: Typed, symbol: &'static str, right: Typed) -> Outcome<Operation> {
        if let Some(&(_, builtin)) = ARITHMETIC.iter().find(|(each, _)| *each == symbol) {
            self.within(left, Domain::Number, symbol)?;
            if self.drafts.type_of(left.id).is_in(builtin.domain) {
                return Ok(Operation::Call(builtin, vec![left.id, right.id]));
            }
        } else if ["&", "|", "^"].contains(&symbol) {
            self.has_bits(left, symbol)?;
        }
        Ok(Operation::Infix(symbol, [left.id, right.id]))
    }

    pub(super) fn call(
        &mut self,
        path: &[Ident],
        arguments: &'s [Expression],
        is_method: bool,
        location: Location,
    ) -> Outcome<Id> {
        let callee = self.callee(path, arguments.len(), is_method, location);
        let arguments: Vec<_> = arguments.iter().map(|argument| self.expression(argument)).collect();
        let ((builtin, owner), arguments) = (callee?, arguments.into_iter().collect::<Outcome<Vec<_>>>()?);
        if let Some(ty) = owner {
            if CONSTRUCTORS.contains(&builtin) {
                return self.construct(ty, builtin.name, &arguments, location);
            }
            self.expect(arguments[0], ty, &format!("the argument of `{}::{}`", path[0], builtin.name))?;
        }
        if let Some(z) = arguments.iter().find(|argument| self.is_complex(argument.id)) {
            return self.complex_call(&path[path.len() - 1], builtin, z.id, location);
        }
        self.one_type(&arguments, &format!("the arguments of `{}`", builtin.name))?;
        self.within(arguments[0], builtin.domain, builtin.name)?;
        let operation = Operation::Call(builtin, arguments.iter().map(|argument| argument.id).collect());
        Ok(self.drafts.push_like(arguments[0].id, operation, location))
    }

    /// The function, which takes `count` arguments, and the type that precedes its name.
    fn callee(
        &self,
        path: &[Ident],
        count: usize,
        is_method: bool,
        location: Location,
    ) -> Outcome<(Builtin, Option<Partial>)> {
        let (owner, name) = match path {
            [name] => (None, name),
            [ty, name] => match owner_type(&text_of(ty)) {
                None => (Some(self.annotation(&TypeName { name: ty.clone(), part: None })?.into()), name),
                known => (known, name),
            },
            _ => return self.refuse(location, "an epilogue can call only its own functions, which need no path"),
        };
        let typed = text_of(name);
        let constructors = if owner.is_some_and(|ty| ty.is_in(Domain::Complex)) { CONSTRUCTORS } else { &[] };
        let known = constructors.iter().chain(NAMED);
        let Some(&builtin) = known.clone().find(|builtin| builtin.name == typed) else {
            let way_out = match typed.as_str() {
                "gelu" => "choose its form: `gelu_erf` or `gelu_tanh`".to_owned(),
                "norm" => "write `abs` for the magnitude, or `norm_sqr` for its square".to_owned(),
                _ => suggest(&typed, &known.map(|builtin| builtin.name).collect::<Vec<_>>()),
            };
            return self.refuse(name.span(), format!("an epilogue has no function `{typed}`; {way_out}"));
        };
        if count != builtin.arguments {
            let [wanted, given] = [builtin.arguments, count].map(|count| count - usize::from(is_method));
            let plural = if wanted == 1 { "" } else { "s" };
            return self.refuse(name.span(), format!("`{typed}` takes {wanted} argument{plural}, not {given}"));
        }
        Ok((builtin, owner))
    }

    fn has_bits(&self, operand: Typed, symbol: &str) -> Outcome<()> {
        match self.drafts.type_of(operand.id) {
            Partial::BOOL => Ok(()),
            _ => self.within(operand, Domain::Integer, symbol),
        }
    }

    /// Refuses an operand of `taker` that is not in its domain.
    pub(super) fn within(&self, operand: Typed, domain: Domain, taker: &str) -> Outcome<()> {
        let found = self.drafts.type_of(operand.id);
        let (what, wanted) = match domain {
            _ if found.is_in(domain) => return Ok(()),
            Domain::Number => ("a number", Partial::SomeFloat),
            Domain::Float => ("a float", Partial::SomeFloat),
            Domain::Complex => ("a complex number", Partial::SomeComplex),
            Domain::Integer => ("an integer", Partial::SomeInteger),
        };
        self.refuse(
            operand.location,
            format!("`{taker}` takes {what}, but this is {found}; {}", way_out(found, wanted)),
        )
    }
}
