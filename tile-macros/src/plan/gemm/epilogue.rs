//! Lays out the ways between a warp's accumulators and the matrices and vectors of the epilogue.

use std::ops::RangeInclusive;

use tile_core::__private::{
    Format, FragmentPlan, Major, MapPlan, Operand, Operator, Order, Places, SharedTilePlan, ThreadMapPlan,
    TileIteratorPlan, Tiling,
};
use tile_core::{ElementType, Layout, Violation};

use super::GemmRequest;
use super::candidate::{panel_dividing, warp_origins};
use crate::plan::function::Source;

const WARP: usize = 32;
/// The slots of the exponents of a scaled scheme's rows and columns, which follow those of the spec's own inputs.
const EXPONENT_SLOTS: [usize; 2] = [8, 9];
const WIDEST_CHUNK: usize = 64;
/// With an interleave of 2, no swizzle frees every element's staging tile from bank conflicts.
const INTERLEAVES: RangeInclusive<usize> = 4..=256;

/// A warp's share of D goes in chunks, each a row of operator tiles. `warps` and `chunks` are `[row, column]`.
pub(crate) struct EpiloguePlan {
    /// Where each warp's share starts in the block's tile.
    pub(crate) warps: Places,
    /// What each chunk adds to that, in the order of the accumulators.
    pub(crate) chunks: Places,
    /// The rows and columns from the start of a warp's share to its end.
    pub(crate) span: [usize; 2],
    /// The steps through one chunk's accumulators.
    pub(crate) fragments: FragmentPlan,
    pub(crate) output: PassagePlan,
    /// The inputs that are loaded, each with its parameter slot.
    pub(crate) inputs: Vec<(usize, InputPlan)>,
    /// The shared memory of one warp: the largest staging tile, and then each vector.
    pub(crate) scratch_bytes: usize,
}

#[allow(clippy::large_enum_variant)]
pub(crate) enum InputPlan {
    Matrix(PassagePlan),
    Vector(VectorPlan),
}

/// A chunk of a matrix, staged in shared memory.
pub(crate) struct PassagePlan {
    /// The plain order whose neighbouring elements are neighbours in the matrix too. The maps are in its places.
    pub(crate) order: Order,
    /// It gives a whole byte to an element that is smaller.
    pub(crate) staging: SharedTilePlan,
    /// Where the fragment iterator's values belong.
    pub(crate) scatter: ThreadMapPlan,
    /// The chunk as vectors of whole lines.
    pub(crate) gather: ThreadMapPlan,
    /// The same an element at a time, for lines that are not aligned.
    pub(crate) singles: ThreadMapPlan,
    /// Where the accesses of `gather` and of `singles` lie in the matrix.
    pub(crate) iterators: [TileIteratorPlan; 2],
}

/// A warp's stretch of a vector, widened, in shared memory.
pub(crate) struct VectorPlan {
    pub(crate) element: ElementType,
    /// The order in which the vector is one line.
    pub(crate) order: Order,
    /// Where `line` starts in the warp's scratch.
    pub(crate) at: usize,
    pub(crate) line: SharedTilePlan,
    pub(crate) fill: ThreadMapPlan,
    /// The entry for each of the fragment iterator's values, chunk after chunk.
    pub(crate) read: ThreadMapPlan,
}

impl EpiloguePlan {
    /// The staging tiles are not yet swizzled, since a search is only worth making for a plan that fits.
    pub(super) fn new(tiling: &Tiling, request: &GemmRequest) -> Result<Self, Violation> {
        let (operator, (output, order)) = (tiling.operator, request.d);
        let (scheme, expansion) = (tiling.scheme, tiling.scheme.expansion());
        let (share, step) = ([0, 1].map(|axis| tiling.warp[axis] / expansion), operator.shape()[0] / expansion);
        // A warp's part of any operator's sums is a row of tiles, each laid out as the sums of one of these.
        let tile = match step * WARP / operator.threads() {
            8 => Operator::new([8, 8, 4], Format::F64)?,
            _ => Operator::new([16, 8, 16], Format::F16)?,
        };
        let extent = tile.extent(Operand::C);
        // As wide as a cache line, where the warp's width allows.
        let shape = [extent[0], panel_dividing(share[1], output).min(WIDEST_CHUNK)];
        let chunks = Places::new(&[(share[1] / shape[1], [0, shape[1]]), (tiling.operators()[0], [step, 0])])?;
        let span = [0, 1].map(|axis| chunks.axes[axis].cosize() - 1 + shape[axis]);
        let fragments = FragmentPlan::row_major(scheme.sum(), shape, extent)?;
        let chunk = Chunk::new(tile, &fragments, shape)?;

        let output = chunk.passage(output, order)?;
        let mut inputs = Vec::new();
        if scheme.is_scaled {
            for (slot, order) in EXPONENT_SLOTS.into_iter().zip([Order::COLUMN_MAJOR, Order::ROW_MAJOR]) {
                inputs.push((slot, InputPlan::Vector(chunk.vector(ElementType::I32, order, &chunks, span)?)));
            }
        }
        for (slot, input) in request.epilogue.inputs.iter().enumerate() {
            let vector = |order| chunk.vector(input.element, order, &chunks, span).map(InputPlan::Vector);
            inputs.push((
                slot,
                match input.source {
                    Source::Scalar => continue,
                    Source::PerRow => vector(Order::COLUMN_MAJOR)?,
                    Source::PerColumn => vector(Order::ROW_MAJOR)?,
                    Source::Matrix(order) => InputPlan::Matrix(chunk.passage(input.element, order)?),
                    Source::Old => InputPlan::Matrix(chunk.passage(input.element, order)?),
                },
            ));
        }
        let in_group = Places::new(&[(operator.threads() / WARP, [shape[0], 0])])?;
        let warps = in_group.then(&warp_origins(tiling, share)?)?;
        let mut plan = Self { warps, chunks, span, fragments, output, inputs, scratch_bytes: 0 };
        plan.scratch_bytes = plan.passages().map(|passage| passage.staging.bytes()).max().unwrap_or(0);
        for (_, input) in &mut plan.inputs {
            if let InputPlan::Vector(vector) = input {
                vector.at = plan.scratch_bytes;
                plan.scratch_bytes += vector.line.bytes();
            }
        }
        Ok(plan)
    }

    /// If no swizzle serves a tile, the check says so.
    pub(super) fn swizzle(&mut self) {
        let matrices = self.inputs.iter_mut().filter_map(|(_, input)| match input {
            InputPlan::Matrix(passage) => Some(passage),
            InputPlan::Vector(_) => None,
        });
        for passage in matrices.chain([&mut self.output]) {
            passage.staging = passage.staging.swizzled_for(&passage.maps()).unwrap_or(passage.staging);
        }
    }

    /// The output's passage, and then those of the inputs.
    pub(crate) fn passages(&self) -> impl Iterator<Item = &PassagePlan> {
        [&self.output].into_iter().chain(self.inputs.iter().filter_map(|(_, input)| match input {
            InputPlan::Matrix(passage) => Some(passage),
            InputPlan::Vector(_) => None,
        }))
    }

    pub(crate) fn vectors(&self) -> impl Iterator<Item = &VectorPlan> {
        self.inputs.iter().filter_map(|(_, input)| match input {
            InputPlan::Vector(vector) => Some(vector),
            InputPlan::Matrix(_) => None,
        })
    }
}

impl PassagePlan {
    /// A chunk's sides are powers of two, and it must hold whole groups or lie within one.
    pub(crate) fn check_order(order: Order) -> Result<(), String> {
        let interleave = order.interleave;
        if interleave == 1 || INTERLEAVES.contains(&interleave) && interleave.is_power_of_two() {
            return Ok(());
        }
        let (least, most) = INTERLEAVES.into_inner();
        Err(format!("be interleaved by {interleave}; use a power of two from {least} to {most}"))
    }

    /// What the matrix holds.
    pub(crate) fn element(&self) -> ElementType {
        self.iterators[0].element
    }

    pub(crate) fn maps(&self) -> [ThreadMapPlan; 3] {
        [self.scatter, self.gather, self.singles]
    }
}

/// Where in a chunk, as `[row, column]`, each lane starts and each of the fragment iterator's values lies.
struct Chunk {
    shape: [usize; 2],
    lanes: Places,
    values: Places,
}

impl Chunk {
    fn new(tile: Operator, fragments: &FragmentPlan, shape: [usize; 2]) -> Result<Self, Violation> {
        let (extent, sums) = (tile.extent(Operand::C), tile.fragment(Operand::C).unwrap_or(Layout::UNIT));
        let tiles = Places::new(&[(shape[1] / extent[1], [0, extent[1]])])?;
        let slots = Places::from_indices(&sums.mode(1), extent)?.then(&tiles)?;
        let values = slots.pick(&Layout::nest(&[fragments.positions, fragments.steps])?)?;
        Ok(Self { shape, lanes: Places::from_indices(&sums.mode(0), extent)?, values })
    }

    fn scatter(&self, element: ElementType, order: Order) -> Result<ThreadMapPlan, Violation> {
        // A thread's neighbouring values are neighbours in a row.
        let lines_are_rows = order.major == Major::Row;
        let run = if lines_are_rows { FragmentPlan::ELEMENTS_PER_ACCESS.min(widest_access(element)) } else { 1 };
        let firsts = Layout::new(&[(self.values.count() / run, run)])?;
        Ok(ThreadMapPlan {
            shape: order.orient(self.shape),
            threads: self.lanes.transposed_if(lines_are_rows),
            accesses: self.values.pick(&firsts)?.transposed_if(lines_are_rows),
            elements_per_access: run,
        })
    }

    fn passage(&self, element: ElementType, stored: Order) -> Result<PassagePlan, Violation> {
        let is_plain = stored.interleave == 1;
        let order = if (stored.major == Major::Row) == is_plain { Order::ROW_MAJOR } else { Order::COLUMN_MAJOR };
        let shape @ [length, lines] = order.orient(self.shape);
        // In the order of memory the chunk is panels, each of the part that every line has in one group.
        let panel = if is_plain { length } else { length.min(stored.interleave) };
        let in_order =
            |to_line, to_panel| Places::new(&[(panel, [1, 0]), (lines, to_line), (length / panel, to_panel)]);
        let in_staging = in_order([0, 1], [panel, 0])?;
        let in_matrix = if is_plain { in_staging } else { in_order([stored.interleave, 0], [0, 1])? };
        let maps = |run: usize| -> Result<_, Violation> {
            let firsts = Layout::new(&[(WARP, run), (self.values.count() / run, WARP * run)])?;
            let map = MapPlan::of(ThreadMapPlan::picked(stored.lines(self.shape), &in_matrix, &firsts, run)?);
            Ok((ThreadMapPlan::picked(shape, &in_staging, &firsts, run)?, TileIteratorPlan::new(map, element, stored)))
        };
        let (gather, vectors) = maps(widest_access(element).min(self.values.count()).min(panel))?;
        let (singles, elements) = maps(1)?;
        let staged = if element.bits() < 8 { ElementType::I8 } else { element };
        Ok(PassagePlan {
            order,
            staging: SharedTilePlan::in_panels(staged, shape, panel)?,
            scatter: self.scatter(staged, order)?,
            gather,
            singles,
            iterators: [vectors, elements],
        })
    }

    fn vector(
        &self,
        element: ElementType,
        order: Order,
        chunks: &Places,
        span: [usize; 2],
    ) -> Result<VectorPlan, Violation> {
        let (wide, length) = (crate::plan::function::widened(element), order.orient(span)[0]);
        let scatter = self.scatter(wide, order)?;
        let accesses = scatter.accesses.then(&chunks.transposed_if(order.major == Major::Row))?;
        Ok(VectorPlan {
            element,
            order,
            at: 0,
            line: SharedTilePlan::lines(wide, [length, 1], length)?,
            fill: ThreadMapPlan::panelled([length, 1], WARP.min(1 << length.trailing_zeros()), WARP, 1)?,
            read: ThreadMapPlan {
                shape: [length, 1],
                threads: scatter.threads.first_axis_only(),
                accesses: accesses.first_axis_only(),
                ..scatter
            },
        })
    }
}

fn widest_access(element: ElementType) -> usize {
    ThreadMapPlan::MAX_ACCESS_BITS / element.bits()
}
