//! Plans the copy that aligns activations, or puts their columns in the order of packed weights.

use tile_core::__private::{Major, Order, ThreadMapPlan};
use tile_core::Violation;

const THREADS: usize = 512;

/// Neighbouring threads take neighbouring elements of the copy, and the cache joins their reads.
pub(crate) struct GatherPlan {
    /// That of the activations, and of their copy.
    pub(crate) order: Order,
    pub(crate) map: ThreadMapPlan,
}

impl GatherPlan {
    pub(crate) fn new(order: Order) -> Result<Self, Violation> {
        // A row's sources lie all along it, so a block that takes the whole row reads each sector from L2 only once.
        let shape = if order.major == Major::Row { [4096, 1] } else { [64, 64] };
        Ok(Self { order, map: ThreadMapPlan::panelled(shape, shape[0].min(THREADS), THREADS, 1)? })
    }

    /// The `[rows, columns]` that a block copies.
    pub(crate) fn tile(&self) -> [usize; 2] {
        self.order.orient(self.map.shape)
    }

    pub(crate) fn threads(&self) -> usize {
        self.map.threads.count()
    }
}
