//! Lays out the ways between a warp's accumulators and the matrices and vectors of the epilogue.

use tile_core::__private::{
    FragmentPlan, Major, Order, SharedRegion, SharedTilePlan, StagingPlan, ThreadMapPlan, WARP, WarpChunks,
};
use tile_core::{ElementType, Layout, Violation};

use super::memory::ACCESS_ALIGNMENT;
use super::{AccumulatorPlan, Configuration, GemmRequest, Promotion, Rows};
use crate::plan::function::{Source, widened};

/// The slots of the exponents of a scaled scheme's rows and columns, which follow those of the spec's own inputs.
const EXPONENT_SLOTS: [usize; 2] = [8, 9];
/// What a thread's bookkeeping leaves free while it waits for its inputs.
const SLACK_REGISTERS: usize = 8;

/// A warp's part of D goes in chunks, each a row of instruction tiles.
pub(crate) struct EpiloguePlan {
    /// The steps through one chunk's accumulators.
    pub(crate) fragments: FragmentPlan,
    /// The chunks, with their values in the order of those steps.
    pub(crate) chunks: WarpChunks,
    pub(crate) output: StagingPlan,
    /// The inputs that are loaded, each with its parameter slot.
    pub(crate) inputs: Vec<(usize, InputPlan)>,
    /// The shared memory of one warp: a region that each staging tile uses in turn, and then one for each vector.
    pub(crate) scratch: Vec<SharedRegion>,
    /// Whether registers hold a tile's results while the next tile is summed.
    pub(crate) defers_stores: bool,
    /// Whether they hold a tile of each input matrix by the end of its loop over K, and whether those loads are
    /// spread over that loop. That takes too many copies of it for a tile that narrows.
    pub(crate) holds_inputs: bool,
    pub(crate) spreads_loads: bool,
}

#[allow(clippy::large_enum_variant)]
pub(crate) enum InputPlan {
    Matrix(StagingPlan),
    Vector(VectorPlan),
}

/// A warp's stretch of a vector, widened, in shared memory.
pub(crate) struct VectorPlan {
    pub(crate) element: ElementType,
    /// The order in which the vector is contiguous.
    pub(crate) order: Order,
    pub(crate) tile: SharedTilePlan,
    pub(crate) fill: ThreadMapPlan,
    /// The entry for each of the fragment iterator's values, chunk after chunk.
    pub(crate) read: ThreadMapPlan,
}

impl EpiloguePlan {
    /// The staging tiles are not yet swizzled, since a search is only worth making for a plan that fits.
    pub(crate) fn new(
        config: &Configuration,
        accumulators: &AccumulatorPlan,
        request: &GemmRequest,
    ) -> Result<Self, Violation> {
        let (operator, scheme, (output, order)) = (config.mma.operator, config.scheme, request.d);
        // An operator's rows in a warp, unless they hold both parts of half as many.
        let rows = operator.shape()[0] * WARP / operator.threads();
        let rows = if config.expansion()[0] > 1 { rows.min(config.stack(0)) } else { rows };
        // A row of bytes can fill a cache line, unless an input matrix would then need too large a staging tile.
        let fills_lines = output.bits() == 8 && order == Order::ROW_MAJOR && !request.has_input_matrices();
        let widest = WarpChunks::WIDEST << usize::from(fills_lines && config.mma.is_wgmma());
        let mut chunks = WarpChunks::within(&accumulators.owned()?, output, [rows, widest])?;
        let fragments = FragmentPlan::row_major(config.sum(), chunks.chunk.shape, [rows, 8])?;
        chunks.chunk = chunks.chunk.reordered(&Layout::nest(&[fragments.positions, fragments.steps])?)?;

        let vector = |element, order| VectorPlan::new(&chunks, element, order).map(InputPlan::Vector);
        let mut inputs = Vec::new();
        if scheme.is_scaled {
            for (slot, order) in EXPONENT_SLOTS.into_iter().zip([Order::COLUMN_MAJOR, Order::ROW_MAJOR]) {
                inputs.push((slot, vector(ElementType::I32, order)?));
            }
        }
        for (slot, input) in request.epilogue.inputs.iter().enumerate() {
            let matrix = |order| StagingPlan::new(&chunks, input.element, order).map(InputPlan::Matrix);
            let plan = match input.source {
                Source::Scalar | Source::PerHead | Source::Position => continue,
                Source::PerRow => vector(input.element, Order::COLUMN_MAJOR),
                Source::PerColumn => vector(input.element, Order::ROW_MAJOR),
                Source::Matrix(order) => matrix(order),
                Source::Old => matrix(order),
            };
            inputs.push((slot, plan?));
        }
        let output = StagingPlan::new(&chunks, output, order)?;
        let scratch = Vec::new();
        let mut plan = Self {
            fragments,
            chunks,
            output,
            inputs,
            scratch,
            defers_stores: false,
            holds_inputs: false,
            spreads_loads: false,
        };
        plan.allocate_scratch();
        plan.spend_spare_registers(config);
        Ok(plan)
    }

    /// If no swizzle serves a tile, the check says so.
    pub(super) fn swizzled(mut self) -> Self {
        self.output = self.output.swizzled();
        for (_, input) in &mut self.inputs {
            if let InputPlan::Matrix(staging) = input {
                *staging = staging.swizzled();
            }
        }
        self
    }

    /// The output's staging, and then that of each input matrix.
    pub(crate) fn stagings(&self) -> impl Iterator<Item = &StagingPlan> {
        [&self.output].into_iter().chain(self.inputs.iter().filter_map(|(_, input)| match input {
            InputPlan::Matrix(staging) => Some(staging),
            InputPlan::Vector(_) => None,
        }))
    }

    /// For each element of D, the bits of the input matrices, and those bits of all that no main loop hides.
    pub(crate) fn traffic(&self) -> [usize; 2] {
        let inputs: usize = self.stagings().skip(1).map(|staging| staging.element().bits()).sum();
        let of_output = if self.defers_stores { 0 } else { self.output.element().bits() };
        [inputs, of_output + if self.spreads_loads { 0 } else { inputs }]
    }

    pub(crate) fn vectors(&self) -> impl Iterator<Item = &VectorPlan> {
        self.inputs.iter().filter_map(|(_, input)| match input {
            InputPlan::Vector(vector) => Some(vector),
            InputPlan::Matrix(_) => None,
        })
    }

    pub(crate) fn scratch_bytes(&self) -> usize {
        SharedRegion::total_bytes(&self.scratch)
    }

    fn allocate_scratch(&mut self) {
        let staging = self.stagings().map(|staging| staging.tile.bytes()).max();
        let sizes = staging.into_iter().chain(self.vectors().map(|vector| vector.tile.bytes()));
        self.scratch = sizes.map(|bytes| SharedRegion::new(bytes, ACCESS_ALIGNMENT)).collect();
        SharedRegion::allocate(&mut self.scratch);
    }

    fn spend_spare_registers(&mut self, config: &Configuration) {
        // A tile that is promoted between k-blocks, or a large one of f64, takes too long for its epilogue to matter.
        let is_slow = matches!(config.promotion(), Promotion::AfterKBlocks(_))
            || config.is_warp_specialised() && !config.mma.is_wgmma();
        let spare = if is_slow { 0 } else { config.granted_registers().0.saturating_sub(config.needed_registers()) };
        let values = self.chunks.chunks.count() * self.chunks.chunk.values.count();
        let registers = |staging: &StagingPlan| values * staging.tile.element.bits() / 32;
        let matrices: usize = self.stagings().skip(1).map(registers).sum();
        let vectors: usize =
            self.vectors().map(|vector| vector.fill.accesses.count() * vector.element.bits().div_ceil(32)).sum();
        // Dequantising in loops of several widths leaves no slack for a group's bounds.
        let is_crowded = config.narrows() && config.scheme.has_weights && config.rows != Rows::Dense;
        self.defers_stores = config.is_warp_specialised() && !is_crowded && registers(&self.output) <= spare;
        self.holds_inputs = (1..=spare.saturating_sub(vectors.saturating_sub(SLACK_REGISTERS))).contains(&matrices);
        self.spreads_loads = self.holds_inputs && config.is_warp_specialised() && !config.narrows();
    }
}

impl VectorPlan {
    fn new(chunks: &WarpChunks, element: ElementType, order: Order) -> Result<Self, Violation> {
        let (wide, length) = (widened(element), order.orient(chunks.span())[0]);
        let chunk = chunks.chunk.thread_map(wide, order.major)?;
        let accesses = chunk.accesses.then(&chunks.chunks.transposed_if(order.major == Major::Row))?;
        Ok(Self {
            element,
            order,
            tile: SharedTilePlan::pitched(wide, [length, 1], length)?,
            fill: ThreadMapPlan::panelled([length, 1], WARP.min(1 << length.trailing_zeros()), WARP, 1)?,
            read: ThreadMapPlan {
                shape: [length, 1],
                threads: chunk.threads.first_axis_only(),
                accesses: accesses.first_axis_only(),
                ..chunk
            },
        })
    }
}
