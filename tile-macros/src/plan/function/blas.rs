//! The epilogue `Blas`, which stands for
//! `|acc, alpha: Sum, beta: Sum, old: Old| if beta == 0.0 { alpha * acc } else { alpha * acc + beta * (old as Sum) }`.

use proc_macro2::{Ident, Span};
use tile_core::ElementType;

use super::builtins::Domain;
use super::inference::Partial;
use super::typer::{Typed, Typer};
use super::{Constant, Function, Input, Operation, Source, part_of, widened};
use crate::parse::Operator;
use crate::plan::Reader;
use crate::report::Outcome;

pub(super) fn function(value: Reader, sum: ElementType, output: ElementType) -> Outcome<Function> {
    let input = |name, docs: &str, element, source| Input {
        docs: vec![docs.to_owned()],
        name: Ident::new(name, Span::call_site()),
        element,
        source,
    };
    let inputs = vec![
        input("alpha", "The factor of A·B.", sum, Source::Scalar),
        input(
            "beta",
            "The factor of what `d` holds before the launch. If it is 0, `d` is not read.",
            sum,
            Source::Scalar,
        ),
        input("old", "What `d` holds before the launch.", output, Source::Old),
    ];
    let working = working_type(part_of(sum), part_of(output));
    let zero = if is_float(working) { Constant::Float(0.0) } else { Constant::Integer(0) };

    let (mut typer, location) = (Typer::new(value.scope), value.location());
    let loaded = |slot: usize| (widened(inputs[slot].element), Operation::Input(slot));
    let leaves = [(sum, Operation::Sum), loaded(0), loaded(1), loaded(2), (working, Operation::Constant(zero))];
    let [acc, alpha, beta, old, zero] = leaves.map(|(ty, leaf)| {
        let id = typer.drafts.push(ty, leaf, location);
        Typed { id: typer.cast_parts(id, working, location), location }
    });
    let zero =
        if typer.is_complex(beta.id) { Typed { id: typer.make_complex(zero.id, location), location } } else { zero };
    let mut apply = |left, symbol, right| typer.binary(left, Operator { symbol, span: location.first }, right);
    let (product, kept, is_zero) = (apply(alpha, "*", acc)?, apply(beta, "*", old)?, apply(beta, "==", zero)?);
    let total = apply(product, "+", kept)?.id;
    let product = if typer.is_complex(total) { typer.make_complex(product.id, location) } else { product.id };
    let result = typer.drafts.push_like(total, Operation::Select([is_zero.id, product, total]), location);
    let report = value.scope.report;
    Function::new(sum, output, inputs, typer.drafts.finish(report)?, result).checked(report, location)
}

/// The type in which a sum and an old value of these types meet.
fn working_type(sum: ElementType, stored: ElementType) -> ElementType {
    match sum {
        // An `f32` would lose the low bits of an old `f64` or `i32`.
        ElementType::F32 if stored != sum && stored.bits() >= sum.bits() => ElementType::F64,
        _ if is_float(sum) => sum,
        _ if is_float(widened(stored)) => ElementType::F64,
        // A product that overflowed would wrap before the output could saturate.
        _ => ElementType::I64,
    }
}

fn is_float(element: ElementType) -> bool {
    Partial::from(element).is_in(Domain::Float)
}
