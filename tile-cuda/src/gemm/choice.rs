//! Which candidate a problem gets.

use std::sync::Arc;

use tile_core::__private::Order;

use super::inputs::{GemmInput, Inputs};
use super::{GemmCandidate, Loaded, Loads};
use crate::memory::RawMatrix;
use crate::{ElementType, Error, Result};

/// Vector loads and the TMA both need lines that start on a multiple of this.
const ALIGNMENT_BYTES: u64 = 16;
/// The TMA's coordinates are signed 32-bit numbers, and a cluster's tile may reach past the matrix.
const MAX_TMA_EXTENT: i64 = 1 << 30;
const MAX_TMA_STRIDE_BYTES: u64 = (1 << 40) - 1;
/// The most blocks in a grid, and the most steps of K.
const MAX_COUNT: u128 = i32::MAX as u128;

/// One launch's matrices, whose sizes agree.
pub(super) struct Problem {
    pub(super) input: ElementType,
    pub(super) factors: [(RawMatrix, Order); 2],
    pub(super) d: RawMatrix,
    pub(super) inputs: Inputs,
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
        Ok(Self { input, factors, d, inputs: Inputs::new(inputs, d)? })
    }

    /// The quickest candidate that can take it. Any other is quicker than one that loads elements.
    pub(super) fn choose<'a>(&self, candidates: &'a [Arc<Loaded>]) -> Option<&'a Loaded> {
        let able = candidates.iter().map(|loaded| &**loaded).filter(|loaded| self.suits(&loaded.candidate));
        able.min_by_key(|loaded| (loaded.candidate.loads == Loads::Elements, self.cost(loaded)))
    }

    /// How many of a candidate's clusters lie along M and N, and how many steps it takes along K.
    pub(super) fn tiles(&self, candidate: &GemmCandidate) -> [usize; 3] {
        let ([m, n, k], [down, across]) = (candidate.tile, candidate.cluster);
        let count = |extent: i64, tile: usize| (extent as usize).div_ceil(tile);
        [count(self.d.rows, m * down), count(self.d.columns, n * across), count(self.depth(), k)]
    }

    pub(super) fn stride_bytes(&self, matrix: &RawMatrix) -> u64 {
        (matrix.stride as u64).saturating_mul(self.input.bits() as u64 / 8)
    }

    fn depth(&self) -> i64 {
        self.factors[0].0.columns
    }

    fn suits(&self, candidate: &GemmCandidate) -> bool {
        let [down, across, steps] = self.tiles(candidate).map(|count| count as u128);
        let is_aligned = |matrix: &RawMatrix| (matrix.data | self.stride_bytes(matrix)).is_multiple_of(ALIGNMENT_BYTES);
        let is_tensor = |matrix: &RawMatrix| {
            [matrix.rows, matrix.columns].iter().all(|extent| (1..=MAX_TMA_EXTENT).contains(extent))
                && (1..=MAX_TMA_STRIDE_BYTES).contains(&self.stride_bytes(matrix))
        };
        let can_load = |(matrix, _): &(RawMatrix, Order)| match candidate.loads {
            Loads::Elements => true,
            Loads::Vectors => is_aligned(matrix),
            Loads::Boxes(_) => is_aligned(matrix) && is_tensor(matrix),
        };
        down * across <= MAX_COUNT && steps <= MAX_COUNT && self.factors.iter().all(can_load)
    }

    /// The time of the busiest multiprocessor for each step of K, in multiply-adds.
    fn cost(&self, loaded: &Loaded) -> usize {
        /// What loading an element costs, in multiply-adds, where that is not hidden.
        const LOAD_COST: usize = 48;
        let ([down, across, _], [m, n, _]) = (self.tiles(&loaded.candidate), loaded.candidate.tile);
        (down * across).div_ceil(loaded.side_by_side) * (m * n + LOAD_COST * (m + n))
    }
}
