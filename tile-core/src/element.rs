//! The types that a tile can hold.

use core::fmt;

use bytemuck::Pod;
use half::{bf16, f16};
use num_complex::Complex;

use crate::sealed::Sealed;
use crate::{e4m3, e5m2};

macro_rules! element_types {
    ($($variant:ident $name:literal $bits:literal,)*) => {
        /// An element type as a value.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum ElementType {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl ElementType {
            /// Every element type.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name that specs use.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// The bits that one element takes in memory.
            pub const fn bits(self) -> usize {
                match self {
                    $(Self::$variant => $bits,)*
                }
            }
        }
    };
}

element_types! {
    F16 "f16" 16,
    Bf16 "bf16" 16,
    F32 "f32" 32,
    F64 "f64" 64,
    E4m3 "e4m3" 8,
    E5m2 "e5m2" 8,
    I8 "i8" 8,
    U8 "u8" 8,
    I16 "i16" 16,
    U16 "u16" 16,
    I32 "i32" 32,
    U32 "u32" 32,
    I64 "i64" 64,
    U64 "u64" 64,
    I4 "i4" 4,
    U4 "u4" 4,
    I2 "i2" 2,
    U2 "u2" 2,
    U1 "u1" 1,
    ComplexF16 "Complex<f16>" 32,
    ComplexBf16 "Complex<bf16>" 32,
    ComplexF32 "Complex<f32>" 64,
    ComplexF64 "Complex<f64>" 128,
}

impl ElementType {
    /// The type of the real and imaginary parts, if this is a complex type.
    pub const fn complex_part(self) -> Option<Self> {
        match self {
            Self::ComplexF16 => Some(Self::F16),
            Self::ComplexBf16 => Some(Self::Bf16),
            Self::ComplexF32 => Some(Self::F32),
            Self::ComplexF64 => Some(Self::F64),
            _ => None,
        }
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

/// A type that a tile can hold, with a twin of the same size in CUDA.
pub trait Element: Sealed + Copy + Default + PartialEq + fmt::Debug + Send + Sync + 'static {
    /// This type as a value.
    const TYPE: ElementType;

    /// What memory that holds these elements is a slice of: the type itself, or bytes if it is smaller than one.
    type Storage: Pod + Send + Sync;

    /// Element `index` of `storage`. Panics past its end.
    fn read(storage: &[Self::Storage], index: usize) -> Self;

    /// Sets element `index` of `storage`. Panics past its end.
    fn write(self, storage: &mut [Self::Storage], index: usize);
}

macro_rules! whole_byte_elements {
    ($($type:ty => $variant:ident),* $(,)?) => {$(
        impl Sealed for $type {}

        impl Element for $type {
            const TYPE: ElementType = ElementType::$variant;
            type Storage = Self;

            fn read(storage: &[Self], index: usize) -> Self {
                storage[index]
            }

            fn write(self, storage: &mut [Self], index: usize) {
                storage[index] = self;
            }
        }

        const _: () = assert!(8 * size_of::<$type>() == ElementType::$variant.bits());
    )*};
}

whole_byte_elements! {
    f16 => F16, bf16 => Bf16, f32 => F32, f64 => F64, e4m3 => E4m3, e5m2 => E5m2,
    i8 => I8, u8 => U8, i16 => I16, u16 => U16, i32 => I32, u32 => U32, i64 => I64, u64 => U64,
    Complex<f16> => ComplexF16, Complex<bf16> => ComplexBf16, Complex<f32> => ComplexF32, Complex<f64> => ComplexF64,
}
