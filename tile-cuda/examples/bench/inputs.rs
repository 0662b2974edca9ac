//! Seeded random operands.
//!
//! An element is a function of its coordinates, so the reference reads neither the buffers nor their layouts.

use rayon::prelude::*;
use tile_cuda::{Element, bf16, f16};

/// An element that is a float.
pub(crate) trait Real: Element<Storage = Self> + Into<f64> {
    /// The largest relative error of rounding to it.
    const ROUNDING: f64;
    /// The smallest number that it rounds that well.
    const SMALLEST_NORMAL: f64;

    fn round(value: f64) -> Self;
}

macro_rules! reals {
    ($($type:ident),*) => {$(
        impl Real for $type {
            const ROUNDING: f64 = 1.0 / (1u64 << $type::MANTISSA_DIGITS) as f64;
            const SMALLEST_NORMAL: f64 = $type::MIN_POSITIVE.to_f64_const();

            fn round(value: f64) -> Self {
                $type::from_f64(value)
            }
        }
    )*};
}

reals!(f16, bf16);

/// How many values an operand draws from. A table is several times faster than a logarithm and a cosine for each.
const POOL: usize = 1 << 14;

/// Lines of `depth` standard normal values: the rows of A, or the columns of B.
pub(crate) struct Operand<T> {
    pub(crate) lines: usize,
    pub(crate) depth: usize,
    seed: u64,
    pool: Vec<(T, f64)>,
}

impl<T: Real> Operand<T> {
    pub(crate) fn new(seed: u64, lines: usize, depth: usize) -> Self {
        let seed = random(seed, 0);
        let uniform = |index| ((random(!seed, index) >> 11) + 1) as f64 / (1u64 << 53) as f64;
        let normal =
            |index| (-2.0 * uniform(index).ln()).sqrt() * (std::f64::consts::TAU * uniform(index + POOL)).cos();
        let pool = (0..POOL).map(|index| T::round(normal(index))).map(|value| (value, value.into())).collect();
        Self { lines, depth, seed, pool }
    }

    fn at(&self, line: usize, k: usize) -> (T, f64) {
        self.pool[random(self.seed, line * self.depth + k) as usize % POOL]
    }

    pub(crate) fn line(&self, line: usize) -> Vec<f64> {
        (0..self.depth).map(|k| self.at(line, k).1).collect()
    }

    /// Its elements as they lie in memory: line after line if `k_major`, otherwise with the lines interleaved.
    pub(crate) fn elements(&self, k_major: bool) -> Vec<T> {
        let length = if k_major { self.depth } else { self.lines };
        let element = |index: usize| {
            let (outer, inner) = (index / length, index % length);
            if k_major { self.at(outer, inner).0 } else { self.at(inner, outer).0 }
        };
        (0..self.lines * self.depth).into_par_iter().map(element).collect()
    }
}

/// Output `index` of the SplitMix64 generator.
pub(crate) fn random(seed: u64, index: usize) -> u64 {
    let state = seed.wrapping_add((index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let state = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let state = (state ^ (state >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    state ^ (state >> 31)
}
