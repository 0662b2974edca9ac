//! The 8-bit floats of the Open Compute Project, which tensor cores multiply.
//!
//! The `float8` crate has these formats too, but its 0.7 calls the greatest finite value of each infinite, and gives
//! the one below as `MAX`. A scale worked out from that would be wrong.

use core::cmp::Ordering;
use core::fmt;
use core::ops::Neg;

use bytemuck::{Pod, Zeroable};

const SIGN: u8 = 0x80;
/// The one NaN that a conversion gives, in both formats.
const NAN: u8 = 0x7F;

/// Below the sign, the magnitudes of a format rise with their codes.
#[derive(Clone, Copy)]
struct Format {
    fraction_bits: u32,
    /// That of the least normal number.
    least_exponent: i32,
    /// The code of the greatest finite number.
    greatest: u8,
    /// Whether the code after that is infinity. All others are NaN.
    has_infinity: bool,
}

const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

impl Format {
    const fn widen(self, bits: u8) -> f64 {
        let code = bits & !SIGN;
        let magnitude = if code <= self.greatest {
            let binade = (code >> self.fraction_bits).saturating_sub(1);
            let units = code - (binade << self.fraction_bits);
            units as f64 * power_of_two(self.least_exponent + binade as i32 - self.fraction_bits as i32)
        } else if self.has_infinity && code == self.greatest + 1 {
            f64::INFINITY
        } else {
            f64::NAN
        };
        if bits & SIGN == 0 { magnitude } else { -magnitude }
    }

    const fn narrow(self, value: f64) -> u8 {
        if value.is_nan() {
            return NAN;
        }
        let magnitude = value.abs().min(self.widen(self.greatest));
        let exponent = (magnitude.max(power_of_two(self.least_exponent)).to_bits() >> 52) as i32 - 1023;
        // Doubles this large are spaced as the format is at that exponent, so the addition rounds.
        let rounder = power_of_two(exponent - self.fraction_bits as i32 + 52);
        let units = ((magnitude + rounder).to_bits() - rounder.to_bits()) as u8;
        let code = (((exponent - self.least_exponent) as u8) << self.fraction_bits) + units;
        if value.is_sign_negative() { SIGN | code } else { code }
    }
}

macro_rules! fp8 {
    ($(#[$docs:meta])* $name:ident: $format:expr) => {
        $(#[$docs])*
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, Default)]
        #[repr(transparent)]
        pub struct $name(u8);

        // SAFETY: it is a transparent `u8`, and the byte 0 is the number 0.
        unsafe impl Zeroable for $name {}
        // SAFETY: it is a transparent `u8`, and every byte is a number or a NaN.
        unsafe impl Pod for $name {}

        impl $name {
            const FORMAT: Format = $format;

            /// 0.
            pub const ZERO: Self = Self(0);
            /// 1.
            pub const ONE: Self = Self::from_f32(1.0);
            /// The greatest finite value.
            pub const MAX: Self = Self(Self::FORMAT.greatest);
            /// The least finite value, which is `-MAX`.
            pub const MIN: Self = Self(SIGN | Self::FORMAT.greatest);
            /// Not a number.
            pub const NAN: Self = Self(NAN);

            /// The value that has these bits.
            pub const fn from_bits(bits: u8) -> Self {
                Self(bits)
            }

            /// The sign, the exponent and the fraction, from the top bit down.
            pub const fn to_bits(self) -> u8 {
                self.0
            }

            /// The nearest finite value, ties to even, as a GPU converts: infinities saturate, and NaN stays NaN.
            pub const fn from_f32(value: f32) -> Self {
                Self::from_f64(value as f64)
            }

            /// As [`from_f32`](Self::from_f32), with one rounding.
            pub const fn from_f64(value: f64) -> Self {
                Self(Self::FORMAT.narrow(value))
            }

            /// The same value.
            pub const fn to_f32(self) -> f32 {
                self.to_f64() as f32
            }

            /// The same value.
            pub const fn to_f64(self) -> f64 {
                Self::FORMAT.widen(self.0)
            }
        }

        impl From<$name> for f32 {
            fn from(value: $name) -> Self {
                value.to_f32()
            }
        }

        impl From<$name> for f64 {
            fn from(value: $name) -> Self {
                value.to_f64()
            }
        }

        impl Neg for $name {
            type Output = Self;

            fn neg(self) -> Self {
                Self(self.0 ^ SIGN)
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.to_f32() == other.to_f32()
            }
        }

        impl PartialOrd for $name {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                self.to_f32().partial_cmp(&other.to_f32())
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.to_f32(), formatter)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.to_f32(), formatter)
            }
        }
    };
}

fp8! {
    /// An 8-bit float with 4 bits of exponent and 3 of fraction. It reaches 448, and has no infinity.
    ///
    /// It is PyTorch's `float8_e4m3fn` and safetensors' `F8_E4M3`.
    ///
    /// ```
    /// use tile_core::e4m3;
    ///
    /// assert_eq!([17.0, 19.0, 1e9].map(|x| e4m3::from_f32(x).to_f32()), [16.0, 20.0, 448.0]);
    /// ```
    e4m3: Format { fraction_bits: 3, least_exponent: -6, greatest: 0x7E, has_infinity: false }
}

fp8! {
    /// An 8-bit float with 5 bits of exponent and 2 of fraction: the top byte of an `f16`. It reaches 57344.
    ///
    /// It is PyTorch's `float8_e5m2` and safetensors' `F8_E5M2`.
    e5m2: Format { fraction_bits: 2, least_exponent: -14, greatest: 0x7B, has_infinity: true }
}
