//! The order in which an epilogue reads a thread's accumulators.

use crate::violation::attempt;
use crate::{ElementType, Layout, Violation};

/// Position `p` of step `s` is slot `positions(p) + steps(s)` of the accumulators.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FragmentPlan {
    /// What a step yields.
    pub element: ElementType,
    /// The slots of the first step.
    pub positions: Layout,
    /// What each step adds to them.
    pub steps: Layout,
}

impl FragmentPlan {
    /// The neighbouring columns that a thread holds in each row of an operator's tile.
    pub const ELEMENTS_PER_ACCESS: usize = 2;

    /// A step for each 8 rows of the warp's `[m, n]`, whose operator tiles lie in the accumulators column by column.
    pub const fn row_major(element: ElementType, warp: [usize; 2], operator: [usize; 2]) -> Result<Self, Violation> {
        let (pair, steps) = (Self::ELEMENTS_PER_ACCESS, warp[0] / 8);
        Ok(Self {
            element,
            positions: attempt!(Layout::new(&[(pair, 1), (warp[1] / operator[1], pair * steps)])),
            steps: attempt!(Layout::new(&[(steps, pair)])),
        })
    }
}
