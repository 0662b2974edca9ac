//! References to single packed elements.

use core::cell::Cell;
use core::ops::{Add, AddAssign, Sub, SubAssign};
use core::{fmt, ptr};

use super::{PackedSlice, StorageWord, Subbyte, WritableWord, i2, i4, u1, u2, u4, word};

/// A reference to one element of a [`PackedSlice`].
///
/// `+` and `-` move it by a signed number of elements. Like indexing, they panic outside the slice;
/// [`checked_offset`](Self::checked_offset) does not.
///
/// ```
/// use tile_core::{PackedSlice, i4};
///
/// let fifth = PackedSlice::<i4>::new(&[0x21, 0x43, 0x65]).reference(4).unwrap();
/// let second = fifth - 3;
/// assert_eq!((second.storage_offset(), second.element_offset()), (0, 1));
/// assert_eq!(f32::from(second), 2.0);
/// assert_eq!(second.offset_from(fifth), Some(-3));
/// ```
pub struct SubbyteRef<'a, T, W = u8> {
    pub(super) slice: PackedSlice<'a, T, W>,
    pub(super) index: usize,
}

/// A [`SubbyteRef`] that can be written, from a [`PackedSliceMut`](super::PackedSliceMut).
pub type SubbyteMut<'a, T, W = u8> = SubbyteRef<'a, T, Cell<W>>;

impl<T: Subbyte, W: StorageWord> SubbyteRef<'_, T, W> {
    /// The element's value.
    pub fn get(self) -> T {
        word::read(self.slice.words, self.position())
    }

    /// Sets the element to a value, or to that of another reference.
    pub fn set(self, value: impl Into<T>)
    where
        W: WritableWord,
    {
        word::write(self.slice.words, self.position(), value.into());
    }

    /// Which word of the storage holds the element.
    pub fn storage_offset(self) -> usize {
        word::locate::<T, W>(self.position()).0
    }

    /// How many elements lie below this one in its word.
    pub fn element_offset(self) -> usize {
        word::locate::<T, W>(self.position()).1
    }

    /// The reference `offset` elements on, or `None` if that is outside the slice.
    pub fn checked_offset(self, offset: isize) -> Option<Self> {
        self.slice.reference(self.index.checked_add_signed(offset)?)
    }

    /// The elements from `origin` to this one, or `None` if they were not made from the same storage.
    pub fn offset_from(self, origin: Self) -> Option<isize> {
        ptr::eq(self.slice.words, origin.slice.words).then(|| self.position() as isize - origin.position() as isize)
    }

    fn position(self) -> usize {
        self.slice.start + self.index
    }
}

macro_rules! moves {
    ($($Move:ident $move:ident $Assign:ident $assign:ident $sign:tt,)*) => {$(
        impl<T: Subbyte, W: StorageWord> $Move<isize> for SubbyteRef<'_, T, W> {
            type Output = Self;

            #[track_caller]
            fn $move(self, offset: isize) -> Self {
                let target = self.index as i128 $sign offset as i128;
                match usize::try_from(target).ok().and_then(|index| self.slice.reference(index)) {
                    Some(moved) => moved,
                    None => panic!("a reference moved to element {target} of a slice of {}", self.slice.len()),
                }
            }
        }

        impl<T: Subbyte, W: StorageWord> $Assign<isize> for SubbyteRef<'_, T, W> {
            #[track_caller]
            fn $assign(&mut self, offset: isize) {
                *self = $Move::$move(*self, offset);
            }
        }
    )*};
}

moves! {
    Add add AddAssign add_assign +,
    Sub sub SubAssign sub_assign -,
}

macro_rules! conversions {
    ($($target:ty),*) => {$(
        impl<T: Subbyte + Into<$target>, W: StorageWord> From<SubbyteRef<'_, T, W>> for $target {
            fn from(reference: SubbyteRef<'_, T, W>) -> Self {
                reference.get().into()
            }
        }
    )*};
}

conversions!(i4, u4, i2, u2, u1, i32, u32, i64, u64, f32, f64);

impl<T, W> Clone for SubbyteRef<'_, T, W> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, W> Copy for SubbyteRef<'_, T, W> {}

impl<T: Subbyte, W: StorageWord> fmt::Debug for SubbyteRef<'_, T, W> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get().fmt(formatter)
    }
}
