//! Lays out the way from a warp's accumulators to D.

use tile_core::__private::{
    FragmentPlan, Major, Operand, Operator, Order, Places, SharedTilePlan, ThreadMapPlan, Tiling,
};
use tile_core::{ElementType, Layout, Violation};

use super::candidate::{panel_dividing, warp_origins};

const WARP: usize = 32;
/// One warp's part of any operator's sums is a row of these.
const SUM_TILE: [usize; 3] = [16, 8, 16];

/// A warp's results leave in chunks, each a row of operator tiles. `warps` and `chunks` are `[row, column]`.
pub(crate) struct EpiloguePlan {
    pub(crate) order: Order,
    /// Where each warp's results start in the block's tile.
    pub(crate) warps: Places,
    /// What each chunk adds to that, in the order of the accumulators.
    pub(crate) chunks: Places,
    /// The steps through one chunk's accumulators.
    pub(crate) fragments: FragmentPlan,
    /// Where the values of those steps belong in the chunk.
    pub(crate) scatter: ThreadMapPlan,
    pub(crate) staging: SharedTilePlan,
    /// The chunk as whole lines of D.
    pub(crate) gather: ThreadMapPlan,
}

/// A chunk's `[rows, columns]`: as wide as a cache line, where the warp's width allows.
fn chunk_shape(tiling: &Tiling, output: ElementType) -> [usize; 2] {
    [SUM_TILE[0], panel_dividing(tiling.warp[1], output)]
}

/// The warp-specialised schedule keeps loading while it stores, so its staging tiles and its barriers need room of
/// their own.
pub(crate) fn bytes_beside_stages(tiling: &Tiling, output: ElementType) -> usize {
    const BARRIER_BYTES_PER_STAGE: usize = 2 * size_of::<u64>();
    let [rows, columns] = chunk_shape(tiling, output);
    let staging = tiling.multiplying_threads() / WARP * rows * columns * output.bits() / 8;
    if tiling.is_warp_specialised() { staging + tiling.stages * BARRIER_BYTES_PER_STAGE } else { 0 }
}

impl EpiloguePlan {
    pub(super) fn new(tiling: &Tiling, (output, order): (ElementType, Order)) -> Result<Self, Violation> {
        let (chunk, operator) = (chunk_shape(tiling, output), tiling.operator);
        let lines = order.orient(chunk);
        let fragments = FragmentPlan::row_major(output, chunk, [SUM_TILE[0], SUM_TILE[1]])?;
        let scatter = scatter(Operator::new(SUM_TILE, operator.format())?, &fragments, chunk, order)?;
        let per_access = (ThreadMapPlan::MAX_ACCESS_BITS / output.bits()).min(chunk[0] * chunk[1] / WARP);
        let gather = ThreadMapPlan::panelled(lines, lines[0], WARP, per_access)?;
        let plain = SharedTilePlan::lines(output, lines, lines[0])?;
        let in_group = Places::new(&[(operator.threads() / WARP, [chunk[0], 0])])?;
        Ok(Self {
            order,
            warps: in_group.then(&warp_origins(tiling)?)?,
            chunks: Places::new(&[
                (tiling.warp[1] / chunk[1], [0, chunk[1]]),
                (tiling.operators()[0], [operator.shape()[0], 0]),
            ])?,
            fragments,
            scatter,
            // If no swizzle serves, the check says so.
            staging: plain.swizzled_for(&[scatter, gather]).unwrap_or(plain),
            gather,
        })
    }
}

/// The map whose accesses are the fragment iterator's values, step after step.
fn scatter(
    tile: Operator,
    fragments: &FragmentPlan,
    chunk: [usize; 2],
    order: Order,
) -> Result<ThreadMapPlan, Violation> {
    let (extent, lines_are_rows) = (tile.extent(Operand::C), order.major == Major::Row);
    let sums = tile.fragment(Operand::C).unwrap_or(Layout::UNIT);
    let tiles = Places::new(&[(chunk[1] / extent[1], [0, extent[1]])])?;
    let slots = Places::from_indices(&sums.mode(1), extent)?.then(&tiles)?;
    let values = slots.pick(&Layout::nest(&[fragments.positions, fragments.steps])?)?;
    // A thread's neighbouring values are neighbours in a row.
    let elements_per_access = if lines_are_rows { FragmentPlan::ELEMENTS_PER_ACCESS } else { 1 };
    let firsts = Layout::new(&[(values.count() / elements_per_access, elements_per_access)])?;
    Ok(ThreadMapPlan {
        shape: order.orient(chunk),
        threads: Places::from_indices(&sums.mode(0), extent)?.transposed_if(lines_are_rows),
        accesses: values.pick(&firsts)?.transposed_if(lines_are_rows),
        elements_per_access,
    })
}
