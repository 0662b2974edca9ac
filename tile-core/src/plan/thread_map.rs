//! Which thread touches which element of a tile.

use super::Places;
use crate::violation::{attempt, require};
use crate::{ElementType, Violation};

/// Access `a` of thread `t` is the run of `elements_per_access` elements that starts at `threads(t) + accesses(a)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ThreadMapPlan {
    /// The tile, as `[contiguous, strided]`.
    pub shape: [usize; 2],
    /// Where each thread starts.
    pub threads: Places,
    /// What each access adds to the start.
    pub accesses: Places,
    /// The length of a run.
    pub elements_per_access: usize,
}

impl ThreadMapPlan {
    /// The widest access to memory.
    pub const MAX_ACCESS_BITS: usize = 128;

    /// Threads fill `panel` elements of a line and then the lines below, and repeat down the tile and then across it.
    /// Of the `threads` offered, it uses as many as divide the tile.
    pub const fn panelled(
        shape: [usize; 2],
        panel: usize,
        threads: usize,
        elements_per_access: usize,
    ) -> Result<Self, Violation> {
        let across = panel / elements_per_access;
        require!(across > 0 && across <= threads, "threads", "{} threads cannot span {} elements", threads, panel);
        let mut down = threads / across;
        while !shape[1].is_multiple_of(down) {
            down -= 1;
        }
        Ok(Self {
            shape,
            threads: attempt!(Places::new(&[(across, [elements_per_access, 0]), (down, [0, 1])])),
            accesses: attempt!(Places::new(&[(shape[1] / down, [0, down]), (shape[0] / panel, [panel, 0])])),
            elements_per_access,
        })
    }

    /// Where an access starts.
    pub const fn place(&self, thread: usize, access: usize) -> [usize; 2] {
        let (start, delta) = (self.threads.at(thread), self.accesses.at(access));
        [start[0] + delta[0], start[1] + delta[1]]
    }

    /// Proves that the threads touch each element of the tile exactly once, and nothing else.
    pub const fn check(&self) -> Result<(), Violation> {
        attempt!(self.threads.then(&self.accesses)).check_covers([self.elements_per_access, 1], self.shape, "shape")
    }

    /// Proves that an access to `element`s is made of whole bytes.
    pub const fn check_whole_bytes(&self, element: ElementType) -> Result<(), Violation> {
        let (count, bits) = (self.elements_per_access, element.bits());
        require!(
            count.saturating_mul(bits).is_multiple_of(8),
            "element",
            "an access of {} {name} elements is {} bits, which splits a byte; use a multiple of {} elements_per_access",
            count, count * bits, 8 / bits; element.name()
        );
        Ok(())
    }

    /// The elements that one instruction moves: an access goes in equal pieces, each a power of two of bits.
    pub const fn piece(&self, element: ElementType) -> usize {
        let (largest, widest) =
            (1 << self.elements_per_access.trailing_zeros(), Self::MAX_ACCESS_BITS / element.bits());
        if largest < widest { largest } else { widest }
    }
}
