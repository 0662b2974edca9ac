//! Which element of a block's tile of D each promoted accumulator is, as follows from the MMA's accumulators.

use tile_core::__private::{Coordinates, MmaPlan, Operand, RegisterLayout, WARP};
use tile_core::{Layout, Violation};

use super::Configuration;

pub(crate) struct AccumulatorPlan {
    /// One plane of them. Warps that lie along k repeat elements, of which they hold partial sums.
    pub(crate) layout: RegisterLayout,
    /// Present if complex operands are packed as stacks of real and of imaginary parts, or the product is gated.
    pub(crate) stacked: Option<StackedSlots>,
}

/// The accumulators that hold the products of parts of each element.
pub(crate) struct StackedSlots {
    /// That of the first parts: the real ones, or the gate.
    pub(crate) first: Layout,
    /// How much further on lies the product with the second part of A, and with that of B, or 0 if there is none.
    pub(crate) second: [usize; 2],
}

impl AccumulatorPlan {
    pub(crate) fn new(config: &Configuration) -> Result<Self, Violation> {
        let (accumulators, expansion) = (config.mma.layout(Operand::C)?, config.expansion());
        if expansion == [1, 1] {
            return Ok(Self { layout: accumulators, stacked: None });
        }
        let (shape, stacks) = ([0, 1].map(|axis| accumulators.shape[axis] / expansion[axis]), config.stacks());
        let unstacked = mapped(&accumulators, shape, [unstacking(config, 0)?, unstacking(config, 1)?])?;
        let layout = RegisterLayout { values: unstacked.values.distinct()?, ..unstacked };
        let first_parts = mapped(&layout, accumulators.shape, stacks.map(|lines| lines.mode(0)))?;
        let [down, across] = stacks.map(|lines| lines.mode(1).cosize() - 1);
        let second = [[down, 0], [0, across]].map(|at| accumulators.values.index_of(at).unwrap_or(0));
        let stacked = Some(StackedSlots { first: accumulators.moves_to(&first_parts)?.sources, second });
        Ok(Self { layout, stacked })
    }

    /// The numbers that each thread loads, of an A that is split in registers.
    pub(super) fn of_unpacked_a(config: &Configuration) -> Result<RegisterLayout, Violation> {
        let halved = |[m, n, k]: [usize; 3]| [m, n, k / 2];
        let mma = MmaPlan { threadblock: halved(config.mma.threadblock), warp: halved(config.mma.warp), ..config.mma };
        let stacked @ RegisterLayout { shape: [rows, depth], .. } = mma.layout(Operand::A)?;
        let sides = [unstacking(config, 0)?, Layout::new(&[(depth, 1)])?];
        let layout = mapped(&stacked, [rows / config.expansion()[0], depth], sides)?;
        Ok(RegisterLayout { values: layout.values.distinct()?, ..layout })
    }

    /// The layout in the warps that run the epilogue, which are the first along k.
    pub(crate) fn owned(&self) -> Result<RegisterLayout, Violation> {
        Ok(RegisterLayout { threads: self.layout.threads.distinct()?, ..self.layout })
    }

    /// The layout in one warp, from where its part starts.
    pub(crate) fn of_warp(&self) -> Result<RegisterLayout, Violation> {
        Ok(RegisterLayout { threads: self.layout.threads.split(WARP)?[0], ..self.layout })
    }
}

/// The row (0) or the column (1) of the output that each multiplied one has a part of.
fn unstacking(config: &Configuration, axis: usize) -> Result<Layout, Violation> {
    let parts = config.expansion()[axis];
    let lines = Layout::new(&[(config.mma.threadblock[axis] / parts, 1), (parts, 0)])?;
    lines.composition(&config.stacks()[axis].right_inverse())
}

/// With each row and each column replaced by its offset in one of `sides`.
fn mapped(layout: &RegisterLayout, shape: [usize; 2], sides: [Layout; 2]) -> Result<RegisterLayout, Violation> {
    let map = |Coordinates { axes: [rows, columns] }| -> Result<_, Violation> {
        Ok(Coordinates { axes: [sides[0].composition(&rows)?.coalesce(), sides[1].composition(&columns)?.coalesce()] })
    };
    Ok(RegisterLayout { shape, threads: map(layout.threads)?, values: map(layout.values)? })
}
