//! How the TMA is told of a tensor in global memory.

use bytemuck::{Pod, Zeroable};

/// A tensor of three dimensions, the contiguous one first, and the box in which it is copied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TensorMapSpec {
    /// Where its first element is.
    pub address: u64,
    /// 8, 16, 32 or 64.
    pub element_bits: usize,
    /// Whether its elements are f32 that a load rounds to the nearest TF32, ties to even.
    pub rounds_to_tf32: bool,
    /// Its size, in elements.
    pub extent: [u64; 3],
    /// The strides of the second and third dimensions.
    pub stride_bytes: [u64; 2],
    /// The size of a box, in elements.
    pub box_extent: [u32; 3],
    /// 0, 32, 64 or 128.
    pub swizzle_bytes: u32,
}

/// A [`TensorMapSpec`] in a device's own encoding: the twin of `tile::detail::TensorMap`.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(128))]
pub(crate) struct TensorMap(pub(crate) [u64; 16]);

// SAFETY: it is 128 bytes of integers, with no padding.
unsafe impl Zeroable for TensorMap {}
// SAFETY: as above.
unsafe impl Pod for TensorMap {}
