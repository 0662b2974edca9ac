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

/// What a kernel asks of its `wgmma` beyond the plain instruction.
#[derive(Clone, Copy, Default)]
pub(crate) struct WgmmaForms<'a> {
    /// Each is an overload.
    pub(crate) narrowed: &'a [Operator],
    /// If the accumulators are in named registers, the first of each instruction tile.
    pub(crate) named_slots: &'a [usize],
}

/// The members of a `wgmma` operator whose A and B are each `transposed` or not. An A that is neither is in registers.
pub(crate) fn wgmma_members(
    out: &mut Writer,
    operator: Operator,
    WgmmaForms { narrowed, named_slots }: WgmmaForms<'_>,
    transposed: [Option<bool>; 2],
) {
    let ty = accumulator_members(out, operator);
    wgmma_issue(out, (operator, ty), "", named_slots, transposed);
    for &operator in narrowed {
        let tag = format!("tile::detail::Narrowed<{}>, ", operator.shape()[1]);
        wgmma_issue(out, (operator, ty), &tag, named_slots, transposed);
    }
    if !named_slots.is_empty() {
        named_moves(out, operator, named_slots.len() * operator.values(Operand::C));
    }
}

/// One statement moves all `count` of them, since one for each would take longer to compile.
fn named_moves(out: &mut Writer, operator: Operator, count: usize) {
    let clears: String = (0..count).map(|slot| format!("mov.b32 sum{slot}, 0;")).collect();
    let reads: String = (0..count).map(|slot| format!("mov.b32 %{slot}, sum{slot};")).collect();
    let outputs = constraints(&format!("={}", accumulator_letter(operator)), "d", count);
    out.line(format_args!("static TILE_DEVICE void clear_named() {{ TILE_MOVE_NAMED(\"{clears}\", ()); }}"));
    out.block("static TILE_DEVICE void read_named([[maybe_unused]] Accumulator* d)", |out| {
        out.line(format_args!("TILE_MOVE_NAMED(\"{reads}\",\n    ({outputs}));"));
    });
}

fn wgmma_issue(
    out: &mut Writer,
    (operator, ty): (Operator, &str),
    tag: &str,
    named_slots: &[usize],
    transposed: [Option<bool>; 2],
) {
    let (format, d) = (operator.format(), operator.values(Operand::C));
    // Only floats have scales, and only the 16-bit forms can transpose.
    let scales = if format.sum() == ElementType::I32 { "" } else { ", 1, 1" };
    let transposes = transposed.into_iter().flatten().filter(|_| format.element().bits() == 16);
    let transposes: String = transposes.map(|transposed| if transposed { ", 1" } else { ", 0" }).collect();
    let opcode = format!("{}.{ty}.{}{}", shape(operator), inputs(operator), reduction(operator));
    let texts = format!("\"{opcode}\", \"{scales}{transposes}\"");
    let registers = transposed[0].is_none().then(|| operator.registers(Operand::A));
    let (form, a, first) =
        if registers.is_some() { ("WGMMA_FROM_REGISTERS", "const tile::u32*", 2) } else { ("WGMMA", "tile::u64", 3) };
    let operands_of_a =
        |first| registers.map_or(String::new(), |count| format!(", {}", numbered(first..first + count)));
    let inputs = registers.map_or(String::new(), |count| format!(",\n    ({})", constraints("r", "a", count)));
    let target = if named_slots.is_empty() { "Accumulator*" } else { "tile::detail::NamedTile<Accumulator>" };
    out.block(
        format_args!("static TILE_DEVICE void issue({tag}{target} d, {a} a, tile::u64 b, int accumulate)"),
        |out| {
            if named_slots.is_empty() {
                let (operands, outputs) =
                    (numbered(first..first + d) + &operands_of_a(first + d), d_constraints(operator));
                out.line(format_args!("TILE_{form}({texts}, d, a, b, accumulate,\n    \"{operands}\","));
                out.line(format_args!("    ({outputs}){inputs});"));
            }
            for &slot in named_slots {
                let operands = listed("sum", slot..slot + d) + &operands_of_a(first);
                out.line(format_args!("if (d.slot == {slot}) TILE_NAMED_{form}({texts}, d.values, a, b, accumulate,"));
                out.line(format_args!("    \"{operands}\"{inputs});"));
            }
        },
    );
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
    listed("%", operands)
}

fn listed(prefix: &str, numbers: Range<usize>) -> String {
    format!("{{{}}}", numbers.map(|number| format!("{prefix}{number}")).collect::<Vec<_>>().join(", "))
}

fn d_constraints(operator: Operator) -> String {
    constraints(&format!("+{}", accumulator_letter(operator)), "d", operator.values(Operand::C))
}

fn accumulator_letter(operator: Operator) -> char {
    match operator.format().sum() {
        ElementType::F32 => 'f',
        ElementType::F64 => 'd',
        _ => 'r',
    }
}

fn constraints(constraint: &str, array: &str, count: usize) -> String {
    const PER_LINE: usize = 6;
    let each: Vec<_> = (0..count).map(|index| format!("\"{constraint}\"({array}[{index}])")).collect();
    each.chunks(PER_LINE).map(|line| line.join(", ")).collect::<Vec<_>>().join(",\n     ")
}
