//! Prints tensor-core operators: an opcode and its lists of registers, for the macros of `ptx.cuh`.

use std::ops::Range;

use tile_core::__private::{Format, MultiplyPlan, Operand, Operator};
use tile_core::ElementType;

use super::fragment_iterator::fragment_iterator;
use super::{Writer, names};
use crate::plan::Spec;

/// An item of the kind `Operator`: its instruction and shapes, for `operator.cuh` to repeat over a warp's tiles.
pub(super) fn print(out: &mut Writer, spec: &Spec, plan: &MultiplyPlan) {
    out.include("tile/operator.cuh");
    let (operator, parts) = (plan.operator, names::mangle("parts_", &spec.header.text()));
    let [element, part] = [plan.element, operator.format().element()].map(|element| out.element(element));
    out.structure(&parts, |out| {
        out.line(format_args!("using Part = {part};"));
        ["M", "N", "K"].into_iter().zip(plan.threadblock).for_each(|(name, size)| out.constant(name, size));
        out.constant("THREADS", plan.threads());
        out.constant("STEPS", plan.steps());
        out.constant("OPERATORS_M", plan.accumulators.operators()[0]);
        out.constant("OPERATORS_N", plan.accumulators.operators()[1]);
        out.constant("A_VALUES", operator.values(Operand::A));
        out.constant("B_VALUES", operator.values(Operand::B));
        out.layout("tile_slot", "index", &plan.accumulators.tiles);
        fragment_iterator(out, "Fragments", &plan.accumulators);
        mma_members(out, operator);
    });
    out.line(format_args!("using {} = tile::detail::Operator<{parts}, {element}>;", names::item(spec)));
}

/// The members of an `mma.sync` operator. `issue` adds the product of `a` and `b` to `sums`.
pub(crate) fn mma_members(out: &mut Writer, operator: Operator) {
    let (format, sum) = (operator.format(), sum_members(out, operator));
    let (word, letter, per_word) = if format == Format::F64 { ("tile::f64", 'd', 2) } else { ("tile::u32", 'r', 1) };
    let [a, b] = [Operand::A, Operand::B].map(|operand| operator.registers(operand) / per_word);
    let sums = operator.values(Operand::C);
    out.constant("A_REGISTERS", a);
    out.constant("B_REGISTERS", b);
    out.block(format_args!("static TILE_DEVICE void issue(Sum* sums, const {word}* a, const {word}* b)"), |out| {
        let opcode = format!("{}.row.col.{sum}.{}.{sum}{}", shape(operator), inputs(operator), reduction(operator));
        let operands = [0..sums, sums..sums + a, sums + a..sums + a + b, 0..sums].map(numbered).join(", ");
        out.line(format_args!("TILE_MMA(\"{opcode}\", sums, a, b, \"{operands}\","));
        out.line(format_args!("    ({}),", sum_constraints(operator)));
        let constraint = letter.to_string();
        out.line(format_args!("    ({}, {}));", constraints(&constraint, "a", a), constraints(&constraint, "b", b)));
    });
}

/// The members of a `wgmma` operator whose A and B are each `transposed` or not. An A that is neither is in registers.
pub(crate) fn wgmma_members(out: &mut Writer, operator: Operator, transposed: [Option<bool>; 2]) {
    let (format, sum, sums) = (operator.format(), sum_members(out, operator), operator.values(Operand::C));
    // Only floats have scales, and only the 16-bit forms can transpose.
    let scales = if format.sum() == ElementType::I32 { "" } else { ", 1, 1" };
    let transposes = transposed.into_iter().flatten().filter(|_| format.element().bits() == 16);
    let transposes: String = transposes.map(|transposed| if transposed { ", 1" } else { ", 0" }).collect();
    let opcode = format!("{}.{sum}.{}{}", shape(operator), inputs(operator), reduction(operator));
    let arguments = format!("\"{opcode}\", \"{scales}{transposes}\", sums, a, b, accumulate,");
    let head = |a: &str| format!("static TILE_DEVICE void issue(Sum* sums, {a} a, tile::u64 b, int accumulate)");
    if transposed[0].is_some() {
        return out.block(head("tile::u64"), |out| {
            out.line(format_args!("TILE_WGMMA({arguments}\n    \"{}\",", numbered(3..3 + sums)));
            out.line(format_args!("    ({}));", sum_constraints(operator)));
        });
    }
    let registers = operator.registers(Operand::A);
    out.constant("A_REGISTERS", registers);
    out.block(head("const tile::u32*"), |out| {
        let operands = [2..2 + sums, 2 + sums..2 + sums + registers].map(numbered).join(", ");
        out.line(format_args!("TILE_WGMMA_FROM_REGISTERS({arguments}\n    \"{operands}\","));
        out.line(format_args!("    ({}),\n    ({}));", sum_constraints(operator), constraints("r", "a", registers)));
    });
}

/// Returns the name of the sums' type in PTX.
fn sum_members(out: &mut Writer, operator: Operator) -> &'static str {
    let sum = operator.format().sum();
    let name = out.element(sum);
    out.line(format_args!("using Sum = {name};"));
    out.constant("C_VALUES", operator.values(Operand::C));
    if sum == ElementType::I32 { "s32" } else { sum.name() }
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

fn sum_constraints(operator: Operator) -> String {
    let constraint = match operator.format().sum() {
        ElementType::F32 => "+f",
        ElementType::F64 => "+d",
        _ => "+r",
    };
    constraints(constraint, "sums", operator.values(Operand::C))
}

fn constraints(constraint: &str, array: &str, count: usize) -> String {
    const PER_LINE: usize = 6;
    let each: Vec<_> = (0..count).map(|index| format!("\"{constraint}\"({array}[{index}])")).collect();
    each.chunks(PER_LINE).map(|line| line.join(", ")).collect::<Vec<_>>().join(",\n     ")
}
