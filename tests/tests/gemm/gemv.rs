//! Products of one row or one column, which need no tensor cores.

use tile_cuda::__private::{LoadedGemm, Loads, each_candidate, each_slicing};
use tile_cuda::prelude::*;
use tile_cuda::{KernelSpec, Result};

use crate::harness::Placing::{Aligned, Packed, Unaligned};
use crate::harness::{Case, check, launches};
use crate::specs::Product;
use crate::unpacked::Real;

tile! {
    struct Overlap: Gemm {
        a: Matrix<Complex32, RowMajor>, b: Matrix<Complex32, ColumnMajor>, d: Matrix<Complex32, ColumnMajor>,
        conjugate: [a], epilogue: |acc, old: Old| acc + old, architectures: [sm_90a],
    }
    struct Wide: Gemm {
        a: Matrix<Complex64, RowMajor>, b: Matrix<Complex64, ColumnMajor>, d: Matrix<Complex64, RowMajor>,
        conjugate: [b], architectures: [sm_90a],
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
fn either_complex_operand_is_conjugated_whichever_is_the_vector() -> Result<()> {
    let (stream, mut random) = (Device::from_env()?.stream()?, fastrand::Rng::with_seed(3));
    let kernels = gemvs::<Overlap>(stream.device())?.into_iter().zip(gemvs::<Wide>(stream.device())?);
    for ((overlap, wide), [m, n, k]) in kernels.flat_map(|kernels| SHAPES.map(|shape| (kernels.clone(), shape))) {
        let mut number = |_| Complex32::new(random.i8(-9..=9).into(), random.i8(-9..=9).into());
        let [a, b, old] = [m * k, k * n, m * n].map(|count| (0..count).map(&mut number).collect::<Vec<_>>());
        let dot = |row: &[Complex32], column| row.iter().zip(column).map(|(a, b)| a.conj() * b).sum();
        let sums: Vec<Complex32> = a.chunks(k).flat_map(|row| b.chunks(k).map(|column| dot(row, column))).collect();

        let (on_a, on_b, mut d) = (stream.upload(&a)?, stream.upload(&b)?, stream.upload(&old)?);
        overlap.launch(&stream, Overlap { a: on_a.matrix(m, k)?, b: on_b.matrix(k, n)?, d: d.matrix_mut(m, n)? })?;
        assert_eq!(stream.download(&d)?, Vec::from_iter(sums.iter().zip(&old).map(|(sum, old)| sum + old)));

        let widen = |all: &[Complex32]| Vec::from_iter(all.iter().map(|z| Complex64::new(z.re.into(), z.im.into())));
        let (on_a, on_b, mut d) = (stream.upload(&widen(&a))?, stream.upload(&widen(&b))?, stream.zeros(m * n)?);
        wide.launch(&stream, Wide { a: on_a.matrix(m, k)?, b: on_b.matrix(k, n)?, d: d.matrix_mut(m, n)? })?;
        assert_eq!(stream.download(&d)?, Vec::from_iter(widen(&sums).iter().map(Complex64::conj)));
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
    for [m, n, k] in [[1, 4096, 4099], [4096, 1, 4099]] {
        let entries = launches(|device, function| {
            let (a, b, d) = (function.input("a", m * k)?, function.input("b", k * n)?, function.output("d", m * n)?);
            let arguments = Real { a: a.matrix(m, k)?, b: b.matrix(k, n)?, d: d.matrix_mut(m, n)? };
            Real::load(device)?.launch(function.stream(), arguments)
        })?;
        assert_eq!(entries[0], "item_Real_gemv");
    }
    Ok(())
}
