//! How a candidate spends its shared memory and its registers.

use tile_core::__private::{SharedTilePlan, ThreadMapPlan, Tiling};
use tile_core::{Architecture, Violation};

use super::EpiloguePlan;

const WARP: usize = 32;
/// What a thread's bookkeeping leaves free while it waits for its inputs.
const SLACK_REGISTERS: usize = 8;

/// Shared memory starts with the stages. Slots of partial sums later take their place.
pub(crate) struct Budget {
    /// Where the warps' scratch for the epilogue starts.
    pub(crate) scratch_at: usize,
    /// Where that ends, and any barriers start.
    pub(crate) barriers_at: usize,
    pub(crate) shared_bytes: usize,
    /// Whether the registers hold a tile's results while the next tile is summed.
    pub(crate) defers_stores: bool,
    /// Whether they hold a tile of each input matrix while it is summed.
    pub(crate) prefetches_matrices: bool,
    /// The stages of a tile that the second warpgroup multiplies after the first has started its last.
    pub(crate) lag: usize,
}

impl Budget {
    pub(super) fn new(tiling: &Tiling, epilogue: &EpiloguePlan) -> Self {
        let stages = tiling.stages * tiling.stage_bytes();
        // The warp-specialised schedule keeps loading while it stores, so only the other can reuse its stages.
        let (scratch_at, barriers) = match tiling.is_warp_specialised() {
            true => (stages, (2 * tiling.stages + usize::from(lag(tiling) > 0)) * size_of::<u64>()),
            false if tiling.warps()[2] > 1 => (tiling.threads() / WARP * slot_bytes(tiling), 0),
            false => (0, 0),
        };
        let barriers_at = scratch_at + epilogue.warps.count() * epilogue.scratch_bytes;

        // A tile that is summed in intervals, or a large one of f64, takes too long for its epilogue to matter.
        let spare = if tiling.interval().is_some() || tiling.is_fed {
            0
        } else {
            tiling.granted_registers().0.saturating_sub(tiling.needed_registers())
        };
        let values = epilogue.chunks.count() * epilogue.fragments.positions.size() * epilogue.fragments.steps.size();
        let mut tiles = epilogue.passages().map(|passage| values * passage.staging.element.bits() / 32);
        let (results, matrices) = (tiles.next().unwrap_or(0), tiles.sum::<usize>());
        let vectors: usize =
            epilogue.vectors().map(|vector| vector.fill.accesses.count() * vector.element.bits().div_ceil(32)).sum();
        let for_matrices = spare.saturating_sub(vectors.saturating_sub(SLACK_REGISTERS));
        Self {
            scratch_at,
            barriers_at,
            shared_bytes: stages.max(barriers_at + barriers),
            defers_stores: results <= spare,
            prefetches_matrices: (1..=for_matrices).contains(&matrices),
            lag: lag(tiling),
        }
    }

    pub(crate) fn check_fits(&self, tiling: &Tiling, architecture: Architecture) -> Result<(), Violation> {
        let beside_stages = if tiling.is_warp_specialised() { self.shared_bytes - self.scratch_at } else { 0 };
        tiling.check_fits(architecture, beside_stages)?;
        let limit = architecture.capabilities().shared_bytes;
        let message = "the partial sums and the epilogue need {} bytes of shared memory, but {name} has {}; use a \
                       smaller threadblock_shape";
        let violation = Violation::new("threadblock_shape", message, &[self.shared_bytes, limit]);
        if self.shared_bytes <= limit { Ok(()) } else { Err(violation.naming(architecture.name())) }
    }
}

/// Two warpgroups that only issue `wgmma` can hide each other's epilogue, if the ring has stages to spare.
fn lag(tiling: &Tiling) -> usize {
    let only_issues = tiling.interval().is_none() && tiling.turn().is_none() && !tiling.scheme.has_weights;
    let is_pair = tiling.is_wgmma() && tiling.multiplying_threads() == 2 * tiling.operator.threads();
    if only_issues && is_pair && tiling.stages >= 4 { 2 } else { 0 }
}

/// A slot that holds one warp's sums, and the map by which its lanes write and read it.
pub(crate) struct PartialPlan {
    pub(crate) slot: SharedTilePlan,
    pub(crate) map: ThreadMapPlan,
}

impl PartialPlan {
    pub(super) fn new(tiling: &Tiling) -> Result<Self, Violation> {
        let sum = tiling.operator.format().sum();
        let run = ThreadMapPlan::MAX_ACCESS_BITS / sum.bits();
        let shape = [WARP * run, slot_bytes(tiling) * 8 / sum.bits() / (WARP * run)];
        Ok(Self {
            slot: SharedTilePlan::lines(sum, shape, shape[0])?,
            map: ThreadMapPlan::panelled(shape, shape[0], WARP, run)?,
        })
    }
}

fn slot_bytes(tiling: &Tiling) -> usize {
    WARP * tiling.total_registers() * size_of::<u32>()
}

/// The most teams that can split K, each block leaving its partial sums in the stages of another.
pub(super) fn most_splits(tiling: &Tiling) -> usize {
    /// An H100 runs clusters this large on request. A launch asks the card before it counts on that.
    const LARGEST_CLUSTER: usize = 16;
    let (slots, team) = (tiling.stages * tiling.stage_bytes() / slot_bytes(tiling), tiling.seats().count());
    let warps = tiling.multiplying_threads() / WARP;
    let fits = |splits: &usize| warps.next_multiple_of(*splits) <= slots && splits * team <= LARGEST_CLUSTER;
    // Joining the sums of a larger tile takes longer than a smaller tile loses.
    let pays = tiling.is_wgmma() && tiling.accumulator_registers() <= 64;
    [8, 4, 2].into_iter().find(fits).filter(|_| pays).unwrap_or(1)
}
