//! Arrays of elements, packed and aligned as a thread's accesses are.

use core::fmt;
use core::ops::{Add, Div, Mul};

use generic_array::{ArrayLength, GenericArray};
use half::{bf16, f16};
use num_complex::Complex;
use typenum::{
    Const, Gcd, Gcf, NonZero, Prod, Quot, Sum, ToUInt, U, U1, U2, U4, U7, U8, U16, U32, U64, U128, Unsigned,
};

use crate::{Align, Alignment, Element, e4m3, e5m2, i2, i4, u1, u2, u4};

/// `N` elements, with the bytes, size and alignment of `tile::Vector<T, N>` in CUDA.
///
/// Elements smaller than a byte are packed. The alignment is the largest power of two, up to 16, that divides the size.
///
/// ```
/// use tile_core::{Vector, i4};
///
/// let vector = Vector::from([1, -2, 7].map(i4::wrapping));
/// assert_eq!(vector.storage(), [0xE1, 0x07]);
/// assert!(vector.iter().map(i32::from).eq([1, -2, 7]));
/// ```
#[repr(C)]
pub struct Vector<T: VectorElement<N>, const N: usize> {
    alignment: [T::Marker; 0],
    bytes: GenericArray<u8, T::Bytes>,
}

/// An element of which a [`Vector`] can hold `N`: from 1 to 1024, or a larger power of two.
#[diagnostic::on_unimplemented(
    message = "there is no vector of {N} `{Self}`; use an element type, and 1 to 1024 of it"
)]
pub trait VectorElement<const N: usize>: Element {
    #[doc(hidden)]
    type Bytes: ArrayLength<ArrayType<u8>: Copy>;
    #[doc(hidden)]
    type Marker: Copy + Send + Sync;
}

/// The bytes of `N` elements of `Bits` bits.
type Bytes<const N: usize, Bits> = Quot<Sum<Prod<U<N>, Bits>, U7>, U8>;

/// The alignments that a vector can have, as typenum's numbers.
#[allow(unreachable_pub)]
pub trait VectorAlignment {
    type Marker: Copy + Send + Sync;
}

macro_rules! vector_alignments {
    ($($bytes:ty),*) => {$(
        impl VectorAlignment for $bytes {
            type Marker = <Align<{ <$bytes>::USIZE }> as Alignment>::Marker;
        }
    )*};
}

vector_alignments!(U1, U2, U4, U8, U16);

macro_rules! vector_elements {
    ($($bits:ty: $($element:ty),*;)*) => {$($(
        #[diagnostic::do_not_recommend]
        impl<const N: usize> VectorElement<N> for $element
        where
            Const<N>: ToUInt<Output: NonZero + Mul<$bits, Output: Add<U7, Output: Div<U8>>>>,
            Bytes<N, $bits>: ArrayLength<ArrayType<u8>: Copy> + Gcd<U16, Output: VectorAlignment>,
        {
            type Bytes = Bytes<N, $bits>;
            type Marker = <Gcf<Self::Bytes, U16> as VectorAlignment>::Marker;
        }

        const _: () = assert!(<$bits>::USIZE == <$element>::TYPE.bits());
    )*)*};
}

vector_elements! {
    U1: u1;
    U2: i2, u2;
    U4: i4, u4;
    U8: i8, u8, e4m3, e5m2;
    U16: i16, u16, f16, bf16;
    U32: i32, u32, f32, Complex<f16>, Complex<bf16>;
    U64: i64, u64, f64, Complex<f32>;
    U128: Complex<f64>;
}

impl<T: VectorElement<N>, const N: usize> Vector<T, N> {
    /// Element `index`. Panics past the end.
    #[track_caller]
    pub fn get(&self, index: usize) -> T {
        T::read(self.storage(), Self::checked(index))
    }

    /// Sets element `index`. Panics past the end.
    #[track_caller]
    pub fn set(&mut self, index: usize, value: T) {
        value.write(bytemuck::cast_slice_mut(&mut self.bytes), Self::checked(index));
    }

    /// Each element.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = T> + ExactSizeIterator {
        (0..N).map(|index| self.get(index))
    }

    /// The elements as they lie in memory. Spare bits in the last byte are zeros.
    pub fn storage(&self) -> &[T::Storage] {
        bytemuck::cast_slice(&self.bytes)
    }

    #[track_caller]
    fn checked(index: usize) -> usize {
        assert!(index < N, "element {index} is past the end of a vector of {N}");
        index
    }
}

impl<T: VectorElement<N>, const N: usize> Default for Vector<T, N> {
    fn default() -> Self {
        Self { alignment: [], bytes: GenericArray::default() }
    }
}

impl<T: VectorElement<N>, const N: usize> From<[T; N]> for Vector<T, N> {
    fn from(elements: [T; N]) -> Self {
        let mut vector = Self::default();
        elements.into_iter().enumerate().for_each(|(index, element)| vector.set(index, element));
        vector
    }
}

impl<T: VectorElement<N>, const N: usize> From<Vector<T, N>> for [T; N] {
    fn from(vector: Vector<T, N>) -> Self {
        core::array::from_fn(|index| vector.get(index))
    }
}

impl<T: VectorElement<N>, const N: usize> Clone for Vector<T, N> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: VectorElement<N>, const N: usize> Copy for Vector<T, N> {}

impl<T: VectorElement<N>, const N: usize> PartialEq for Vector<T, N> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl<T: VectorElement<N>, const N: usize> fmt::Debug for Vector<T, N> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.iter()).finish()
    }
}
