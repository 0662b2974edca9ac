//! Whether a result is the product of its operands.
//!
//! An element may differ from the f64 reference by one rounding to its type plus, for the f32 sum, 2^-18 of the product
//! of the norms of its row of A and its column of B. In bf16 at K = 4096 that is about 0.27, where a dropped step of 16
//! terms is about 4.
//!
//! A small product is compared in full. A large one is compared along its four edges and at one element in every 32x32
//! block, and each row's sum under random signs must match too, which involves every element.

use anyhow::{Result, anyhow, ensure};
use rayon::prelude::*;

use crate::inputs::{Operand, Real, random};

const SUM_TOLERANCE: f64 = 1.0 / (1 << 18) as f64;
/// The most multiplications in a product that is compared in full.
const FULL_WORK: usize = 1 << 30;
const SAMPLE_BLOCK: usize = 32;
const SEED: u64 = 3;

/// A result as it lies in memory.
pub(crate) struct Output<'a, T> {
    pub(crate) elements: &'a [T],
    /// The steps to the next row, and to the next column.
    pub(crate) steps: [usize; 2],
}

impl<T: Real> Output<'_, T> {
    fn at(&self, row: usize, column: usize) -> f64 {
        self.elements[row * self.steps[0] + column * self.steps[1]].into()
    }
}

/// A row of A or a column of B.
struct Line {
    index: usize,
    values: Vec<f64>,
    norm: f64,
}

impl Line {
    fn of<T: Real>(operand: &Operand<T>, index: usize) -> Self {
        let values = operand.line(index);
        Self { index, norm: dot(&values, &values).sqrt(), values }
    }
}

/// The squares of the errors and of the reference values, each summed.
type Squares = [f64; 2];

/// The relative error of `d`, or what is wrong with it.
pub(crate) fn product<T: Real, U: Real>(a: &Operand<T>, b: &Operand<T>, d: &Output<'_, U>) -> Result<f64> {
    sampled_product(a, b, d, sample_block(a, b))
}

/// The same for an epilogue: `finish(place, sum, the sum's tolerance)` gives the value before it is rounded, and its
/// tolerance. Row sums say nothing of a function that is not linear, so the elements not compared need only be finite.
pub(crate) fn finished_product<T: Real, U: Real>(
    a: &Operand<T>,
    b: &Operand<T>,
    d: &Output<'_, U>,
    finish: impl Fn([usize; 2], f64, f64) -> [f64; 2] + Sync,
) -> Result<f64> {
    if a.lines == 0 || b.lines == 0 {
        return Ok(0.0);
    }
    let unwritten = d.elements.par_iter().position_any(|&value| !value.into().is_finite());
    unwritten.map_or(Ok(()), |index| Err(anyhow!("element {index} of D was never written, or is not finite")))?;
    let among = |rows: Vec<usize>, columns: Vec<usize>| {
        let rows: Vec<_> = rows.into_par_iter().map(|index| Line::of(a, index)).collect();
        let along = |index| {
            let column = Line::of(b, index);
            let each = rows.par_iter().map(|row| {
                let (sum, sum_tolerance) = (dot(&row.values, &column.values), SUM_TOLERANCE * row.norm * column.norm);
                let [expected, allowed] = finish([row.index, index], sum, sum_tolerance);
                compare(d, [row.index, index], expected, tolerance::<U>(expected, 0.0) + allowed)
            });
            each.try_reduce(|| [0.0; 2], |left, right| Ok(add(left, right)))
        };
        columns.into_par_iter().map(along).try_reduce(|| [0.0; 2], |left, right| Ok(add(left, right)))
    };
    among(vec![0, a.lines - 1], (0..b.lines).collect())?;
    among((0..a.lines).collect(), vec![0, b.lines - 1])?;
    let block = sample_block(a, b);
    among(sample(a.lines, block, SEED).collect(), sample(b.lines, block, SEED + 1).collect()).map(relative_error)
}

/// The side of the blocks of D from which one element each is compared.
fn sample_block<T>(a: &Operand<T>, b: &Operand<T>) -> usize {
    let small = a.lines.saturating_mul(b.lines.max(SAMPLE_BLOCK)).saturating_mul(a.depth) <= FULL_WORK;
    if small { 1 } else { SAMPLE_BLOCK }
}

fn compare<U: Real>(d: &Output<'_, U>, [row, column]: [usize; 2], expected: f64, tolerance: f64) -> Result<Squares> {
    let found = d.at(row, column);
    ensure!(
        (found - expected).abs() <= tolerance,
        "D[{row}, {column}] is {found}, but should be {expected:.5} ± {tolerance:.1e}"
    );
    Ok([(found - expected).powi(2), expected.powi(2)])
}

fn relative_error([errors, values]: Squares) -> f64 {
    if values > 0.0 { (errors / values).sqrt() } else { 0.0 }
}

fn sampled_product<T: Real, U: Real>(a: &Operand<T>, b: &Operand<T>, d: &Output<'_, U>, block: usize) -> Result<f64> {
    if a.lines == 0 || b.lines == 0 {
        return Ok(0.0);
    }
    let compare = |row: &Line, column: &Line| {
        let expected = dot(&row.values, &column.values);
        compare(d, [row.index, column.index], expected, tolerance::<U>(expected, row.norm * column.norm))
    };
    let edges = |operand: &Operand<T>| [0, operand.lines - 1].map(|index| Line::of(operand, index));
    let (edge_rows, edge_columns) = (edges(a), edges(b));
    let rows: Vec<_> = sample(a.lines, block, SEED).map(|index| Line::of(a, index)).collect();

    let squares = sample(b.lines, block, SEED + 1)
        .map(|index| {
            let column = Line::of(b, index);
            rows.iter().try_fold([0.0; 2], |sum, row| anyhow::Ok(add(sum, compare(row, &column)?)))
        })
        .try_reduce(|| [0.0; 2], |left, right| Ok(add(left, right)))?;

    let signs: Vec<_> = (0..b.lines).map(|index| if random(SEED + 2, index) & 1 == 0 { 1.0 } else { -1.0 }).collect();
    let nothing = || vec![0.0; b.depth];
    let signed_columns = (0..b.lines)
        .into_par_iter()
        .try_fold(nothing, |sum, index| {
            let column = Line::of(b, index);
            edge_rows.iter().try_for_each(|row| compare(row, &column).map(drop))?;
            anyhow::Ok(add_scaled(sum, signs[index], &column.values))
        })
        .try_reduce(nothing, |left, right| Ok(add_scaled(left, 1.0, &right)))?;

    (0..a.lines).into_par_iter().try_for_each(|index| {
        let row = Line::of(a, index);
        edge_columns.iter().try_for_each(|column| compare(&row, column).map(drop))?;
        check_row_sum(&row, d, &signs, &signed_columns)
    })?;
    Ok(relative_error(squares))
}

/// Freivalds' test: D·s must be A·(B·s).
fn check_row_sum<U: Real>(row: &Line, d: &Output<'_, U>, signs: &[f64], signed_columns: &[f64]) -> Result<()> {
    let (index, norms) = (row.index, row.norm * (row.values.len() as f64).sqrt());
    let (mut found, mut variance) = (0.0, 0.0);
    for (column, sign) in signs.iter().enumerate() {
        let value = d.at(index, column);
        ensure!(value.is_finite(), "D[{index}, {column}] is {value}, so it was never written, or written wrongly");
        found += sign * value;
        variance += tolerance::<U>(value, norms).powi(2);
    }
    // The signs make the elements' errors independent, and rounding errors deviate by under 0.6 of their bound.
    let (expected, tolerance) = (dot(&row.values, signed_columns), 4.5 * variance.sqrt());
    ensure!(
        (found - expected).abs() <= tolerance,
        "row {index} of D has the checksum {found:.3}, but should have {expected:.3} ± {tolerance:.1e}"
    );
    Ok(())
}

/// Fails unless every element of the peer's result matches ours, as closely as two right ones do.
pub(crate) fn agree<U: Real>(ours: &[U], peers: &[U], depth: usize) -> Result<()> {
    agree_within(ours, peers, depth, |_| 0.0)
}

/// The same, where each element may differ by `slack(index)` more.
pub(crate) fn agree_within<U: Real>(
    ours: &[U],
    peers: &[U],
    depth: usize,
    slack: impl Fn(usize) -> f64 + Sync,
) -> Result<()> {
    ours.par_iter().zip(peers).enumerate().try_for_each(|(index, (&ours, &peers))| {
        let (ours, peers): (f64, f64) = (ours.into(), peers.into());
        // A line of `depth` standard normal values has a norm near √depth, which matters only when it is long.
        let tolerance = 2.0 * tolerance::<U>(ours.abs().max(peers.abs()), depth as f64 + 16.0) + slack(index);
        ensure!((ours - peers).abs() <= tolerance, "element {index} of D is {ours}, but the peer's is {peers}");
        Ok(())
    })
}

fn tolerance<U: Real>(value: f64, norms: f64) -> f64 {
    U::ROUNDING * value.abs().max(U::SMALLEST_NORMAL) + SUM_TOLERANCE * norms
}

/// One random index from each `block` of `0..count`.
fn sample(count: usize, block: usize, seed: u64) -> impl IndexedParallelIterator<Item = usize> {
    let pick = move |start: usize| start + random(seed, start) as usize % block.min(count - start);
    (0..count).into_par_iter().step_by(block).map(pick)
}

/// Eight sums side by side, which the compiler can keep in vectors.
fn dot(left: &[f64], right: &[f64]) -> f64 {
    let ((left, left_tail), (right, right_tail)) = (left.as_chunks::<8>(), right.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (left, right) in left.iter().zip(right) {
        for lane in 0..8 {
            sums[lane] += left[lane] * right[lane];
        }
    }
    sums.into_iter().chain(left_tail.iter().zip(right_tail).map(|(left, right)| left * right)).sum()
}

fn add(left: Squares, right: Squares) -> Squares {
    [left[0] + right[0], left[1] + right[1]]
}

fn add_scaled(mut sum: Vec<f64>, scale: f64, values: &[f64]) -> Vec<f64> {
    sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += scale * value);
    sum
}

#[cfg(test)]
mod tests {
    use tile_cuda::bf16;

    use super::*;

    const M: usize = 70;
    const N: usize = 67;
    const K: usize = 100;

    /// Checks a product, in full and by sample, whose every element is `alter(row, column, its terms)`.
    fn verdicts(alter: impl Fn(usize, usize, &[f32]) -> f32) -> [bool; 2] {
        let (a, b) = (Operand::<bf16>::new(1, M, K), Operand::<bf16>::new(2, N, K));
        let (rows, columns) = (a.elements(true), b.elements(false));
        let element = |index: usize| {
            let (i, j) = (index / N, index % N);
            let terms: Vec<_> = (0..K).map(|k| rows[i * K + k].to_f32() * columns[k * N + j].to_f32()).collect();
            bf16::from_f32(alter(i, j, &terms))
        };
        let elements: Vec<_> = (0..M * N).map(element).collect();
        let d = Output { elements: &elements, steps: [N, 1] };
        [1, SAMPLE_BLOCK].map(|block| sampled_product(&a, &b, &d, block).is_ok())
    }

    fn sum(terms: &[f32]) -> f32 {
        terms.iter().sum()
    }

    #[test]
    fn a_right_product_passes() {
        assert_eq!(verdicts(|_, _, terms| sum(terms)), [true; 2]);
    }

    #[test]
    fn a_step_of_k_dropped_in_one_tile_fails() {
        let in_tile = |i, j| i / 16 == 2 && j / 8 == 3;
        assert_eq!(verdicts(|i, j, terms| sum(&terms[if in_tile(i, j) { 16 } else { 0 }..])), [false; 2]);
    }

    #[test]
    fn one_slightly_wrong_element_on_any_edge_fails() {
        for at in [(0, 40), (M - 1, 40), (40, 0), (40, N - 1)] {
            assert_eq!(verdicts(|i, j, terms| sum(terms) * if (i, j) == at { 1.02 } else { 1.0 }), [false; 2]);
        }
    }

    #[test]
    fn one_wrong_or_unwritten_element_inside_fails() {
        for fault in [10.0, f32::NAN] {
            assert_eq!(verdicts(|i, j, terms| sum(terms) + if (i, j) == (41, 23) { fault } else { 0.0 }), [false; 2]);
        }
    }

    #[test]
    fn an_epilogue_must_be_applied_to_the_edges_too() {
        let (a, b) = (Operand::<bf16>::new(1, M, K), Operand::<bf16>::new(2, N, K));
        let passes = |skipped: usize| {
            let bias = |index| if index == skipped { 0.0 } else { (index % N) as f64 };
            let element = |index: usize| bf16::round(dot(&a.line(index / N), &b.line(index % N)) + bias(index));
            let d = Output { elements: &(0..M * N).map(element).collect::<Vec<_>>(), steps: [N, 1] };
            finished_product(&a, &b, &d, |[_, column], sum, allowed| [sum + column as f64, allowed]).is_ok()
        };
        assert_eq!([M * N, M * N - 1].map(passes), [true, false]);
    }

    #[test]
    fn a_peer_may_differ_by_one_rounding_only() {
        let agrees = |peer| agree(&[bf16::from_f32(64.0)], &[bf16::from_f32(peer)], 4096).is_ok();
        assert_eq!([64.5, 65.0, f32::NAN].map(agrees), [true, false, false]);
    }
}
