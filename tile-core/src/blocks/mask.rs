//! The mask of a tile iterator.

use core::fmt;
use core::marker::PhantomData;

use crate::plan::TileIteratorPlan;

const WORD_BITS: usize = u64::BITS as usize;

pub trait Masked {
    const COUNT: usize;
}

/// A bit for each of a thread's accesses along a line, in the [`TileIterator`](crate::TileIterator) `I`.
///
/// An access happens if its bit is set and it lies inside the extent. No mask lifts the extent.
pub struct Mask<I> {
    disabled: [u64; TileIteratorPlan::MAX_MASK_COUNT / WORD_BITS],
    iterator: PhantomData<fn() -> I>,
}

impl<I: Masked> Mask<I> {
    /// How many bits it has.
    pub const COUNT: usize = I::COUNT;

    /// With every bit set.
    pub const fn new() -> Self {
        let _ = Self::COUNT;
        Self { disabled: [0; TileIteratorPlan::MAX_MASK_COUNT / WORD_BITS], iterator: PhantomData }
    }

    /// Clears every bit.
    pub fn clear(&mut self) {
        self.disabled.fill(u64::MAX);
    }

    /// Sets every bit.
    pub fn enable(&mut self) {
        self.disabled.fill(0);
    }

    /// Bit `index`. Panics past the end.
    #[track_caller]
    pub fn get(&self, index: usize) -> bool {
        let (word, bit) = Self::locate(index);
        self.disabled[word] & bit == 0
    }

    /// Sets or clears bit `index`. Panics past the end.
    #[track_caller]
    pub fn set(&mut self, index: usize, enabled: bool) {
        let (word, bit) = Self::locate(index);
        self.disabled[word] = if enabled { self.disabled[word] & !bit } else { self.disabled[word] | bit };
    }

    /// Each bit.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = bool> {
        (0..Self::COUNT).map(|index| self.get(index))
    }

    #[track_caller]
    fn locate(index: usize) -> (usize, u64) {
        assert!(index < Self::COUNT, "bit {index} is past the end of a mask of {}", Self::COUNT);
        (index / WORD_BITS, 1 << (index % WORD_BITS))
    }
}

impl<I: Masked> Default for Mask<I> {
    fn default() -> Self {
        Self::new()
    }
}

impl<I> Clone for Mask<I> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<I> Copy for Mask<I> {}

impl<I: Masked> PartialEq for Mask<I> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl<I: Masked> Eq for Mask<I> {}

impl<I: Masked> fmt::Debug for Mask<I> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.iter()).finish()
    }
}
