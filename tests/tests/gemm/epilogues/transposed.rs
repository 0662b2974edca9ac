//! A tile of the transposed product still gives each input its own row and column.

use tile_cuda::__private::each_candidate;
use tile_cuda::Result;
use tile_cuda::prelude::*;

use crate::harness::thinned;

tile! {
    struct Update: Gemm {
        a: Matrix<f16, RowMajor>, b: Matrix<f16, RowMajor>, d: Matrix<f32, RowMajor>, architectures: [sm_90a],
        epilogue: |acc, scale: f32, down: PerRow<f32>, across: PerColumn<f32>, old: Old| {
            scale * acc + down + 2.0 * across + old
        },
    }
}

#[test]
fn vectors_scalars_and_the_old_output_reach_their_elements() -> Result<()> {
    let (stream, [m, n, k]) = (Device::from_env()?.stream()?, [171, 136, 72]);
    let numbers = |count: usize, period: usize| (0..count).map(|at| (at % period) as f32).collect::<Vec<_>>();
    let (a, b, old) = (numbers(m * k, 7), numbers(k * n, 5), numbers(m * n, 1009));
    let halves = |values: &[f32]| stream.upload(&values.iter().copied().map(f16::from_f32).collect::<Vec<_>>());
    let (on_a, on_b) = (halves(&a)?, halves(&b)?);
    let (down, across) = (stream.upload(&numbers(m, m))?, stream.upload(&numbers(n, n))?);
    let element = |at: usize| {
        let (row, column) = (at / n, at % n);
        let sum: f32 = (0..k).map(|step| a[row * k + step] * b[step * n + column]).sum();
        3.0 * sum + row as f32 + 2.0 * column as f32 + old[at]
    };
    let (expected, mut tried) = ((0..m * n).map(element).collect::<Vec<_>>(), 0);
    for (candidate, kernel) in thinned::<Update, _>(each_candidate(&Update::load(stream.device())?), &stream) {
        if !candidate.is_transposed || candidate.most_splits > 1 {
            continue;
        }
        let mut d = stream.upload(&old)?;
        let (a, b, down, across) = (on_a.matrix(m, k)?, on_b.matrix(k, n)?, down.as_slice(), across.as_slice());
        kernel.launch(&stream, Update { a, b, d: d.matrix_mut(m, n)?, scale: 3.0, down, across })?;
        assert!(stream.download(&d)? == expected, "{}", candidate.entry);
        tried += 1;
    }
    assert!(tried > 0, "the spec has no transposed tile");
    Ok(())
}
