//! The slots of shared memory in which warps leave their partial sums of a split K.

use tile_core::__private::{RegisterLayout, SharedTilePlan, ThreadMapPlan, WARP};
use tile_core::{Layout, Violation};

use super::Configuration;

pub(crate) struct SplitKPlan {
    /// One warp's slot, and the map by which its lanes write and read their accumulators, in order.
    pub(crate) slot: SharedTilePlan,
    pub(crate) map: ThreadMapPlan,
    /// The columns that each of a lane's accesses holds, if the tile narrows and they hold its columns in order.
    pub(crate) columns_in_run: Option<usize>,
    /// How many warps of a block hold the same elements, and each warp's slot. Those of such warps are neighbours.
    pub(crate) warps_along_k: usize,
    pub(crate) warp_slots: Layout,
    /// Where a cluster's multicast groups split K: the group that adds up each warp's partial sums, and the slot there
    /// of the first group's. Those of the other groups follow it.
    pub(crate) owners: SplitLayout,
    pub(crate) first_slots: SplitLayout,
}

/// The layout of warps `(splits, _):(within, across * splits)`, where a launch chooses `splits`, a power of two.
#[derive(Clone, Copy)]
pub(crate) struct SplitLayout {
    pub(crate) within: usize,
    pub(crate) across: usize,
}

impl SplitLayout {
    pub(crate) fn with(self, splits: usize, warps: usize) -> Result<Layout, Violation> {
        Layout::new(&[(splits, self.within), (warps.div_ceil(splits), self.across * splits)])
    }
}

impl SplitKPlan {
    pub(super) fn new(config: &Configuration, accumulators: &RegisterLayout) -> Result<Self, Violation> {
        let part = config.mma.operator.format().sum();
        let (values, run) = (
            config.sum().bits() / part.bits() * accumulators.values.count(),
            ThreadMapPlan::MAX_ACCESS_BITS / part.bits(),
        );
        let (shape, warps_along_k) = ([WARP * run, values / run], accumulators.replicas()?.cosize());
        // A second plane, or a second row of instruction tiles, would start again at the first column.
        let columns = config.mma.warp[1] / (values / run).max(1);
        let is_in_order = |value: usize| accumulators.values.at(value)[1] >= value / run * columns;
        let has_columns_in_order = values == accumulators.values.count() && (0..values).all(is_in_order);
        Ok(Self {
            slot: SharedTilePlan::pitched(part, shape, shape[0])?,
            map: ThreadMapPlan::panelled(shape, shape[0], WARP, run)?,
            columns_in_run: (config.narrows() && has_columns_in_order).then_some(columns),
            warps_along_k,
            warp_slots: Layout::new(&[(config.warps() / warps_along_k, warps_along_k), (warps_along_k, 1)])?,
            owners: SplitLayout { within: 1, across: 0 },
            first_slots: SplitLayout { within: 0, across: 1 },
        })
    }
}
