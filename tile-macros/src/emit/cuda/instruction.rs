//! Prints tensor-core instructions: an opcode and its lists of registers, for the macros of `ptx.cuh`.

use std::ops::Range;

use tile_core::__private::{Format, Operand, Operator};
use tile_core::ElementType;

use super::Writer;

/// The members of an `mma.sync` operator. `issue` adds the product of `a` and `b` to `d`.
pub(crate) fn mma_members(out: &mut Writer, operator: Operator) {
    let (format, ty) = (operator.format(), accumulator_members(out, operator));
    let (word, letter, per_word) = if format == Format::F64 { ("tile::f64", 'd', 2) } else { ("tile::u32", 'r', 1) };
    let [a, b] = [Operand::A, Operand::B].map(|operand| operator.registers(operand) / per_word);
    let d = operator.values(Operand::C);
    out.block(format_args!("static TILE_DEVICE void issue(Accumulator* d, const {word}* a, const {word}* b)"), |out| {
        let opcode = format!("{}.row.col.{ty}.{}.{ty}{}", shape(operator), inputs(operator), reduction(operator));
        let operands = [0..d, d..d + a, d + a..d + a + b, 0..d].map(numbered).join(", ");
        out.line(format_args!("TILE_MMA(\"{opcode}\", d, a, b, \"{operands}\","));
        out.line(format_args!("    ({}),", d_constraints(operator)));
        let constraint = letter.to_string();
        out.line(format_args!("    ({}, {}));", constraints(&constraint, "a", a), constraints(&constraint, "b", b)));
    });
}

/// The members of a `wgmma` operator whose A and B are each `transposed` or not. An A that is neither is in registers.
/// Each of the `narrowed` operators is an overload.
pub(crate) fn wgmma_members(
    out: &mut Writer,
    operator: Operator,
    narrowed: &[Operator],
    transposed: [Option<bool>; 2],
) {
    let ty = accumulator_members(out, operator);
    wgmma_issue(out, (operator, ty), "", transposed);
    for &operator in narrowed {
        wgmma_issue(out, (operator, ty), &format!("tile::detail::Narrowed<{}>, ", operator.shape()[1]), transposed);
    }
}

fn wgmma_issue(out: &mut Writer, (operator, ty): (Operator, &str), tag: &str, transposed: [Option<bool>; 2]) {
    let (format, d) = (operator.format(), operator.values(Operand::C));
    // Only floats have scales, and only the 16-bit forms can transpose.
    let scales = if format.sum() == ElementType::I32 { "" } else { ", 1, 1" };
    let transposes = transposed.into_iter().flatten().filter(|_| format.element().bits() == 16);
    let transposes: String = transposes.map(|transposed| if transposed { ", 1" } else { ", 0" }).collect();
    let opcode = format!("{}.{ty}.{}{}", shape(operator), inputs(operator), reduction(operator));
    let arguments = format!("\"{opcode}\", \"{scales}{transposes}\", d, a, b, accumulate,");
    let head =
        |a: &str| format!("static TILE_DEVICE void issue({tag}Accumulator* d, {a} a, tile::u64 b, int accumulate)");
    if transposed[0].is_some() {
        return out.block(head("tile::u64"), |out| {
            out.line(format_args!("TILE_WGMMA({arguments}\n    \"{}\",", numbered(3..3 + d)));
            out.line(format_args!("    ({}));", d_constraints(operator)));
        });
    }
    let registers = operator.registers(Operand::A);
    out.block(head("const tile::u32*"), |out| {
        let operands = [2..2 + d, 2 + d..2 + d + registers].map(numbered).join(", ");
        out.line(format_args!("TILE_WGMMA_FROM_REGISTERS({arguments}\n    \"{operands}\","));
        out.line(format_args!("    ({}),\n    ({}));", d_constraints(operator), constraints("r", "a", registers)));
    });
}

/// Returns the name of the accumulators' type in PTX.
fn accumulator_members(out: &mut Writer, operator: Operator) -> &'static str {
    let ty = operator.format().sum();
    let name = out.element(ty);
    out.line(format_args!("using Accumulator = {name};"));
    out.constant("C_VALUES", operator.values(Operand::C));
    if ty == ElementType::I32 { "s32" } else { ty.name() }
}

fn shape(operator: Operator) -> String {
    let [m, n, k] = operator.shape();
    format!("m{m}n{n}k{k}")
}

fn inputs(operator: Operator) -> String {
    operator.formats().map(Format::ptx).join(".")
}

fn reduction(operator: Operator) -> &'static str {
    if operator.format() == Format::B1 { ".and.popc" } else { "" }
}

fn numbered(operands: Range<usize>) -> String {
    format!("{{{}}}", operands.map(|number| format!("%{number}")).collect::<Vec<_>>().join(", "))
}

fn d_constraints(operator: Operator) -> String {
    let constraint = match operator.format().sum() {
        ElementType::F32 => "+f",
        ElementType::F64 => "+d",
        _ => "+r",
    };
    constraints(constraint, "d", operator.values(Operand::C))
}

fn constraints(constraint: &str, array: &str, count: usize) -> String {
    const PER_LINE: usize = 6;
    let each: Vec<_> = (0..count).map(|index| format!("\"{constraint}\"({array}[{index}])")).collect();
    each.chunks(PER_LINE).map(|line| line.join(", ")).collect::<Vec<_>>().join(",\n     ")
}
