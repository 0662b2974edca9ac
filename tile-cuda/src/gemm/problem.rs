//! One launch's sizes, and which routes can take them.

use tile_core::__private::Order;

use super::inputs::{GemmInput, Inputs};
use super::{GemmCandidate, Loads, Route};
use crate::memory::RawMatrix;
use crate::{ElementType, Error, Result};

/// Vector loads and the TMA both need lines that start on a multiple of this.
pub(super) const ALIGNMENT_BYTES: u64 = 16;
/// The TMA's coordinates are signed 32-bit numbers, which count at most 64 bits each, and a cluster's tile may reach
/// past the matrix.
const MAX_TMA_EXTENT: i64 = 1 << 30;
const MAX_TMA_STRIDE_BYTES: u64 = (1 << 40) - 1;
/// The most tiles, and the most stages of K.
const MAX_COUNT: usize = i32::MAX as usize;
/// The most rows of a grid.
const MAX_SPLIT_TILES: usize = u16::MAX as usize;

/// One launch's matrices, whose sizes agree. The factors are those that the kernel reads, which may be packed.
#[derive(Clone, Copy)]
pub(super) struct Problem {
    pub(super) input: ElementType,
    pub(super) factors: [(RawMatrix, Order); 2],
    /// Whether the TMA must round each factor to TF32.
    pub(super) rounds: [bool; 2],
    /// If present, they are what the kernel reads for A, which only has their extent.
    pub(super) weights: Option<Weights>,
    pub(super) d: RawMatrix,
    pub(super) inputs: Inputs,
}

/// Packed weights, as two row-major matrices of u32.
#[derive(Clone, Copy)]
pub(super) struct Weights {
    pub(super) words: RawMatrix,
    pub(super) scales: RawMatrix,
    pub(super) group_shift: u32,
}

impl Problem {
    pub(super) fn new(
        input: ElementType,
        factors: [(RawMatrix, Order); 2],
        d: RawMatrix,
        inputs: &[GemmInput<'_>],
    ) -> Result<Self> {
        let [(a, _), (b, _)] = factors;
        let size = |matrix: RawMatrix| format!("{}x{}", matrix.rows, matrix.columns);
        if b.rows != a.columns {
            let message = format!("`b` is {}, but `a` is {}, so `b` must have {} rows", size(b), size(a), a.columns);
            return Err(Error::argument(message));
        }
        if [d.rows, d.columns] != [a.rows, b.columns] {
            let product = format!("`a` ({}) times `b` ({}) is {}x{}", size(a), size(b), a.rows, b.columns);
            return Err(Error::argument(format!("`d` is {}, but {product}", size(d))));
        }
        expect_batches("a", a, d)?;
        expect_batches("b", b, d)?;
        Ok(Self { input, factors, rounds: [false; 2], weights: None, d, inputs: Inputs::new(inputs, d)? })
    }

    /// M, N and K of the factors.
    pub(super) fn shape(&self) -> [usize; 3] {
        let [(a, _), (b, _)] = self.factors;
        [a.rows, b.columns, a.columns].map(|extent| extent as usize)
    }

    /// Those, and the count of batches.
    pub(super) fn sizes(&self) -> [usize; 4] {
        let [m, n, k] = self.shape();
        [m, n, k, self.d.batches as usize]
    }

    /// The sizes for a message, with M and N as the caller gave them: a product with weights is computed transposed.
    pub(super) fn sizes_in_words(&self) -> String {
        let [m, n, k, batches] = self.sizes();
        let [m, n] = if self.weights.is_some() { [n, m] } else { [m, n] };
        if batches == 1 { format!("{m}x{n}x{k}") } else { format!("{m}x{n}x{k} in {batches} batches") }
    }

    /// How many of a candidate's clusters lie along M and N, and how many stages it takes along K.
    pub(super) fn tiles(&self, candidate: &GemmCandidate) -> [usize; 3] {
        let ([m, n, k], [down, across], [rows, columns, depth]) = (candidate.tile, candidate.cluster, self.shape());
        [rows.div_ceil(m * down), columns.div_ceil(n * across), depth.div_ceil(k)]
    }

    /// Those clusters in all batches.
    pub(super) fn tile_count(&self, candidate: &GemmCandidate) -> usize {
        let [down, across, _] = self.tiles(candidate);
        down.saturating_mul(across).saturating_mul(self.d.batches as usize)
    }

    /// The whole bytes in so many elements of a factor.
    pub(super) fn bytes(&self, elements: i64) -> u64 {
        bytes_of(self.input, elements)
    }

    pub(super) fn is_aligned(&self, factor: &RawMatrix) -> bool {
        let vector = 8 * ALIGNMENT_BYTES / self.input.bits() as u64;
        factor.data.is_multiple_of(ALIGNMENT_BYTES)
            && ((factor.stride | factor.batch_stride) as u64).is_multiple_of(vector)
    }

    /// Whether the route's kernel is correct on this problem.
    pub(super) fn suits(&self, route: &Route) -> bool {
        let (tiles, stages) = (self.tile_count(&route.candidate), self.tiles(&route.candidate)[2]);
        let can_load = |(factor, _): &(RawMatrix, Order)| match route.candidate.loads {
            Loads::Elements => true,
            Loads::Vectors => self.is_aligned(factor),
            Loads::Boxes(_) => self.is_aligned(factor) && self.is_tensor(factor),
        };
        let leaves_none_idle = (route.splits - 1) * stages.div_ceil(route.splits) < stages;
        let can_split = route.splits == 1 || tiles <= MAX_SPLIT_TILES && leaves_none_idle;
        let reaches_words = match (self.weights, route.candidate.loads) {
            (Some(weights), Loads::Boxes(_)) => weights.words.columns <= MAX_TMA_EXTENT,
            _ => true,
        };
        let reads_order = |which: usize| [1, route.candidate.groups[which]].contains(&self.factors[which].1.interleave);
        let reads_factors = self.factors.iter().all(can_load) && (0..2).all(reads_order);
        tiles <= MAX_COUNT && stages <= MAX_COUNT && can_split && reaches_words && reads_factors
    }

    fn is_tensor(&self, factor: &RawMatrix) -> bool {
        let most = MAX_TMA_EXTENT / self.input.bits().div_ceil(64) as i64;
        [factor.rows, factor.columns, factor.batches].iter().all(|extent| (1..=most).contains(extent))
            && (1..=MAX_TMA_STRIDE_BYTES).contains(&self.bytes(factor.stride))
            && self.bytes(factor.batch_stride) <= MAX_TMA_STRIDE_BYTES
    }
}

/// The whole bytes in so many elements.
pub(super) fn bytes_of(element: ElementType, count: i64) -> u64 {
    (count as u128 * element.bits() as u128 / 8).try_into().unwrap_or(u64::MAX)
}

/// An argument has the output's batches, or one that they all share.
pub(super) fn expect_batches(name: &str, matrix: RawMatrix, d: RawMatrix) -> Result<()> {
    let (own, all) = (matrix.batches, d.batches);
    if own == 1 || own == all {
        return Ok(());
    }
    Err(Error::argument(format!("`{name}` has {own} batches, but `d` has {all}; give it as many, or one for them all")))
}
