//! Elements smaller than a byte, and references into the memory that packs them.

mod integer;
mod reference;
mod slice;
mod word;

pub use integer::{Subbyte, i2, i4, u1, u2, u4};
pub use reference::{SubbyteMut, SubbyteRef};
pub use slice::{PackedIter, PackedSlice, PackedSliceMut};
pub use word::{StorageWord, WritableWord};
