//! Epilogues of integer sums, and outputs and inputs that are interleaved or smaller than a byte.

use fastrand::Rng;
use tile_cuda::__private::{LoadedGemm, each_candidate};
use tile_cuda::prelude::*;
use tile_cuda::{KernelSpec, Result};

use super::laid::Laid;
use crate::harness::compile_every_candidate;

tile! {
    /// Every candidate, some of whose warps have only part of a group.
    struct Nibbles: Gemm {
        a: Matrix<i8, RowMajor>, b: Matrix<i8, ColumnMajor>, d: Matrix<i4, ColumnMajorInterleaved<64>>,
        epilogue: |acc, scale: f32| acc as f32 * scale,
    }

    /// Activations with a zero point for each row, scales for rows and columns, and a zero point for the output.
    struct Requantise: Gemm {
        a: Matrix<i8, RowMajor>, b: Matrix<i8, ColumnMajor>, d: Matrix<i8, ColumnMajorInterleaved<32>>,
        threadblock_shape: [64, 128, 128],
        epilogue: |acc, zero: PerRow<i8>, sums: PerColumn<i32>, rows: PerRow<f32>, columns: PerColumn<e5m2>,
                   skip: Matrix<u4, RowMajorInterleaved<32>>, shift: u8| {
            (acc - zero * sums) as f32 * rows * columns + (skip + shift) as f32
        },
    }

    /// The tile that leaves the epilogue the fewest registers.
    struct Largest: Gemm {
        a: Matrix<i8, RowMajor>, b: Matrix<i8, ColumnMajor>, d: Matrix<i8, ColumnMajorInterleaved<32>>,
        threadblock_shape: [128, 256, 128], architectures: [sm_90a],
        epilogue: |acc, rows: PerRow<f32>, columns: PerColumn<f32>| acc as f32 * rows * columns,
    }

    struct Rows: Gemm {
        a: Matrix<i8, RowMajor>, b: Matrix<i8, ColumnMajor>, d: Matrix<u4, RowMajor>,
        threadblock_shape: [16, 128, 32], warp_shape: [16, 64, 32], operator_shape: [16, 8, 32],
        epilogue: |acc, old: Old, skip: Matrix<i4, ColumnMajor>, signs: Matrix<u1, ColumnMajor>| {
            (acc >> 10) + old + skip * (2 * signs - 1)
        },
    }

    struct Columns: Gemm {
        a: Matrix<i8, RowMajor>, b: Matrix<i8, ColumnMajor>, d: Matrix<i4, ColumnMajor>,
        threadblock_shape: [32, 48, 32], warp_shape: [16, 48, 32], operator_shape: [16, 8, 32],
        epilogue: |acc, skip: Matrix<e4m3, ColumnMajorInterleaved<4>>| acc as f32 / 1024.0 + skip,
    }

    struct Signs: Gemm {
        a: Matrix<i8, RowMajor>, b: Matrix<i8, ColumnMajor>, d: Matrix<u1, RowMajor>,
        threadblock_shape: [16, 64, 32], warp_shape: [16, 64, 32], operator_shape: [16, 8, 32],
    }

    struct Update: Gemm {
        a: Matrix<i8, RowMajor>, b: Matrix<i8, ColumnMajor>, d: Matrix<i32, RowMajor>,
        threadblock_shape: [16, 8, 32], warp_shape: [16, 8, 32], operator_shape: [16, 8, 32], epilogue: Blas,
    }

    struct UpdateFloats: Gemm {
        a: Matrix<i8, RowMajor>, b: Matrix<i8, ColumnMajor>, d: Matrix<f32, RowMajor>,
        threadblock_shape: [16, 8, 32], warp_shape: [16, 8, 32], operator_shape: [16, 8, 32], epilogue: Blas,
    }

    struct Bytes: Gemm {
        a: Matrix<i8, RowMajor>, b: Matrix<i8, ColumnMajor>, d: Matrix<i8, RowMajor>,
        threadblock_shape: [16, 32, 32], warp_shape: [16, 16, 32], operator_shape: [16, 8, 32],
    }
}

/// The factors of one launch, and how its other arguments are to lie.
struct Case {
    name: &'static str,
    a: Laid<i8, RowMajor>,
    b: Laid<i8, ColumnMajor>,
    /// Batches, M and N.
    size: [usize; 3],
    is_aligned: bool,
}

const DEPTH: usize = 2;

impl Case {
    fn sum(&self, [batch, row, column]: [usize; 3]) -> i32 {
        let term = |step| i32::from(self.a.at([batch, row, step])) * i32::from(self.b.at([0, step, column]));
        (0..DEPTH).map(term).sum()
    }
}

fn for_every_case<S: KernelSpec<Loaded = LoadedGemm>>(
    check: impl Fn(&Stream, &Kernel<S>, &Case, &mut Rng) -> Result<()>,
) -> Result<()> {
    let (stream, mut random) = (Device::from_env()?.stream()?, Rng::with_seed(1));
    let routes = each_candidate(&Kernel::<S>::load(stream.device())?);
    for (candidate, kernel) in routes.into_iter().filter(|(candidate, _)| candidate.most_splits == 1) {
        let [m, n, _] = candidate.tile;
        // Whole vectors beside edges that split a byte and a group; no vectors; and vectors up to a ragged edge.
        for (size, is_aligned) in [([1, m + 3, n + 9], true), ([2, 19, 67], false), ([2, 48, 96], true)] {
            let a = Laid::new(&stream, [size[0], size[1], DEPTH], true, || random.i8(..))?;
            let b = Laid::new(&stream, [1, DEPTH, size[2]], true, || random.i8(..))?;
            check(&stream, &kernel, &Case { name: candidate.entry, a, b, size, is_aligned }, &mut random)?;
        }
    }
    Ok(())
}

#[test]
fn interleaved_nibbles_leave_every_candidate() -> Result<()> {
    for_every_case::<Nibbles>(|stream, kernel, case, random| {
        let mut d = Laid::new(stream, case.size, case.is_aligned, || i4::wrapping(random.i32(..)))?;
        kernel.launch(stream, Nibbles { a: case.a.view()?, b: case.b.view()?, d: d.view_mut()?, scale: 0.0005 })?;
        d.assert(stream, case.name, |place, found| {
            f32::from(found) == (case.sum(place) as f32 * 0.0005).round_ties_even().clamp(-8.0, 7.0)
        })
    })
}

#[test]
fn zero_points_and_scales_reach_an_interleaved_output() -> Result<()> {
    for_every_case::<Requantise>(|stream, kernel, case @ &Case { size: size @ [_, m, n], is_aligned, .. }, random| {
        let zero = Laid::<_, RowMajor>::new(stream, [1, 1, m], is_aligned, || random.i8(..))?;
        let sums = Laid::<_, RowMajor>::new(stream, [1, 1, n], is_aligned, || random.i32(-99..99))?;
        let rows = Laid::<_, RowMajor>::new(stream, [1, 1, m], is_aligned, || random.f32() / 32.0)?;
        let columns = Laid::<_, RowMajor>::new(stream, [1, 1, n], is_aligned, || e5m2::from_f32(random.f32()))?;
        let skip = Laid::new(stream, size, is_aligned, || u4::wrapping(random.i32(..)))?;
        let mut d = Laid::new(stream, size, is_aligned, || random.i8(..))?;
        let arguments = Requantise {
            a: case.a.view()?,
            b: case.b.view()?,
            d: d.view_mut()?,
            zero: zero.vector()?,
            sums: sums.vector()?,
            rows: rows.vector()?,
            columns: columns.vector()?,
            skip: skip.view()?,
            shift: 3,
        };
        kernel.launch(stream, arguments)?;
        d.assert(stream, case.name, |place @ [_, row, column], found| {
            let (i, j, skip) = ([0, 0, row], [0, 0, column], skip.at(place));
            found == Requantise::epilogue(case.sum(place), zero.at(i), sums.at(j), rows.at(i), columns.at(j), skip, 3)
        })
    })
}

#[test]
fn rows_of_nibbles_are_updated_and_their_neighbours_are_not() -> Result<()> {
    for_every_case::<Rows>(|stream, kernel, case @ &Case { size, is_aligned, .. }, random| {
        let skip = Laid::new(stream, size, is_aligned, || i4::wrapping(random.i32(..)))?;
        let signs = Laid::new(stream, size, is_aligned, || u1::from(random.bool()))?;
        let mut d = Laid::new(stream, size, is_aligned, || u4::wrapping(random.i32(..)))?;
        let (a, b) = (case.a.view()?, case.b.view()?);
        kernel.launch(stream, Rows { a, b, d: d.view_mut()?, skip: skip.view()?, signs: signs.view()? })?;
        d.assert(stream, case.name, |place, found| {
            found == Rows::epilogue(case.sum(place), d.at(place), skip.at(place), signs.at(place))
        })
    })
}

#[test]
fn columns_of_nibbles_are_written_and_their_neighbours_are_not() -> Result<()> {
    for_every_case::<Columns>(|stream, kernel, case @ &Case { size, is_aligned, .. }, random| {
        let skip = Laid::new(stream, size, is_aligned, || e4m3::from_bits(random.u8(..)))?;
        let mut d = Laid::new(stream, size, is_aligned, || i4::wrapping(random.i32(..)))?;
        kernel
            .launch(stream, Columns { a: case.a.view()?, b: case.b.view()?, d: d.view_mut()?, skip: skip.view()? })?;
        d.assert(stream, case.name, |place, found| found == Columns::epilogue(case.sum(place), skip.at(place)))
    })
}

#[test]
fn a_sum_saturates_to_one_bit() -> Result<()> {
    for_every_case::<Signs>(|stream, kernel, case, random| {
        let mut d = Laid::new(stream, case.size, case.is_aligned, || u1::from(random.bool()))?;
        kernel.launch(stream, Signs { a: case.a.view()?, b: case.b.view()?, d: d.view_mut()? })?;
        d.assert(stream, case.name, |place, found| bool::from(found) == (case.sum(place) > 0))
    })
}

#[test]
fn the_blas_form_keeps_every_bit_of_a_large_sum() -> Result<()> {
    const K: usize = 1041;
    let stream = Device::from_env()?.stream()?;
    let (factor, mut d) = (stream.upload(&[127; 3 * K])?, stream.upload(&[(1 << 28) + 1, -1, i32::MAX])?);
    let (a, b) = (factor.matrix(1, K)?, factor.matrix(K, 3)?);
    Update::load(stream.device())?.launch(&stream, Update { a, b, d: d.matrix_mut(1, 3)?, alpha: 3, beta: 2 })?;
    let sum = 127 * 127 * K as i32;
    assert!(sum > 1 << 24 && sum % 2 == 1);
    assert_eq!(stream.download(&d)?, [3 * sum + (1 << 29) + 2, 3 * sum - 2, i32::MAX]);
    assert_eq!(UpdateFloats::epilogue((1 << 24) + 1, 1, -1, 16777216.0), 1.0);
    assert_eq!([UpdateFloats::epilogue(3, 2, 1, 0.5), UpdateFloats::epilogue(3, 2, 0, f32::NAN)], [6.5, 6.0]);
    Ok(())
}

#[test]
fn a_sum_of_200_is_127_in_all_of_17_columns() -> Result<()> {
    let stream = Device::from_env()?.stream()?;
    let (a, b, mut d) = (stream.upload(&[20, -20])?, stream.upload(&[10; 17])?, stream.zeros(64)?);
    let arguments =
        Bytes { a: a.matrix(2, 1)?, b: b.matrix(1, 17)?, d: d.as_mut_slice().strided_matrix_mut(2, 17, 32)? };
    Bytes::load(stream.device())?.launch(&stream, arguments)?;
    assert_eq!(stream.download(&d)?, [[127; 17].as_slice(), &[0; 15], &[-128; 17], &[0; 15]].concat());
    Ok(())
}

#[test]
fn results_round_to_even_and_saturate() {
    let nibbles = [-17, -3, 1, 3, 5, 15].map(|sum| Nibbles::epilogue(sum, 0.5).get());
    assert_eq!((nibbles, Nibbles::epilogue(1, f32::NAN).get()), ([-8, -2, 0, 2, 2, 7], 0));
    let unsigned = [-1, 15, 16].map(|sum| Rows::epilogue(sum << 10, u4::MIN, i4::wrapping(0), u1::MIN).get());
    assert_eq!(unsigned, [0, 15, 15]);
}

#[test]
fn interleaved_outputs_compile_without_spills() {
    compile_every_candidate::<Largest>();
}
