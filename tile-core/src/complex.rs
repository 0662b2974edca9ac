//! The complex functions that num-complex lacks, or gets wrong at extreme magnitudes, infinities or branch cuts.
//!
//! Each has a twin of the same name in CUDA's `namespace tile`, except [`div`], which is `/` there. For everything else
//! (`+`, `-`, `*`, `arg`, `norm_sqr`, `conj`) use [`Complex`]'s own operators and methods.
//!
//! ```
//! use tile_core::{Complex32, complex};
//!
//! let z = Complex32::new(3e20, 4e20);
//! assert!((z / z).is_nan());
//! assert_eq!(complex::div(z, z), Complex32::ONE);
//! ```

use core::f64::consts::{LN_2, LOG10_E};

use num_complex::{Complex, Complex64};

use crate::Element;

/// The type of a complex number's parts in arithmetic: `f32` or `f64`.
pub trait Real: Element + Into<f64> {
    #[doc(hidden)]
    fn round_from(value: f64) -> Self;
}

impl Real for f32 {
    fn round_from(value: f64) -> Self {
        value as Self
    }
}

impl Real for f64 {
    fn round_from(value: f64) -> Self {
        value
    }
}

/// Past this, `exp` and `cosh` are near to overflow, and `cosh` and `sinh` are half of `exp`.
const LARGE_EXPONENT: f64 = 700.0;

/// The magnitude, which num-complex calls `norm`.
pub fn abs<T: Real>(z: Complex<T>) -> T {
    T::round_from(widen(z).norm())
}

/// `z`, or infinity with a zero of the imaginary part's sign if either part is infinite.
pub fn proj<T: Real>(z: Complex<T>) -> Complex<T> {
    if is_infinite(widen(z)) { narrow(f64::INFINITY, 0.0_f64.copysign(z.im.into())) } else { z }
}

/// The number of that magnitude and angle.
pub fn polar<T: Real>(magnitude: T, angle: T) -> Complex<T> {
    let (magnitude, (sine, cosine)) = (magnitude.into(), libm::sincos(angle.into()));
    narrow(magnitude * cosine, if sine == 0.0 { sine } else { magnitude * sine })
}

/// `z / w`, with no overflow or underflow unless the quotient has one. `div(z, z)` is exactly 1.
pub fn div<T: Real>(z: Complex<T>, w: Complex<T>) -> Complex<T> {
    let (z, w) = (widen(z), widen(w));
    let quotient = if w == Complex64::ZERO {
        z / w.re
    } else if is_infinite(w) && z.is_finite() {
        0.0 * z * direction(w).conj()
    } else if is_infinite(z) && w.is_finite() {
        f64::INFINITY * (direction(z) * w.conj())
    } else {
        let (top, bottom) = (scale(z, -exponent(z)), scale(w, -exponent(w)));
        let re = sum_of_products(top.re, bottom.re, top.im, bottom.im);
        let im = sum_of_products(top.im, bottom.re, -top.re, bottom.im);
        let divisor = sum_of_products(bottom.re, bottom.re, bottom.im, bottom.im);
        scale(Complex64::new(re, im) / divisor, exponent(z) - exponent(w))
    };
    narrow(quotient.re, quotient.im)
}

/// The square root whose real part is not negative. On the cut, the sign of a zero imaginary part picks the side.
pub fn sqrt<T: Real>(z: Complex<T>) -> Complex<T> {
    let z = widen(z);
    if z.im.is_infinite() {
        return narrow(f64::INFINITY, z.im);
    }
    if z == Complex64::ZERO {
        return narrow(0.0, z.im);
    }
    let half_exponent = exponent(z) / 2;
    let scaled = scale(z, -2 * half_exponent);
    let larger = libm::scalbn(libm::sqrt((scaled.re.abs() + scaled.norm()) / 2.0), half_exponent);
    let smaller = z.im.abs() / (2.0 * larger);
    if z.re < 0.0 { narrow(smaller, larger.copysign(z.im)) } else { narrow(larger, smaller.copysign(z.im)) }
}

/// e to the power `z`.
pub fn exp<T: Real>(z: Complex<T>) -> Complex<T> {
    let z = widen(z);
    if z.re.is_infinite() && !z.im.is_finite() {
        return if z.re < 0.0 { narrow(0.0, 0.0) } else { narrow(z.re, f64::NAN) };
    }
    let (sine, cosine) = libm::sincos(z.im);
    narrow(times_exp(cosine, z.re, 1.0), times_exp(sine, z.re, 1.0))
}

/// The natural logarithm, with its imaginary part from -π to π.
pub fn log<T: Real>(z: Complex<T>) -> Complex<T> {
    let z = widen(z);
    let (larger, smaller) = (z.re.abs().max(z.im.abs()), z.re.abs().min(z.im.abs()));
    let log_of_magnitude = if (0.5..2.0).contains(&larger) && !z.is_nan() {
        // Near the unit circle the magnitude itself has lost the digits that matter.
        libm::log1p(sum_of_products(larger - 1.0, larger + 1.0, smaller, smaller)) / 2.0
    } else {
        libm::log(scale(z, -exponent(z)).norm()) + f64::from(exponent(z)) * LN_2
    };
    narrow(log_of_magnitude, z.arg())
}

/// The logarithm to base 10.
pub fn log10<T: Real>(z: Complex<T>) -> Complex<T> {
    let natural = log(widen(z));
    narrow(natural.re * LOG10_E, natural.im * LOG10_E)
}

/// The sine.
pub fn sin<T: Real>(z: Complex<T>) -> Complex<T> {
    let (sine, cosine) = libm::sincos(z.re.into());
    times_cosh_and_sinh(sine, cosine, z.im.into())
}

/// The cosine.
pub fn cos<T: Real>(z: Complex<T>) -> Complex<T> {
    let (sine, cosine) = libm::sincos(z.re.into());
    times_cosh_and_sinh(cosine, -sine, z.im.into())
}

fn widen<T: Real>(z: Complex<T>) -> Complex64 {
    Complex::new(z.re.into(), z.im.into())
}

fn narrow<T: Real>(re: f64, im: f64) -> Complex<T> {
    Complex::new(T::round_from(re), T::round_from(im))
}

/// Unlike num-complex's, this holds when the other part is NaN.
fn is_infinite(z: Complex64) -> bool {
    z.re.is_infinite() || z.im.is_infinite()
}

/// An infinite number with its infinite parts as ±1 and the others as ±0.
fn direction(z: Complex64) -> Complex64 {
    let unit = |part: f64| f64::from(part.is_infinite()).copysign(part);
    Complex::new(unit(z.re), unit(z.im))
}

/// The binary exponent of the larger part, or 0 if it has none.
fn exponent(z: Complex64) -> i32 {
    let larger = z.re.abs().max(z.im.abs());
    if larger > 0.0 && larger.is_finite() { libm::ilogb(larger) } else { 0 }
}

fn scale(z: Complex64, exponent: i32) -> Complex64 {
    Complex::new(libm::scalbn(z.re, exponent), libm::scalbn(z.im, exponent))
}

/// `a * b + c * d`, accurate even when the products cancel (Kahan's method).
fn sum_of_products(a: f64, b: f64, c: f64, d: f64) -> f64 {
    let rounded = c * d;
    libm::fma(a, b, rounded) + libm::fma(c, d, -rounded)
}

/// `factor * weight * exp(x)`, which can be finite when `exp(x)` is not. A zero factor stays zero.
fn times_exp(factor: f64, x: f64, weight: f64) -> f64 {
    if factor == 0.0 {
        factor
    } else if x > LARGE_EXPONENT {
        let root = libm::exp(x / 4.0);
        factor * (weight * root) * root * root * root
    } else {
        factor * weight * libm::exp(x)
    }
}

/// `a * cosh(x) + b * sinh(x) * i`.
fn times_cosh_and_sinh<T: Real>(a: f64, b: f64, x: f64) -> Complex<T> {
    if x.abs() > LARGE_EXPONENT {
        narrow(times_exp(a, x.abs(), 0.5), times_exp(b * x.signum(), x.abs(), 0.5))
    } else {
        narrow(a * libm::cosh(x), b * libm::sinh(x))
    }
}
