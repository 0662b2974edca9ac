//! The tile scheduler: which block takes which tiles of an output, and which k-blocks of each.

use super::Coordinates;
use crate::Violation;
use crate::violation::{proven, require};

/// Tiles go down a band of rows and then across it. The blocks of a *multicast group* take neighbouring tiles, and a
/// cluster is one such group, or several that split K. The hardware runs a cluster's blocks together, so none waits
/// for one that is not resident.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TileSchedulerPlan {
    /// A block's tile, as `[rows, columns]`.
    pub tile: [usize; 2],
    /// The blocks of a multicast group, along the rows and the columns.
    pub cluster: [usize; 2],
    /// Whether a block stays resident and takes tile after tile. Only then can there be clusters.
    pub is_persistent: bool,
    /// The most groups among which a launch may split K.
    pub most_splits: usize,
    /// Whether a launch may also cut K into slices, each for a layer of its grid.
    pub slices_k: bool,
    /// If a launch may make its tiles narrower, the columns that their width is a multiple of.
    pub width_step: Option<usize>,
}

/// The scheduler of a product whose rows are in groups that only the device knows. Each group has tiles of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GroupedSchedulerPlan {
    /// How the tiles of one group are shared out. It does not split K.
    pub dense: TileSchedulerPlan,
    /// Whether the grouped rows are the columns of the kernel's tiles.
    pub is_transposed: bool,
}

/// What a launch tells the scheduler. A tile here is a whole multicast group's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TileGrid {
    /// The tiles of all batches.
    pub count: u32,
    /// The rows of tiles in a batch.
    pub rows: u32,
    /// The columns of tiles.
    pub columns: u32,
    /// The rows of a band.
    pub band: u32,
    /// The k-blocks of a tile.
    pub k_blocks: u32,
    /// The most k-blocks that one block takes.
    pub k_blocks_per_split: u32,
    /// For a kernel that narrows its tiles: the columns of a block's, and those of its output.
    pub width: u32,
    #[allow(missing_docs)]
    pub output_columns: u32,
}

impl TileGrid {
    /// The length of [`TileGrid::words`].
    pub const WORDS: usize = 16;

    /// Its fields, as the device has them, and then the reciprocals of what the scheduler divides by: the tiles of a
    /// batch and of a band, and the rows of a band and of the last one.
    pub fn words(self) -> [u32; Self::WORDS] {
        let Self { count, rows, columns, band, k_blocks, k_blocks_per_split, width, output_columns } = self;
        let fields = [count, rows, columns, band, k_blocks, k_blocks_per_split, width, output_columns];
        let divisors = [rows.saturating_mul(columns), band.saturating_mul(columns), band, rows % band.max(1)];
        let reciprocals = divisors.map(reciprocal);
        core::array::from_fn(|at| *fields.get(at).unwrap_or_else(|| &reciprocals.as_flattened()[at - fields.len()]))
    }
}

/// The multiplier, and then the right shift, that divide any number below 2^31. A divisor of 0 counts as 1.
fn reciprocal(divisor: u32) -> [u32; 2] {
    let divisor = u64::from(divisor.max(1));
    let shift = 31 + divisor.next_power_of_two().ilog2();
    [(1u64 << shift).div_ceil(divisor) as u32, shift]
}

impl GroupedSchedulerPlan {
    /// The grouped rows in the tile of a multicast group.
    pub const fn height(&self) -> usize {
        self.dense.tile[self.is_transposed as usize] * self.dense.cluster[self.is_transposed as usize]
    }

    /// As [`TileSchedulerPlan::launch`], with blocks for the most tiles that so many groups can cut the rows into. The
    /// sizes, and the grid, are those of the product before any transpose.
    pub fn launch(
        &self,
        [groups, rows, columns]: [usize; 3],
        k_blocks: usize,
        resident: usize,
    ) -> Option<(TileGrid, [u32; 3])> {
        let oriented = |[first, second]: [usize; 2]| if self.is_transposed { [second, first] } else { [first, second] };
        let plan =
            TileSchedulerPlan { tile: oriented(self.dense.tile), cluster: oriented(self.dense.cluster), ..self.dense };
        let padded = rows.checked_add(groups.min(rows).checked_mul(self.height() - 1)?)?;
        plan.launch([groups.min(1), padded - padded % self.height(), columns], [k_blocks, 1], resident)
    }
}

impl TileSchedulerPlan {
    /// The most blocks in a multicast group: the largest cluster that every GPU with clusters runs.
    pub const MAX_GROUP: usize = 8;
    /// The most tiles, or k-blocks, that a launch can have.
    pub const MAX_COUNT: usize = i32::MAX as usize;
    /// The most tiles under a split of K, where each is a row of the launch's grid.
    const MAX_GRID_ROWS: usize = u16::MAX as usize;

    /// The `[row, column]` in its multicast group of the block of each rank.
    pub const fn cta_coordinates(&self) -> Coordinates {
        proven(Coordinates::new(&[(self.cluster[0], [1, 0]), (self.cluster[1], [0, 1])]))
    }

    /// The blocks of a cluster that splits K that many ways.
    pub const fn cluster_blocks(&self, splits: usize) -> usize {
        self.cluster[0] * self.cluster[1] * splits
    }

    /// Proves that a multicast group has a size that a cluster can have.
    pub const fn check_cluster([m, n]: [usize; 2]) -> Result<(), Violation> {
        let (blocks, most) = (m.saturating_mul(n), Self::MAX_GROUP);
        let message = "a cluster of {} by {} has {} blocks; use at most {}";
        require!(blocks > 0 && blocks <= most, "cluster_shape", message, m, n, blocks, most);
        Ok(())
    }

    /// Proves that the device's scheduler has this form.
    pub const fn check(&self) -> Result<(), Violation> {
        require!(self.tile[0] > 0 && self.tile[1] > 0, "threadblock_shape", "a tile has a side of 0");
        require!(self.most_splits.is_power_of_two(), "cluster_shape", "K cannot be split {} ways", self.most_splits);
        let is_lone = self.cluster_blocks(self.most_splits) == 1;
        require!(self.is_persistent || is_lone, "cluster_shape", "only a persistent kernel has clusters");
        let step = if let Some(step) = self.width_step { step } else { 1 };
        require!(self.tile[1].is_multiple_of(step), "threadblock_shape", "a tile cannot narrow in steps of {}", step);
        Self::check_cluster(self.cluster)
    }

    /// The scheduler's parameter and the launch's grid of blocks, for batches of an output of `[rows, columns]`, on a
    /// device that runs `resident` clusters at once. `None` if there are too many tiles or k-blocks, or if a split of K
    /// would leave a block with none. An empty output gives an empty grid.
    pub fn launch(
        &self,
        [batches, rows, columns]: [usize; 3],
        [k_blocks, splits]: [usize; 2],
        resident: usize,
    ) -> Option<(TileGrid, [u32; 3])> {
        let [height, width] = [0, 1].map(|axis| self.tile[axis] * self.cluster[axis]);
        let output_columns = u32::try_from(columns).unwrap_or(u32::MAX);
        let [rows, columns] = [rows.div_ceil(height), columns.div_ceil(width)];
        let (count, per_split) = (batches.checked_mul(rows.checked_mul(columns)?)?, k_blocks.div_ceil(splits));
        let can_split =
            splits <= self.most_splits && per_split * (splits - 1) < k_blocks && count <= Self::MAX_GRID_ROWS;
        if count.max(k_blocks) > Self::MAX_COUNT || splits > 1 && !can_split {
            return None;
        }
        // The tiles in flight read the least when together they make a square.
        let band = (resident * width / height).isqrt().clamp(1, rows.max(1));
        let blocks = match (self.is_persistent, splits) {
            (false, _) => [count, 1, 1],
            (true, 1) => [self.cluster_blocks(1), count.min(resident), 1],
            // A cluster that splits K takes one tile, since it reduces in the memory of its stages.
            (true, _) => [self.cluster_blocks(splits), count, 1],
        };
        let [count, rows, columns, band, k_blocks, k_blocks_per_split, width] =
            [count, rows, columns, band, k_blocks, per_split, self.tile[1]].map(|number| number as u32);
        let grid = TileGrid { count, rows, columns, band, k_blocks, k_blocks_per_split, width, output_columns };
        Some((grid, blocks.map(|number| number as u32)))
    }
}

#[test]
fn a_reciprocal_divides_exactly() {
    let most = TileSchedulerPlan::MAX_COUNT as u32;
    let near_powers = (2..32).flat_map(|power| [(1 << power) - 1, 1 << power, (1 << power) + 1]);
    for divisor in (1..2000).chain(near_powers).chain([u32::MAX]) {
        let ([multiplier, shift], last) = (reciprocal(divisor), most - most % divisor);
        for number in [0, divisor - 1, divisor, last.saturating_sub(1), last, most].map(|number| number.min(most)) {
            let quotient = (u64::from(number) * u64::from(multiplier)) >> shift;
            assert_eq!(quotient, u64::from(number / divisor), "{number} by {divisor}");
        }
    }
}
