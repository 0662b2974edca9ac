//! Any spec as a function of `Complex<f64>` matrices, so that one test serves all.

use tile_cuda::__private::GemmCandidate;
use tile_cuda::Result;
use tile_cuda::prelude::*;

use crate::harness::Placing;

/// A row of the tables in docs/precision.md.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    SplitTf32,
    SplitF16,
    Tf32,
    Halves,
    Doubles,
    Gaussian,
}

/// Batches of lines: the rows of A or D, or the columns of B.
pub(super) struct Lines {
    /// The batches, the lines in each, and their length.
    pub(super) size: [usize; 3],
    pub(super) values: Vec<Complex64>,
}

impl Lines {
    /// A single batch stands for every batch.
    pub(super) fn line(&self, batch: usize, line: usize) -> &[Complex64] {
        let [batches, lines, length] = self.size;
        &self.values[(batch % batches * lines + line) * length..][..length]
    }
}

pub(super) type Multiply = dyn Fn(&Lines, &Lines, [Placing; 3]) -> Result<Lines> + Send + Sync;

/// One candidate of a spec, loaded.
pub(super) struct Subject {
    pub(super) candidate: GemmCandidate,
    pub(super) mode: Mode,
    pub(super) is_complex: bool,
    pub(super) conjugate: [bool; 2],
    /// To the nearest value that A and B can hold.
    pub(super) round: fn(Complex64) -> Complex64,
    pub(super) multiply: Box<Multiply>,
}

impl Subject {
    /// A factor whose every part is `part(its k)`, rounded.
    pub(super) fn factor(&self, size: [usize; 3], mut part: impl FnMut(usize) -> f64) -> Lines {
        let element = |index: usize| (self.round)(Complex::new(part(index % size[2]), part(index % size[2])));
        Lines { size, values: (0..size.iter().product()).map(element).collect() }
    }

    /// Multiplies, and shows `holds` each element with its row and its column, conjugated if the spec says so.
    pub(super) fn assert(
        &self,
        [a, b]: [&Lines; 2],
        placing: [Placing; 3],
        mut holds: impl FnMut(Complex64, &[Complex64], &[Complex64]) -> bool,
    ) {
        let case = format!("{} on {:?} by {:?}, {placing:?}", self.name(), a.size, b.size);
        let d = (self.multiply)(a, b, placing).unwrap_or_else(|error| panic!("{case}: {error}"));
        let [a, b] = [(a, self.conjugate[0]), (b, self.conjugate[1])].map(|(factor, conjugate)| Lines {
            size: factor.size,
            values: factor.values.iter().map(|value| if conjugate { value.conj() } else { *value }).collect(),
        });
        let [_, m, n] = d.size;
        for (index, &found) in d.values.iter().enumerate() {
            let (batch, i, j) = (index / n / m, index / n % m, index % n);
            let (row, column) = (a.line(batch, i), b.line(batch, j));
            assert!(holds(found, row, column), "{case}: D[{batch}][{i}, {j}] is {found}, not {}", dot(row, column));
        }
    }

    pub(super) fn name(&self) -> String {
        format!("{} in {} splits", self.candidate.entry, self.candidate.most_splits)
    }
}

/// Tests are not optimised, and this loop is then many times quicker than one of iterators and operators.
pub(super) fn dot(mut left: &[Complex64], mut right: &[Complex64]) -> Complex64 {
    let (mut re, mut im) = (0.0, 0.0);
    while let ([a, more_left @ ..], [b, more_right @ ..]) = (left, right) {
        re += a.re * b.re - a.im * b.im;
        im += a.re * b.im + a.im * b.re;
        (left, right) = (more_left, more_right);
    }
    Complex::new(re, im)
}
