//! Device memory: buffers own it, slices borrow a range of it, and matrices give that range a shape.

mod buffer;
mod matrix;
mod planar;
mod region;
mod shape;
mod slice;

pub(crate) use buffer::Allocation;
pub use buffer::Buffer;
pub(crate) use matrix::RawMatrix;
pub use matrix::{Matrix, MatrixMut};
pub use planar::PlanarMatrix;
pub(crate) use planar::Plane;
pub use region::Operand;
pub(crate) use region::{Owner, Region};
use shape::Shape;
pub use slice::{Slice, SliceMut};

use crate::Element;

/// The narrowest atomic, through which kernels write elements smaller than a byte.
const WORD_BYTES: usize = 4;

/// How many elements one `T::Storage` holds.
pub(crate) const fn per_storage<T: Element>() -> usize {
    8 * size_of::<T::Storage>() / T::TYPE.bits()
}

/// How many `T::Storage` hold `len` elements.
pub(crate) const fn storage_len<T: Element>(len: usize) -> usize {
    len.div_ceil(per_storage::<T>())
}

/// The bytes that `len` elements take, unless that is more than an address space holds.
fn checked_bytes<T: Element>(len: usize) -> Option<usize> {
    storage_len::<T>(len).checked_mul(size_of::<T::Storage>()).filter(|&bytes| bytes <= isize::MAX as usize / 8)
}
