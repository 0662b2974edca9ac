//! Elements smaller than a byte, and references into the memory that packs them.

mod integer;
mod word;

pub use integer::{Subbyte, i2, i4, u1, u2, u4};
pub use word::StorageWord;
