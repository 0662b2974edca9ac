//! Integers of 4, 2 and 1 bits.

use core::cell::Cell;
use core::cmp::Ordering;
use core::fmt;

use half::{bf16, f16};

use super::word;
use crate::sealed::Sealed;
use crate::{Element, ElementType};

/// An element smaller than a byte. On its own it takes a byte; in memory it is packed.
pub trait Subbyte: Element<Storage = u8> {
    /// The element that the low bits of `bits` encode. The other bits are ignored.
    fn from_bits(bits: u8) -> Self;

    /// The encoding in the low bits, and zeros above it.
    fn to_bits(self) -> u8;
}

macro_rules! subbyte_integer {
    ($(#[$doc:meta])* $name:ident, $variant:ident, $primitive:ident, $range:expr, [$($wider:ty),*]) => {
        $(#[$doc])*
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $name(u8);

        impl $name {
            /// The bits that one value takes in memory.
            pub const BITS: u32 = ElementType::$variant.bits() as u32;
            /// The least value.
            pub const MIN: Self = Self::wrapping(*$range.start());
            /// The greatest value.
            pub const MAX: Self = Self::wrapping(*$range.end());

            const SPARE_BITS: u32 = u8::BITS - Self::BITS;

            /// `value`, or `None` if it is out of range.
            pub const fn new(value: i32) -> Option<Self> {
                let wrapped = Self::wrapping(value);
                if wrapped.get() as i32 == value { Some(wrapped) } else { None }
            }

            /// The low bits of `value`, as `as` would take them.
            pub const fn wrapping(value: i32) -> Self {
                Self(value as u8 & (u8::MAX >> Self::SPARE_BITS))
            }

            /// The value in range that is nearest to `value`.
            pub const fn saturating(value: i32) -> Self {
                match Self::new(value) {
                    Some(exact) => exact,
                    None if value < 0 => Self::MIN,
                    None => Self::MAX,
                }
            }

            /// The value as a primitive integer.
            pub const fn get(self) -> $primitive {
                (self.0 << Self::SPARE_BITS) as $primitive >> Self::SPARE_BITS
            }
        }

        impl Sealed for $name {}

        impl Element for $name {
            const TYPE: ElementType = ElementType::$variant;
            type Storage = u8;

            fn read(storage: &[u8], index: usize) -> Self {
                word::read(storage, index)
            }

            fn write(self, storage: &mut [u8], index: usize) {
                word::write(Cell::from_mut(storage).as_slice_of_cells(), index, self);
            }
        }

        impl Subbyte for $name {
            fn from_bits(bits: u8) -> Self {
                Self::wrapping(bits.into())
            }

            fn to_bits(self) -> u8 {
                self.0
            }
        }

        impl Ord for $name {
            fn cmp(&self, other: &Self) -> Ordering {
                self.get().cmp(&other.get())
            }
        }

        impl PartialOrd for $name {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                Some(self.cmp(other))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.get(), formatter)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.get(), formatter)
            }
        }

        impl From<$name> for i8 {
            fn from(value: $name) -> Self {
                value.get() as Self
            }
        }

        impl From<$name> for bf16 {
            fn from(value: $name) -> Self {
                value.get().into()
            }
        }

        subbyte_integer!(@widen $name: i16, i32, i64, f16, f32, f64 $(, $wider)*);
    };
    (@widen $name:ident: $($wider:ty),*) => {$(
        impl From<$name> for $wider {
            fn from(value: $name) -> Self {
                value.get().into()
            }
        }
    )*};
}

subbyte_integer! {
    /// A 4-bit integer in two's complement, from -8 to 7.
    i4, I4, i8, -8..=7, []
}
subbyte_integer! {
    /// A 4-bit integer, from 0 to 15.
    u4, U4, u8, 0..=15, [u8, u16, u32, u64]
}
subbyte_integer! {
    /// A 2-bit integer in two's complement, from -2 to 1.
    i2, I2, i8, -2..=1, []
}
subbyte_integer! {
    /// A 2-bit integer, from 0 to 3.
    u2, U2, u8, 0..=3, [u8, u16, u32, u64]
}
subbyte_integer! {
    /// One bit, 0 or 1.
    u1, U1, u8, 0..=1, [u8, u16, u32, u64]
}

impl From<bool> for u1 {
    fn from(value: bool) -> Self {
        Self(value.into())
    }
}

impl From<u1> for bool {
    fn from(value: u1) -> Self {
        value.0 == 1
    }
}
