//! Layouts into a tile's two coordinates.

use crate::violation::{attempt, each, require};
use crate::{Layout, Violation};

/// A function from an index to a place in a tile, usually `[contiguous, strided]`: a layout for each coordinate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Places {
    /// The two layouts, which have the same size.
    pub axes: [Layout; 2],
}

impl Places {
    /// The one place `[0, 0]`.
    pub const ORIGIN: Self = Self { axes: [Layout::UNIT; 2] };

    /// From `(size, step)` modes, leftmost fastest.
    pub const fn new(modes: &[(usize, [usize; 2])]) -> Result<Self, Violation> {
        let mut places = Self::ORIGIN;
        each!(index in 0, modes.len() => {
            let (size, [first, second]) = modes[index];
            let axes = [attempt!(Layout::new(&[(size, first)])), attempt!(Layout::new(&[(size, second)]))];
            let mode = Self { axes };
            places = attempt!(places.then(&mode));
        });
        Ok(places)
    }

    /// From a layout whose offsets are `first + shape[0] * second`.
    pub const fn from_indices(layout: &Layout, shape: [usize; 2]) -> Result<Self, Violation> {
        let tile = attempt!(Self::new(&[(shape[0], [1, 0]), (shape[1], [0, 1])]));
        tile.pick(layout)
    }

    /// These places, repeated at each of `slower`.
    pub const fn then(&self, slower: &Self) -> Result<Self, Violation> {
        let first = attempt!(Layout::nest(&[self.axes[0], slower.axes[0]]));
        let second = attempt!(Layout::nest(&[self.axes[1], slower.axes[1]]));
        Ok(Self { axes: [first.coalesce(), second.coalesce()] })
    }

    /// The places of the indices that `indices` lists.
    pub const fn pick(&self, indices: &Layout) -> Result<Self, Violation> {
        let first = attempt!(self.axes[0].composition(indices));
        let second = attempt!(self.axes[1].composition(indices));
        Ok(Self { axes: [first.coalesce(), second.coalesce()] })
    }

    /// With the two coordinates exchanged if `exchange`.
    pub const fn transposed_if(&self, exchange: bool) -> Self {
        if exchange { Self { axes: [self.axes[1], self.axes[0]] } } else { *self }
    }

    /// With the second coordinate always 0.
    pub const fn first_axis_only(&self) -> Self {
        Self { axes: [self.axes[0], crate::proven(Layout::new(&[(self.count(), 0)]))] }
    }

    /// How many places there are.
    pub const fn count(&self) -> usize {
        self.axes[0].size()
    }

    /// The place of `index`.
    pub const fn at(&self, index: usize) -> [usize; 2] {
        [self.axes[0].offset(index), self.axes[1].offset(index)]
    }

    /// Proves from the strides that a block of `block` elements at each place covers `shape` exactly once.
    pub const fn check_covers(
        &self,
        block: [usize; 2],
        shape: [usize; 2],
        field: &'static str,
    ) -> Result<(), Violation> {
        let touched = self.count().saturating_mul(block[0]).saturating_mul(block[1]);
        let elements = shape[0].saturating_mul(shape[1]);
        require!(
            touched == elements,
            field,
            "the accesses touch {} elements, but the tile of {} by {} has {}; change the shape or the threads so that \
             they divide evenly",
            touched,
            shape[0],
            shape[1],
            elements
        );
        // With as many touches as elements, it is enough that each axis counts through its side without a gap, and
        // that no digit of the index serves both.
        each!(axis in 0, 2 => {
            let name = if axis == 0 { "contiguous" } else { "strided" };
            let digits = attempt!(Layout::nest(&[attempt!(Layout::new(&[(block[axis], 1)])), self.axes[axis]]));
            let reached = digits.right_inverse().size();
            require!(
                reached == shape[axis] && digits.cosize() == reached,
                field,
                "along the {name} side of {}, the accesses span {} and count without a gap or a repeat only to {}; \
                 give each element to exactly one access",
                shape[axis], digits.cosize(), reached; name
            );
        });
        let diagonal = self.first_diagonal_index();
        require!(
            diagonal == 0,
            field,
            "index {} steps along both sides of the tile at once, so some elements are missed and others repeated",
            diagonal
        );
        Ok(())
    }

    /// An index that starts a mode of one axis and lies inside a stepping mode of the other, or 0.
    const fn first_diagonal_index(&self) -> usize {
        each!(axis in 0, 2 => {
            let mut index = 1;
            each!(mode in 0, self.axes[axis].flat_length() => {
                let (size, stride) = self.axes[axis].flat_mode(mode);
                if stride > 0 && self.axes[1 - axis].offset(index) > 0 {
                    return index;
                }
                index *= size;
            });
        });
        0
    }
}
