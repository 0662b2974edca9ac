//! Types what is done to complex numbers. Arithmetic becomes steps on the parts, with num-complex's formulas, so that
//! it rounds alike in Rust and in CUDA.

use proc_macro2::Ident;
use tile_core::ElementType;

use super::builtins::{self, Builtin, Domain};
use super::inference::Partial;
use super::typer::{Typed, Typer, way_out};
use super::{Constant, Id, Operation};
use crate::parse::Operator;
use crate::report::{Location, Outcome, suggest};

const CONSTANTS: &[(&str, [f64; 2])] = &[("ZERO", [0.0, 0.0]), ("ONE", [1.0, 0.0]), ("I", [0.0, 1.0])];

impl Typer<'_, '_> {
    pub(super) fn is_complex(&self, id: Id) -> bool {
        self.drafts.type_of(id).is_in(Domain::Complex)
    }

    /// `Complex::I`, where `ty` is what precedes the name.
    pub(super) fn complex_constant(&mut self, ty: Partial, name: &str, location: Location) -> Outcome<Id> {
        let Some((_, parts)) = CONSTANTS.iter().find(|(each, _)| *each == name) else {
            let way_out = suggest(name, &CONSTANTS.iter().map(|(name, _)| *name).collect::<Vec<_>>());
            return self.refuse(location, format!("an epilogue has no `Complex::{name}`; {way_out}"));
        };
        let re = self.drafts.push(ty.part(), Operation::Constant(Constant::Float(parts[0])), location);
        let im = self.drafts.push_like(re, Operation::Constant(Constant::Float(parts[1])), location);
        Ok(self.pair([re, im], location))
    }

    /// `Complex::new` or `Complex::from_polar`, where `ty` is what precedes the name.
    pub(super) fn construct(&mut self, ty: Partial, name: &str, given: &[Typed], location: Location) -> Outcome<Id> {
        let what = format!("the arguments of `Complex::{name}`");
        self.within(given[0], Domain::Float, &format!("Complex::{name}"))?;
        self.expect(given[0], ty.part(), &what)?;
        self.one_type(given, &what)?;
        let ids = [given[0].id, given[1].id];
        let operation = if name == "new" { Operation::Pair(ids) } else { Operation::Call(builtins::POLAR, ids.into()) };
        Ok(self.drafts.push_complex(ids[0], operation, location))
    }

    /// The function `name` of a complex number.
    pub(super) fn complex_call(&mut self, name: &Ident, builtin: Builtin, z: Id, location: Location) -> Outcome<Id> {
        let [re, im] = self.parts(z, location);
        Ok(match builtin.name {
            "re" => re,
            "im" => im,
            "conj" => {
                let negated = self.negate(Typed { id: im, location }, location)?;
                self.pair([re, negated], location)
            }
            "norm_sqr" => self.of_products([re, re], "+", [im, im], location)?,
            "arg" => self.drafts.push_like(re, Operation::Call(builtins::ATAN2, vec![im, re]), location),
            "abs" => self.drafts.push_like(re, Operation::Call(builtins::MAGNITUDE, vec![z]), location),
            other => {
                let Some(&(_, twin)) = builtins::OF_COMPLEX.iter().find(|(each, _)| *each == other) else {
                    let way_out = way_out(self.drafts.type_of(z), Partial::SomeFloat);
                    let message = format!("`{other}` takes real numbers, not {}; {way_out}", self.drafts.type_of(z));
                    return self.refuse(name.span(), message);
                };
                self.drafts.push_like(z, Operation::Call(twin, vec![z]), location)
            }
        })
    }

    pub(super) fn complex_negate(&mut self, z: Id, location: Location) -> Outcome<Id> {
        let [re, im] = self.parts(z, location).map(|id| self.negate(Typed { id, location }, location));
        Ok(self.pair([re?, im?], location))
    }

    /// An operator with a complex number on one side or both.
    pub(super) fn complex_binary(
        &mut self,
        left: Typed,
        Operator { symbol, span }: Operator,
        right: Typed,
        location: Location,
    ) -> Outcome<Id> {
        match symbol {
            "+" | "-" | "*" | "/" => {
                self.one_precision(left, symbol, right)?;
                self.complex_arithmetic(left.id, symbol, right.id, location)
            }
            "==" | "!=" => {
                let complex_first = if self.is_complex(left.id) { [left, right] } else { [right, left] };
                self.one_type(&complex_first, &format!("the operands of `{symbol}`"))?;
                let parts = self.of_parts(left.id, symbol, right.id, location)?;
                self.real(parts[0], if symbol == "==" { "&" } else { "|" }, parts[1], location)
            }
            "<" | "<=" | ">" | ">=" => {
                let way_out = "compare `.re`, `.im`, `.abs()` or `.norm_sqr()`";
                self.refuse(span, format!("complex numbers have no order for `{symbol}`; {way_out}"))
            }
            _ => self.refuse(span, format!("`{symbol}` takes no complex number; apply it to `.re` or `.im`")),
        }
    }

    /// `value` with parts of the type `part`.
    pub(super) fn cast_parts(&mut self, value: Id, part: ElementType, location: Location) -> Id {
        if self.drafts.type_of(value).part() == part.into() {
            value
        } else if self.is_complex(value) {
            let parts = self.parts(value, location).map(|id| self.cast_parts(id, part, location));
            self.pair(parts, location)
        } else {
            self.drafts.push(part, Operation::Cast(value), location)
        }
    }

    /// `value`, with an imaginary part of 0 if it has none.
    pub(super) fn make_complex(&mut self, value: Id, location: Location) -> Id {
        if self.is_complex(value) {
            return value;
        }
        let zero = self.zero_like(value, location);
        self.pair([value, zero], location)
    }

    /// A real operand has no imaginary zero, which would turn an infinity into NaN.
    fn complex_arithmetic(&mut self, z: Id, symbol: &'static str, w: Id, location: Location) -> Outcome<Id> {
        let parts = match (self.is_complex(z), symbol, self.is_complex(w)) {
            (_, "/", true) => {
                let z = self.make_complex(z, location);
                return Ok(self.drafts.push_like(w, Operation::Call(builtins::QUOTIENT, vec![z, w]), location));
            }
            (true, "*", true) => {
                let [[a, b], [c, d]] = [z, w].map(|operand| self.parts(operand, location));
                [self.of_products([a, c], "-", [b, d], location)?, self.of_products([a, d], "+", [b, c], location)?]
            }
            (true, _, true) => self.of_parts(z, symbol, w, location)?,
            (true, _, false) => {
                let [re, im] = self.parts(z, location);
                let im = if matches!(symbol, "*" | "/") { self.real(im, symbol, w, location)? } else { im };
                [self.real(re, symbol, w, location)?, im]
            }
            (false, "-", _) => {
                let z = self.make_complex(z, location);
                self.of_parts(z, symbol, w, location)?
            }
            (false, ..) => return self.complex_arithmetic(w, symbol, z, location),
        };
        Ok(self.pair(parts, location))
    }

    /// Gives the operands' parts one type, where a real number is its own part.
    fn one_precision(&mut self, left: Typed, symbol: &str, right: Typed) -> Outcome<()> {
        if self.drafts.unify_parts(left.id, right.id) {
            return Ok(());
        }
        let [model, odd] = if self.is_complex(left.id) { [left, right] } else { [right, left] };
        let (found, model) = (self.drafts.type_of(odd.id), self.drafts.type_of(model.id));
        let wanted = if self.is_complex(odd.id) { model } else { model.part() };
        let what = format!("with {model}, the other operand of `{symbol}` must be {wanted}");
        self.refuse(odd.location, format!("{what}, but this is {found}; {}", way_out(found, wanted)))
    }

    fn parts(&mut self, z: Id, location: Location) -> [Id; 2] {
        ["re", "im"].map(|field| self.drafts.push_part(z, Operation::Part(z, field), location))
    }

    fn pair(&mut self, parts: [Id; 2], location: Location) -> Id {
        self.drafts.push_complex(parts[0], Operation::Pair(parts), location)
    }

    fn zero_like(&mut self, model: Id, location: Location) -> Id {
        self.drafts.push_like(model, Operation::Constant(Constant::Float(0.0)), location)
    }

    /// The operator between the real parts, and between the imaginary ones.
    fn of_parts(&mut self, z: Id, symbol: &'static str, w: Id, location: Location) -> Outcome<[Id; 2]> {
        let [[a, b], [c, d]] = [z, w].map(|operand| self.parts(operand, location));
        Ok([self.real(a, symbol, c, location)?, self.real(b, symbol, d, location)?])
    }

    /// The operator between two products.
    fn of_products(&mut self, left: [Id; 2], symbol: &'static str, right: [Id; 2], location: Location) -> Outcome<Id> {
        let [left, right] = [left, right].map(|[x, y]| self.real(x, "*", y, location));
        self.real(left?, symbol, right?, location)
    }

    fn real(&mut self, left: Id, symbol: &'static str, right: Id, location: Location) -> Outcome<Id> {
        let [left, right] = [left, right].map(|id| Typed { id, location });
        self.binary(left, Operator { symbol, span: location.first }, right).map(|result| result.id)
    }
}
