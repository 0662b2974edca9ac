//! A thread map laid over a matrix in memory.

use super::MapPlan;
use crate::order::{Major, Order};
use crate::violation::{attempt, require};
use crate::{ElementType, Violation};

/// Which element of a matrix each element of a thread's fragment is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TileIteratorPlan {
    /// The map.
    pub map: MapPlan,
    /// What the matrix holds.
    pub element: ElementType,
    /// How it lies in memory.
    pub order: Order,
    /// Whether its rows are the pixels of an NCxHWx tensor, and its columns the channels.
    pub tensor: bool,
    /// The bits of the mask.
    pub mask_count: usize,
}

impl TileIteratorPlan {
    /// The fewest bits of a mask, as in CUTLASS.
    pub const MIN_MASK_COUNT: usize = 8;
    /// The most.
    pub const MAX_MASK_COUNT: usize = MapPlan::MAX_FACTOR;

    /// For a matrix, with the shortest mask.
    pub const fn new(map: MapPlan, element: ElementType, order: Order) -> Self {
        let iterations = map.map.contiguous_iterations().cosize();
        let mask_count = if iterations > Self::MIN_MASK_COUNT { iterations } else { Self::MIN_MASK_COUNT };
        Self { map, element, order, tensor: false, mask_count }
    }

    /// Proves that the map suits the element and the order, and that the mask has a bit for each access along a line.
    pub const fn check(&self) -> Result<(), Violation> {
        attempt!(self.map.map.check_whole_bytes(self.element));
        attempt!(self.check_order());
        self.check_mask()
    }

    /// Proves that the map suits the order.
    pub const fn check_order(&self) -> Result<(), Violation> {
        let (line, interleave) = (self.map.map.shape[0], self.order.interleave);
        if let Some(expected) = self.map.interleave {
            require!(
                expected == interleave,
                "layout",
                "the thread map is for an interleave of {}, but the layout has {}; give both the same",
                expected,
                interleave
            );
        }
        if let Some(major) = self.map.major {
            require!(
                major as u8 == self.order.major as u8,
                "layout",
                "the thread map is for a {name} layout, but this one runs the other way; use a {name} one";
                if matches!(major, Major::Row) { "row-major" } else { "column-major" }
            );
        }
        require!(
            line.is_multiple_of(interleave),
            "layout",
            "the thread map's lines of {} elements split a group of {}; give it lines of {}",
            line,
            interleave,
            line.next_multiple_of(interleave)
        );
        Ok(())
    }

    /// Proves that the mask is long enough.
    pub const fn check_mask(&self) -> Result<(), Violation> {
        let (count, least) = (self.mask_count, Self::new(self.map, self.element, self.order).mask_count);
        require!(
            count >= least,
            "mask_count",
            "a mask of {} bits is too short: it needs one for each of the {} accesses along a line, and at least {}; \
             use {}",
            count,
            self.map.map.contiguous_iterations().cosize(),
            Self::MIN_MASK_COUNT,
            least
        );
        let most = Self::MAX_MASK_COUNT;
        require!(count <= most, "mask_count", "a mask has at most {} bits, not {}; use {}", most, count, least);
        Ok(())
    }

    /// The tile's `[rows, columns]`.
    pub const fn shape(&self) -> [usize; 2] {
        let ([line, lines], interleave) = (self.map.map.shape, self.order.interleave);
        self.order.orient([line / interleave, lines * interleave])
    }

    /// The `[row, column]` of element `index` of a thread's fragment, for the tile at `origin`, if it is in `extent`.
    pub fn locate(&self, thread: usize, index: usize, origin: [i128; 2], extent: [usize; 2]) -> Option<[usize; 2]> {
        let in_tile = self.order.coordinate(self.map.map.element_place(thread, index));
        let inside =
            |axis: usize| usize::try_from(origin[axis] + in_tile[axis] as i128).ok().filter(|&at| at < extent[axis]);
        Some([inside(0)?, inside(1)?])
    }
}
