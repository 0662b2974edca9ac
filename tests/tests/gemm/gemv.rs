//! Products of one row or one column, which need no tensor cores.

use tile_cuda::__private::{LoadedGemm, Loads, each_candidate, each_slicing};
use tile_cuda::prelude::*;
use tile_cuda::{KernelSpec, Result};

use crate::harness::Placing::{Aligned, Packed, Unaligned};
use crate::harness::{Case, check, launches_of};
use crate::specs::Product;
use crate::unpacked::Real;

tile! {
    struct Overlap: Gemm {
        a: Matrix<Complex32, RowMajor>, b: Matrix<Complex32, ColumnMajor>, d: Matrix<Complex32, ColumnMajor>,
        conjugate: [a], epilogue: |acc, old: Old| acc + old, architectures: [sm_90a],
    }
    struct Doubles: Gemm {
        a: Matrix<f64, RowMajor>, b: Matrix<f64, ColumnMajor>, d: Matrix<f64, RowMajor>, architectures: [sm_90a],
    }
}

/// A row and a column, each with a ragged tile, and with a K that ends within a later round of loads.
const SHAPES: [[usize; 3]; 2] = [[1, 19, 601], [21, 1, 290]];

/// With K whole, and in slices.
fn gemvs<S: KernelSpec<Loaded = LoadedGemm>>(device: &Device) -> Result<[Kernel<S>; 2]> {
    let kernel = Kernel::<S>::load(device)?;
    let all = [each_candidate(&kernel), each_slicing(&kernel, 6)];
    Ok(all.map(|all| all.into_iter().find(|(candidate, _)| candidate.loads == Loads::Gemv).unwrap().1))
}

#[test]
fn a_row_or_a_column_is_exact_at_any_alignment() -> Result<()> {
    let stream = Device::from_env()?.stream()?;
    for kernel in gemvs::<Product>(stream.device())? {
        for shape in SHAPES.into_iter().chain([[1, 1, 1], [1, 3, 0], [1, 0, 5], [1, 16, 1024]]) {
            check(&stream, &kernel, "gemv", Case(shape, [1; 3], [Packed; 3]));
            check(&stream, &kernel, "gemv", Case(shape, [2, 1, 2], [Unaligned; 3]));
            check(&stream, &kernel, "gemv", Case(shape, [1, 2, 2], [Aligned, Unaligned, Aligned]));
        }
    }
    Ok(())
}

#[test]
fn the_conjugate_stays_with_its_operand_whichever_is_the_vector() -> Result<()> {
    let (stream, mut random) = (Device::from_env()?.stream()?, fastrand::Rng::with_seed(3));
    for kernel in gemvs::<Overlap>(stream.device())? {
        for [m, n, k] in SHAPES {
            let mut number = |_| Complex32::new(random.i8(-9..=9).into(), random.i8(-9..=9).into());
            let [a, b, old] = [m * k, k * n, m * n].map(|count| Vec::from_iter((0..count).map(&mut number)));
            let sum = |at: usize| (0..k).map(|step| a[at / n * k + step].conj() * b[at % n * k + step]).sum();
            let expected = Vec::from_iter((0..m * n).map(sum).zip(&old).map(|(sum, old): (Complex32, _)| sum + old));
            let (a, b, mut d) = (stream.upload(&a)?, stream.upload(&b)?, stream.upload(&old)?);
            kernel.launch(&stream, Overlap { a: a.matrix(m, k)?, b: b.matrix(k, n)?, d: d.matrix_mut(m, n)? })?;
            assert_eq!(stream.download(&d)?, expected);
        }
    }
    Ok(())
}

#[test]
fn f64_keeps_all_its_bits() -> Result<()> {
    let (stream, [m, n, k]) = (Device::from_env()?.stream()?, SHAPES[0]);
    let [a, b] = [m, n].map(|lines| Vec::from_iter((0..lines * k).map(|at| (at * 7919 % 1_000_003) as f64)));
    let expected = Vec::from_iter(b.chunks(k).map(|column| a.iter().zip(column).map(|(a, b)| a * b).sum::<f64>()));
    let (a, b) = (stream.upload(&a)?, stream.upload(&b)?);
    for kernel in gemvs::<Doubles>(stream.device())? {
        let mut d = stream.zeros(m * n)?;
        kernel.launch(&stream, Doubles { a: a.matrix(m, k)?, b: b.matrix(k, n)?, d: d.matrix_mut(m, n)? })?;
        assert_eq!(stream.download(&d)?, expected);
    }
    Ok(())
}

#[test]
fn a_long_sum_keeps_the_bound_of_f32() -> Result<()> {
    const K: usize = 1 << 17;
    let stream = Device::from_env()?.stream()?;
    // After a lane's first term, a running sum would round each of these away.
    let b: Vec<f32> = (0..K).map(|step| if step < 32 { 1.0 } else { f32::EPSILON / 2.0 }).collect();
    let exact: f64 = b.iter().copied().map(f64::from).sum();
    let (a, b, mut d) = (stream.upload(&vec![1.0; K])?, stream.upload(&b)?, stream.zeros(1)?);
    let [whole, _] = gemvs::<Real>(stream.device())?;
    whole.launch(&stream, Real { a: a.matrix(1, K)?, b: b.matrix(K, 1)?, d: d.matrix_mut(1, 1)? })?;
    let error = (f64::from(stream.download(&d)?[0]) - exact).abs();
    assert!(error <= (6 * 64 + K / 64 + 24) as f64 * f64::from(f32::EPSILON / 2.0) * exact, "{error}");
    Ok(())
}

#[test]
fn f32_is_not_packed_for_one_row_even_if_it_is_unaligned() -> Result<()> {
    for shape in [[1, 4096, 4099], [4096, 1, 4099]] {
        assert_eq!(launches_of::<Real>(shape)?[0], "item_Real_gemv");
    }
    Ok(())
}
