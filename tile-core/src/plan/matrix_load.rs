//! How `ldmatrix` brings an operator's fragments from a shared tile.

use super::{Coordinates, ThreadMapPlan};
use crate::operator::{Operand, Operator};
use crate::violation::{attempt, require};
use crate::{Layout, Violation};

/// The rows of one 8x8 matrix.
const ROWS: usize = 8;

/// The loads that give each warp its fragments of A or B, ordered by register, then operator tile, then step of k.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MatrixLoadPlan {
    /// The 16-byte row that each lane points at in each load.
    pub lines: ThreadMapPlan,
    /// How many matrices, and so registers, a load brings.
    pub matrices: usize,
    /// Whether the tile's rows run across k.
    pub transposed: bool,
    /// How many loads a step of k takes.
    pub loads_per_step: usize,
}

impl MatrixLoadPlan {
    /// For a tile and a warp's part of it, both `[m or n, k]`, where `warps` says where each warp's part starts.
    /// The operator's shape divides the warp's.
    pub const fn new(
        operator: Operator,
        operand: Operand,
        [tile, warp]: [[usize; 2]; 2],
        warps: &Coordinates,
        transposed: bool,
    ) -> Result<Self, Violation> {
        let (element, extent) = (operator.format().element(), operator.extent(operand));
        let fragment = match operator.fragment(operand) {
            Some(fragment) if operator.threads() == 32 && !matches!(operand, Operand::C) => fragment,
            _ => return Err(Violation::new("operator", "ldmatrix loads only A and B of mma.sync", &[])),
        };
        let bits = element.bits();
        require!(bits <= 32, "element", "ldmatrix cannot load {name}; use a thread map"; element.name());
        require!(
            !transposed || bits == 16,
            "layout",
            "ldmatrix transposes only 16-bit elements, not {name}; make k the contiguous side"; element.name()
        );
        // Each register of a fragment is one matrix, which starts where thread 0's share of it does.
        let values = attempt!(Coordinates::from_indices(&fragment.mode(1), extent));
        let registers = attempt!(values.pick(&attempt!(Layout::new(&[(operator.registers(operand), 32 / bits)]))));
        let step = attempt!(registers.then(&attempt!(Coordinates::new(&[(warp[0] / extent[0], [extent[0], 0])]))));
        let steps = attempt!(Coordinates::new(&[(warp[1] / extent[1], [0, extent[1]])]));
        Self::of_matrices([&step, &steps, warps], tile, transposed, bits)
    }

    /// In one step, for 16-bit `values` that come in pairs along the second side of the tile, as accumulators do.
    pub const fn of_pairs(
        values: &Coordinates,
        tile: [usize; 2],
        warps: &Coordinates,
        transposed: bool,
    ) -> Result<Self, Violation> {
        let registers = attempt!(values.pick(&attempt!(Layout::new(&[(values.count() / 2, 2)]))));
        Self::of_matrices([&registers, &Coordinates::ORIGIN, warps], tile, transposed, 16)
    }

    /// The same for bytes, with two such pairs in each register.
    pub const fn of_byte_pairs(values: &Coordinates, tile: [usize; 2]) -> Result<Self, Violation> {
        let registers = attempt!(values.pick(&attempt!(Layout::new(&[(values.count() / 4, 4)]))));
        Self::of_matrices([&registers, &Coordinates::ORIGIN, &Coordinates::ORIGIN], tile, false, 8)
    }

    /// The width of the elements that it moves.
    pub const fn element_bits(&self) -> usize {
        ThreadMapPlan::MAX_ACCESS_BITS / self.lines.elements_per_access
    }

    /// From where each matrix of a step starts, and what each step and each warp adds to that.
    const fn of_matrices(
        [step, steps, warps]: [&Coordinates; 3],
        tile: [usize; 2],
        transposed: bool,
        bits: usize,
    ) -> Result<Self, Violation> {
        let matrices = 1 << if step.count().trailing_zeros() < 2 { step.count().trailing_zeros() } else { 2 };
        let loads_per_step = step.count() / matrices;

        let row = attempt!(Coordinates::new(&[(ROWS, if transposed { [0, 1] } else { [1, 0] })]));
        // Lanes beyond the last matrix repeat the first ones; the hardware ignores their addresses.
        let in_load = attempt!(step.pick(&attempt!(Layout::new(&[(matrices, 1), (4 / matrices, 0)]))));
        let threads = attempt!(attempt!(row.then(&in_load)).then(warps));
        let loads = attempt!(step.pick(&attempt!(Layout::new(&[(loads_per_step, matrices)]))));
        let accesses = attempt!(loads.then(steps));
        let lines = ThreadMapPlan {
            shape: if transposed { tile } else { [tile[1], tile[0]] },
            threads: threads.transposed_if(!transposed),
            accesses: accesses.transposed_if(!transposed),
            elements_per_access: ThreadMapPlan::MAX_ACCESS_BITS / bits,
        };
        Ok(Self { lines, matrices, transposed, loads_per_step })
    }
}
