//! Runs of packed elements.

use core::cell::Cell;
use core::fmt;
use core::iter::FusedIterator;
use core::marker::PhantomData;
use core::ops::Range;

use super::{StorageWord, Subbyte, SubbyteRef, WritableWord, word};

/// A run of elements smaller than a byte, packed in words of type `W`.
///
/// ```
/// use tile_core::{PackedSlice, i4};
///
/// let values = PackedSlice::<i4>::new(&[0xE1, 0x07]);
/// assert!(values.iter().map(i32::from).eq([1, -2, 7, 0]));
/// ```
pub struct PackedSlice<'a, T, W = u8> {
    pub(super) words: &'a [W],
    /// The first element, counted from the start of `words`.
    pub(super) start: usize,
    length: usize,
    element: PhantomData<T>,
}

/// A [`PackedSlice`] that can be written. Neighbours share a word, so like a [`Cell`] it is `Copy` and stays on one
/// thread.
///
/// ```
/// use tile_core::{PackedSliceMut, u4};
///
/// let mut words = [0_u16];
/// for (element, value) in PackedSliceMut::<u4, u16>::from_mut(&mut words).references().zip(1..) {
///     element.set(u4::wrapping(value));
/// }
/// assert_eq!(words, [0x4321]);
/// ```
pub type PackedSliceMut<'a, T, W = u8> = PackedSlice<'a, T, Cell<W>>;

impl<'a, T: Subbyte, W: StorageWord> PackedSlice<'a, T, W> {
    /// Every element of `words`, up to the `isize::MAX` that a difference of references can span.
    pub fn new(words: &'a [W]) -> Self {
        let length = words.len().saturating_mul(word::elements_per_word::<T, W>()).min(isize::MAX as usize);
        Self { words, start: 0, length, element: PhantomData }
    }

    /// The number of elements.
    pub fn len(self) -> usize {
        self.length
    }

    /// Whether there are none.
    pub fn is_empty(self) -> bool {
        self.length == 0
    }

    /// The elements in `range`, which may start and end inside a word, or `None` if it is out of bounds.
    pub fn slice(self, range: Range<usize>) -> Option<Self> {
        let inside = range.start <= range.end && range.end <= self.length;
        inside.then(|| Self { start: self.start + range.start, length: range.len(), ..self })
    }

    /// Element `index`, or `None` past the end.
    pub fn get(self, index: usize) -> Option<T> {
        self.reference(index).map(SubbyteRef::get)
    }

    /// A reference to element `index`, or `None` past the end. It can move within this slice.
    pub fn reference(self, index: usize) -> Option<SubbyteRef<'a, T, W>> {
        (index < self.length).then_some(SubbyteRef { slice: self, index })
    }

    /// A reference to each element.
    pub fn references(self) -> impl DoubleEndedIterator<Item = SubbyteRef<'a, T, W>> + ExactSizeIterator {
        (0..self.length).map(move |index| SubbyteRef { slice: self, index })
    }

    /// The value of each element.
    pub fn iter(self) -> PackedIter<'a, T, W> {
        PackedIter { slice: self, indices: 0..self.length }
    }
}

impl<'a, T: Subbyte, W> PackedSliceMut<'a, T, W>
where
    Cell<W>: WritableWord,
{
    /// Every element of `words`, for reading and writing.
    pub fn from_mut(words: &'a mut [W]) -> Self {
        Self::new(Cell::from_mut(words).as_slice_of_cells())
    }

    /// Sets every element, and leaves alone the others that share their words.
    pub fn fill(self, value: T) {
        self.references().for_each(|element| element.set(value));
    }
}

impl<T, W> Clone for PackedSlice<'_, T, W> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, W> Copy for PackedSlice<'_, T, W> {}

impl<T: Subbyte, W: StorageWord> fmt::Debug for PackedSlice<'_, T, W> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(*self).finish()
    }
}

impl<'a, T: Subbyte, W: StorageWord> IntoIterator for PackedSlice<'a, T, W> {
    type Item = T;
    type IntoIter = PackedIter<'a, T, W>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

/// The values of a [`PackedSlice`].
#[derive(Clone, Debug)]
pub struct PackedIter<'a, T: Subbyte, W: StorageWord = u8> {
    slice: PackedSlice<'a, T, W>,
    indices: Range<usize>,
}

impl<T: Subbyte, W: StorageWord> Iterator for PackedIter<'_, T, W> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        self.slice.get(self.indices.next()?)
    }

    fn nth(&mut self, skipped: usize) -> Option<T> {
        self.slice.get(self.indices.nth(skipped)?)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.indices.size_hint()
    }
}

impl<T: Subbyte, W: StorageWord> DoubleEndedIterator for PackedIter<'_, T, W> {
    fn next_back(&mut self) -> Option<T> {
        self.slice.get(self.indices.next_back()?)
    }
}

impl<T: Subbyte, W: StorageWord> ExactSizeIterator for PackedIter<'_, T, W> {}

impl<T: Subbyte, W: StorageWord> FusedIterator for PackedIter<'_, T, W> {}
