//! Slices of K, for an output with too few tiles to fill the GPU. One launch leaves each slice's partial sums in
//! scratch memory, and a second joins them in a fixed order.

use tile_core::__private::{PartialSumParameters, TileGrid, TileSchedulerPlan};

use super::configuration::Configuration;
use super::problem::Problem;
use super::spec::Loads;
use crate::ElementType;
use crate::kernels::entry::Grid;

/// More would leave L2. It also keeps their offsets within 32 bits.
const MAX_BYTES: usize = 64 << 20;
/// Slices may fill the GPU so many half times over.
const HALF_WAVES: [usize; 6] = [1, 2, 4, 6, 8, 12];

/// K in more than one slice, and the kernel that joins them.
#[derive(Clone, Copy)]
pub(super) struct Slices<'a> {
    pub(super) count: usize,
    pub(super) join: &'a Configuration,
}

impl<'a> Slices<'a> {
    /// Those that leave no wave partly idle, for a configuration that suits the problem at that width.
    pub(super) fn all_for(
        (configuration, width): (&Configuration, usize),
        join: &'a Configuration,
        problem: &Problem,
    ) -> impl Iterator<Item = Self> {
        let can_slice = configuration.candidate.slices_k && configuration.splits == 1;
        let tiles =
            can_slice.then(|| configuration.grid(problem, width)).flatten().map(|(tiles, _)| tiles).unwrap_or_default();
        let (k_blocks, mut last) = (tiles.k_blocks as usize, 1);
        let rooms =
            HALF_WAVES.map(|halves| (halves * configuration.side_by_side / 2).checked_div(tiles.count as usize));
        // With very few tiles, joining as many slices as fit would take longer than multiplying them.
        let fewer = [1, 2].map(|times| rooms[0].min(Some(times * k_blocks.isqrt())));
        fewer.into_iter().chain(rooms).flatten().filter_map(move |room| {
            let count = k_blocks.div_ceil(k_blocks.div_ceil(room.max(1)).max(1));
            (count > std::mem::replace(&mut last, count)).then_some(())?;
            Some(Self { count, join }).filter(|slices| slices.scratch_bytes(problem) <= MAX_BYTES)
        })
    }

    /// The type of a partial sum, and the tile of D that a block joins.
    fn joined(&self) -> (ElementType, [usize; 2]) {
        let Loads::PartialSums { sum, tile } = self.join.candidate.loads else { unreachable!("it is the join") };
        (sum, tile)
    }

    /// The elements in a row of a plane, which are stored in pairs, and those in a plane.
    fn strides(problem: &Problem) -> [usize; 2] {
        let [rows, columns] = problem.d.extent();
        [columns.next_multiple_of(2), rows * columns.next_multiple_of(2)]
    }

    pub(super) fn scratch_bytes(&self, problem: &Problem) -> usize {
        self.count * problem.d.batches as usize * Self::strides(problem)[1] * self.joined().0.bits() / 8
    }

    /// For scratch memory at `address`.
    pub(super) fn parameters(&self, problem: &Problem, address: u64) -> PartialSumParameters {
        let [pitch, plane_stride] = Self::strides(problem).map(|elements| elements as u32);
        let planes = if self.joined().0.complex_part().is_some() { 2 } else { 1 };
        let slice_stride = problem.d.batches as u32 * planes * plane_stride;
        PartialSumParameters { data: address, slices: self.count as u32, pitch, plane_stride, slice_stride }
    }

    /// The first launch's grid, from that with K whole. Each cluster takes one tile of one slice.
    pub(super) fn cut(&self, (tiles, grid): (TileGrid, Grid), is_persistent: bool) -> (TileGrid, Grid) {
        let k_blocks_per_split = tiles.k_blocks.div_ceil(self.count as u32);
        let blocks = [grid.blocks[0], if is_persistent { tiles.count as usize } else { 1 }, self.count];
        (TileGrid { k_blocks_per_split, ..tiles }, Grid { blocks, ..grid })
    }

    /// The second's.
    pub(super) fn join_grid(&self, problem: &Problem) -> (TileGrid, Grid) {
        let ([rows, columns], tile) = (problem.d.extent(), self.joined().1);
        let (cluster, is_persistent) = ([1, 1], false);
        let scheduler =
            TileSchedulerPlan { tile, cluster, is_persistent, most_splits: 1, slices_k: false, width_step: None };
        let launch = scheduler.launch([problem.d.batches as usize, rows, columns], [1, 1], self.join.resident);
        let (tiles, blocks) = launch.expect("a sliced output is small");
        (tiles, Grid { blocks: blocks.map(|count| count as usize), cluster: 1 })
    }
}
