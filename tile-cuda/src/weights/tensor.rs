//! A tensor of a checkpoint, as it lies in the host's memory.

use std::fmt;

use crate::{Element, ElementType, Error, Result, bf16, f16};

/// The most rows or columns of weights. Padding makes K up to 32 times longer, which must still fit 32 bits.
pub(super) const MAX_EXTENT: usize = 1 << 26;

pub(super) const FLOATS: &[ElementType] = &[ElementType::F16, ElementType::Bf16, ElementType::F32];
pub(super) const WORDS: &[ElementType] = &[ElementType::I32, ElementType::U32];

/// Borrowed elements on the host and their shape, with the last dimension contiguous.
///
/// Whatever takes it checks it, and names it in an error.
#[derive(Clone)]
pub struct Tensor<'a> {
    element: ElementType,
    shape: Vec<usize>,
    bytes: &'a [u8],
}

/// A tensor of a known rank, whose bytes fill its shape.
#[derive(Clone, Copy)]
pub(super) struct Checked<'a, const RANK: usize> {
    pub(super) name: &'static str,
    pub(super) shape: [usize; RANK],
    pub(super) bytes: &'a [u8],
    element: ElementType,
}

impl<'a> Tensor<'a> {
    /// The tensor that holds `elements`.
    pub fn new<T: Element<Storage = T> + bytemuck::Pod>(elements: &'a [T], shape: &[usize]) -> Self {
        Self::from_bytes(T::TYPE, bytemuck::cast_slice(elements), shape)
    }

    /// The same from little-endian bytes of any alignment, such as those of a safetensors file.
    pub fn from_bytes(element: ElementType, bytes: &'a [u8], shape: &[usize]) -> Self {
        Self { element, shape: shape.to_vec(), bytes }
    }

    pub(super) fn check<const RANK: usize>(
        &self,
        name: &'static str,
        elements: &[ElementType],
    ) -> Result<Checked<'a, RANK>> {
        let Self { element, ref shape, bytes } = *self;
        if !elements.contains(&element) {
            let allowed: Vec<_> = elements.iter().map(|allowed| allowed.name()).collect();
            return Err(Error::argument(format!("`{name}` holds {element}, but must hold {}", allowed.join(" or "))));
        }
        let Ok(shape) = <[usize; RANK]>::try_from(&shape[..]) else {
            return Err(Error::argument(format!("`{name}` has the shape {shape:?}, but must have rank {RANK}")));
        };
        let needed = shape.iter().fold(element.bits() as u128 / 8, |bytes, &size| bytes.saturating_mul(size as u128));
        if needed != bytes.len() as u128 {
            let (claim, len) = (format!("the shape {shape:?} of {element}"), bytes.len());
            return Err(Error::argument(format!("`{name}` has {len} bytes, but {claim} takes {needed}")));
        }
        Ok(Checked { name, shape, bytes, element })
    }
}

impl<const RANK: usize> Checked<'_, RANK> {
    /// Fails unless it has the shape that `cause` implies.
    pub(super) fn expect_shape(&self, expected: [usize; RANK], cause: impl fmt::Display) -> Result<()> {
        let Self { name, shape, .. } = *self;
        if shape == expected {
            return Ok(());
        }
        Err(Error::argument(format!("`{name}` has the shape {shape:?}, but must have {expected:?} for {cause}")))
    }

    /// Fails if the `[K, N]` that it stands for is too large.
    pub(super) fn limited(&self, extent: [usize; 2]) -> Result<[usize; 2]> {
        let Self { name, shape, .. } = *self;
        if extent.iter().all(|&size| size <= MAX_EXTENT) {
            return Ok(extent);
        }
        Err(Error::argument(format!("`{name}` has the shape {shape:?}, which makes K or N more than 2^26")))
    }

    /// Element `index` of a tensor of [`FLOATS`].
    #[inline]
    pub(super) fn float(&self, index: usize) -> f32 {
        match self.element {
            ElementType::F16 => f16::from_le_bytes(self.piece(index)).to_f32(),
            ElementType::Bf16 => bf16::from_le_bytes(self.piece(index)).to_f32(),
            _ => f32::from_le_bytes(self.piece(index)),
        }
    }

    /// Element `index` of a tensor of [`WORDS`].
    #[inline]
    pub(super) fn word(&self, index: usize) -> u32 {
        u32::from_le_bytes(self.piece(index))
    }

    /// Element `index` of a tensor of `i64` or of [`WORDS`].
    pub(super) fn integer(&self, index: usize) -> i64 {
        match self.element {
            ElementType::I64 => i64::from_le_bytes(self.piece(index)),
            ElementType::I32 => i32::from_le_bytes(self.piece(index)).into(),
            _ => self.word(index).into(),
        }
    }

    #[inline]
    fn piece<const BYTES: usize>(&self, index: usize) -> [u8; BYTES] {
        self.bytes.as_chunks().0[index]
    }
}

impl fmt::Debug for Tensor<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Tensor({:?} of {})", self.shape, self.element)
    }
}
