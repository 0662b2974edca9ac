//! The way of A or B from global memory to the tensor cores.

use tile_core::__private::{
    BoxPlan, Major, Operand, Order, SharedOperand, SharedTilePlan, ThreadCopyPlan, ThreadMapPlan, WeightsPlan,
};
use tile_core::{Layout, Violation};

use super::{AccumulatorPlan, Configuration, GemmRequest, Rows};

pub(crate) struct OperandPlan {
    /// The order in which the kernel reads it.
    pub(crate) order: Order,
    /// The interleave along K that it can read too, if any.
    pub(crate) group: Option<usize>,
    /// Whether threads copy it, each row from where an index says.
    pub(crate) is_gathered: bool,
    pub(crate) source: OperandSource,
}

#[allow(clippy::large_enum_variant)]
pub(crate) enum OperandSource {
    /// The tensor cores take it as the stage holds it.
    Shared(SharedOperand, TileCopy),
    /// The same, but two matrices each fill half of the tile.
    Gated(SharedOperand, Halves),
    /// Packed weights, with the copies of their words and of their scales.
    Weights(WeightsPlan, [TileCopy; 2]),
    /// f32 that threads load and split, beside a B that was packed.
    Unpacked(Unpacked),
}

pub(crate) struct Unpacked {
    pub(crate) tile: SharedTilePlan,
    /// What each thread loads, k-step after k-step.
    pub(crate) read: ThreadMapPlan,
    pub(crate) conjugates: bool,
    pub(crate) copy: TileCopy,
}

/// The gate's half of a tile of weights. That of the up projection lies in the same way, `second_at` bytes further on.
pub(crate) struct Halves {
    pub(crate) tile: SharedTilePlan,
    /// The tile's axis along which the halves take turns, and where `(line, half)` lies on it.
    pub(crate) axis: usize,
    pub(crate) lines: Layout,
    pub(crate) second_at: usize,
    pub(crate) copy: TileCopy,
}

/// How a tile gets into its stage.
#[allow(clippy::large_enum_variant)]
pub(crate) enum TileCopy {
    Threads(ThreadCopyPlan),
    Tma(BoxPlan),
}

impl OperandPlan {
    pub(super) fn new(config: &Configuration, operand: Operand, request: &GemmRequest) -> Result<Self, Violation> {
        let (mma, side) = (&config.mma, usize::from(operand == Operand::B));
        if config.scheme.has_weights && operand == Operand::A {
            let plan = WeightsPlan::new(mma)?;
            let copy = |tile: &SharedTilePlan| match mma.uses_tma {
                true => BoxPlan::plain(tile).map(TileCopy::Tma),
                false => ThreadCopyPlan::in_panels(tile, tile.shape()[0], mma.threads()).map(TileCopy::Threads),
            };
            let source = OperandSource::Weights(plan, [copy(&plan.words.shared)?, copy(&plan.scales.shared)?]);
            return Ok(Self { order: Order::ROW_MAJOR, group: None, is_gathered: false, source });
        }
        if config.scheme.splits_only_a() && operand == Operand::A {
            let element = config.scheme.element;
            let read = AccumulatorPlan::of_unpacked_a(config)?.thread_map(element, Major::Row)?;
            // Under a wider swizzle, the complex numbers that half a warp loads would share banks.
            let tile = SharedTilePlan::panelled(element, read.shape, if element.bits() == 32 { 32 } else { 4 })?;
            let copy = TileCopy::Tma(BoxPlan::new(&tile, config.cluster[1])?);
            let source = OperandSource::Unpacked(Unpacked { tile, read, conjugates: request.conjugate[0], copy });
            return Ok(Self { order: Order::ROW_MAJOR, group: None, is_gathered: false, source });
        }
        let packed = [Order::ROW_MAJOR, Order::COLUMN_MAJOR];
        let order = if config.scheme.is_packed() { packed } else { [request.a.1, request.b.1] }[side];
        // A panel of one group lies in shared memory as it does in the matrix, so neighbouring lanes copy neighbours.
        let group = readable_group(config, side, request);
        let (lines, is_halved) = (config.stacks()[side], config.scheme.is_gated && side == config.weights_side());
        // A panel of weights that lie across K must not hold both halves.
        let is_across = is_halved && order != packed[side];
        let widest = if is_across { Some(1 << config.stack(side).trailing_zeros()) } else { group };
        let shared = SharedOperand::with_panel_of_at_most(mma, operand, order.major, widest.unwrap_or(usize::MAX))?;
        let is_gathered = config.rows == Rows::Gathered && config.is_grouped(side);
        let copy = |tile: &SharedTilePlan| match (mma.uses_tma && !is_gathered, group) {
            (true, _) => BoxPlan::new(tile, config.cluster[1 - side]).map(TileCopy::Tma),
            (_, None) => ThreadCopyPlan::new(tile, config.copying_threads()).map(TileCopy::Threads),
            _ => ThreadCopyPlan::new(tile, mma.threads())?.spread_over_panels().map(TileCopy::Threads),
        };
        if !is_halved {
            return Ok(Self { order, group, is_gathered, source: OperandSource::Shared(shared, copy(&shared.tile)?) });
        }
        let (axis, mut tile) = (usize::from(!is_across), shared.tile);
        let second_at = tile.axes[axis].offset(lines.offset_at(&[0, 1])) * tile.element.bits() / 8;
        tile.axes[axis] = tile.axes[axis].composition(&lines.mode(0))?.coalesce();
        let halves = Halves { tile, axis, lines, second_at, copy: copy(&tile)? };
        Ok(Self { order, group, is_gathered, source: OperandSource::Gated(shared, halves) })
    }

    /// The bytes of each of its regions in a stage.
    pub(crate) fn tile_bytes(&self) -> Vec<usize> {
        match &self.source {
            OperandSource::Gated(operand, _) => vec![operand.tile.bytes()],
            _ => self.tiles().into_iter().map(|(tile, _)| tile.bytes()).collect(),
        }
    }

    /// Its tiles in a stage, each with its copy. Of two halves, the first stands for both.
    pub(crate) fn tiles(&self) -> Vec<(&SharedTilePlan, &TileCopy)> {
        match &self.source {
            OperandSource::Shared(operand, copy) => vec![(&operand.tile, copy)],
            OperandSource::Gated(_, halves) => vec![(&halves.tile, &halves.copy)],
            OperandSource::Unpacked(Unpacked { tile, copy, .. }) => vec![(tile, copy)],
            OperandSource::Weights(plan, [words, scales]) => {
                vec![(&plan.words.shared, words), (&plan.scales.shared, scales)]
            }
        }
    }
}

/// The interleave of A (0) or B (1), if it groups K in whole vectors, and a k-block holds whole groups.
pub(crate) fn readable_group(config: &Configuration, side: usize, request: &GemmRequest) -> Option<usize> {
    let (scheme, Order { major, interleave }) = (config.scheme.of_operand(side), [request.a.1, request.b.1][side]);
    let is_readable = scheme.is_narrow()
        && !scheme.widens()
        && !config.is_warp_specialised()
        && major == [Major::Column, Major::Row][side]
        && interleave * scheme.element.bits() >= ThreadMapPlan::MAX_ACCESS_BITS
        && config.mma.threadblock[2].is_multiple_of(interleave);
    is_readable.then_some(interleave)
}
