//! Tensor-core kernels from tile layouts that are checked at compile time.

pub use tile_core::*;
