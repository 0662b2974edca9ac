//! Which thread holds which element of a tensor-core instruction's operands.

use serde::Deserialize;
use tile_cuda::__private::{Format, Instruction, Operand, Operator};
use tile_cuda::{Layout, proven};

use crate::table;

#[derive(Deserialize)]
struct Row {
    atom: String,
    instruction: String,
    shape: [usize; 3],
    operand: String,
    element: String,
    rows: usize,
    columns: usize,
    threads: usize,
    values_per_thread: usize,
    tv_layout: String,
    coords: Vec<Vec<[usize; 2]>>,
}

#[test]
fn every_row() {
    table::check("mma_fragments", |row: Row| {
        let operand = match row.operand.as_str() {
            "a" => Operand::A,
            "b" => Operand::B,
            "c" => Operand::C,
            other => panic!("no operand is called {other}"),
        };
        let operator = proven(Operator::new(row.shape, format(&row, operand)));
        let family = if operator.instruction() == Instruction::Mma { "mma" } else { "wgmma" };
        assert_eq!(family, row.instruction);
        assert_eq!((operator.threads(), operator.values(operand)), (row.threads, row.values_per_thread));

        // Our B is indexed as n by k, and the table's as k by n.
        let as_in_table =
            |[first, second]: [usize; 2]| if operand == Operand::B { [second, first] } else { [first, second] };
        let extent = operator.extent(operand);
        assert_eq!(as_in_table(extent), [row.rows, row.columns], "extent");

        let fragment = operator.fragment(operand).expect("the operand is not in registers");
        let expected = proven(Layout::parse(&row.tv_layout));
        assert_eq!(
            [0, 1].map(|mode| fragment.mode(mode).coalesce()),
            [0, 1].map(|mode| expected.mode(mode).coalesce())
        );

        let coordinate = |thread, value| {
            let index = fragment.offset_at(&[thread, value]);
            as_in_table([index % extent[0], index / extent[0]])
        };
        let coordinates: Vec<Vec<_>> = (0..row.threads)
            .map(|thread| (0..row.values_per_thread).map(|value| coordinate(thread, value)).collect())
            .collect();
        assert_eq!(coordinates, row.coords);
    });
}

/// The format of A and B. A row for C names only the sums' type, so it is read from the atom, as in `_F32BF16BF16F32`.
fn format(row: &Row, operand: Operand) -> Format {
    if operand != Operand::C {
        return Format::from_ptx(&row.element).unwrap_or_else(|| panic!("no format is called {}", row.element));
    }
    let types = row.atom.split('_').nth(2).expect("the atom names no types").to_lowercase().replace("u1", "b1");
    let inputs = types.strip_prefix(&row.element).expect("the atom's first type is not that of the sums");
    let format = (2..=inputs.len().min(4)).find_map(|length| Format::from_ptx(&inputs[..length]));
    format.unwrap_or_else(|| panic!("the atom {} names no format", row.atom))
}
