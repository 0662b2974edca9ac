//! The kernels under test. Each scheme runs on each schedule that it has, and both the packed and the f64 ones have a
//! conjugate in every pair of layouts.

use std::sync::LazyLock;

use tile_cuda::Element;
use tile_cuda::prelude::*;

use super::placed::{self, NAN, Number};
use super::subject::{Lines, Mode, Subject};
use super::{bounds, exact};
use crate::harness::{Placing, compile_every_candidate, each_affordable};

/// Declares each spec, as `$module::Spec`, with the tests that all must pass.
macro_rules! subjects {
    ($($module:ident: $mode:ident $(on $architecture:ident)? {
        a: $a:ident<$input:ty, $a_layout:ident>, b: $b:ident<$same:ty, $b_layout:ident>,
        d: Matrix<$output:ty, $d_layout:ident>,
        $(conjugate: [$($conjugate:ident),*],)?
        $(method: $method:ident,)?
        $({ $($pins:tt)* })?
    })*) => {$(
        mod $module {
            use super::*;

            tile! {
                struct Spec: Gemm {
                    a: $a<$input, $a_layout>, b: $b<$same, $b_layout>, d: Matrix<$output, $d_layout>,
                    $(conjugate: [$($conjugate),*],)? $(method: $method,)? $($($pins)*)?
                }
            }

            pub(super) static CANDIDATES: LazyLock<Vec<Subject>> = LazyLock::new(|| {
                let emulated: &[Architecture] = &[$(Architecture::$architecture)?];
                let device = emulated.first().map_or_else(Device::from_env, |&other| Device::emulator(other)).unwrap();
                let conjugate: &[&str] = &[$($(stringify!($conjugate)),*)?];
                let subject = |(candidate, kernel): (_, Kernel<Spec<'static>>)| {
                    let stream = device.stream().unwrap();
                    let multiply = move |a: &Lines, b: &Lines, [of_a, of_b, of_d]: [Placing; 3]| {
                        let ([a_batches, m, k], [b_batches, n, _]) = (a.size, b.size);
                        let a = placed::$a::<$input, _>::new(&stream, a.size, of_a, |at, i, k| a.line(at, i)[k])?;
                        let size = [b_batches, k, n];
                        let b = placed::$b::<$input, _>::new(&stream, size, of_b, |at, k, j| b.line(at, j)[k])?;
                        let size = [a_batches.max(b_batches), m, n];
                        let mut d = placed::Matrix::new(&stream, size, of_d, |_, _, _| NAN)?;
                        kernel.launch(&stream, Spec { a: a.view()?, b: b.view()?, d: d.view_mut()? })?;
                        d.download(&stream)
                    };
                    Subject {
                        candidate,
                        mode: Mode::$mode,
                        is_complex: <$input>::TYPE.complex_part().is_some(),
                        conjugate: ["a", "b"].map(|factor| conjugate.contains(&factor)),
                        round: |value| <$input as Number>::nearest(value).widen(),
                        multiply: Box::new(multiply),
                    }
                };
                each_affordable(&Spec::load(&device).unwrap(), &device.stream().unwrap()).into_iter().map(subject).collect()
            });

            #[test]
            fn is_exact_on_small_integers() {
                CANDIDATES.iter().for_each(exact::with_no_conjugate_lost);
                CANDIDATES.iter().for_each(exact::at_every_kind_of_size);
            }

            #[test]
            fn keeps_its_bound() {
                CANDIDATES.iter().for_each(keeps_the_bound);
            }

            #[test]
            fn compiles_without_spills() {
                compile_every_candidate::<Spec>();
            }
        }
    )*};
}

fn keeps_the_bound(subject: &Subject) {
    bounds::on_normal_data(subject, [9, 7, 300]);
    bounds::on_positive_data(subject, 1);
    bounds::on_positive_data(subject, 300);
    bounds::with_infinities_and_nan(subject);
    if subject.mode != Mode::Halves {
        bounds::on_mixed_magnitudes(subject);
        bounds::at_the_ends_of_the_range(subject);
    }
}

subjects! {
    beams: Doubles {
        a: Matrix<Complex<f64>, ColumnMajor>, b: Matrix<Complex<f64>, ColumnMajor>,
        d: Matrix<Complex<f64>, ColumnMajor>,
        conjugate: [a],
    }
    c64_on_ampere: Doubles on Sm80 {
        a: Matrix<Complex<f64>, ColumnMajor>, b: Matrix<Complex<f64>, RowMajor>, d: Matrix<Complex<f64>, RowMajor>,
        conjugate: [b],
        { threadblock_shape: [32, 16, 8], operator_shape: [8, 8, 4], architectures: [sm_80] }
    }
    c64_gaussian: Gaussian {
        a: Matrix<Complex<f64>, RowMajor>, b: Matrix<Complex<f64>, ColumnMajor>, d: Matrix<Complex<f64>, RowMajor>,
        conjugate: [a, b], method: Gaussian,
        { threadblock_shape: [32, 32, 8], architectures: [sm_90a] }
    }
    c64_gaussian_planar: Gaussian {
        a: PlanarMatrix<Complex<f64>, RowMajor>, b: Matrix<Complex<f64>, RowMajor>,
        d: Matrix<Complex<f64>, ColumnMajor>,
        conjugate: [b], method: Gaussian,
        { threadblock_shape: [32, 16, 16], architectures: [sm_90a] }
    }
    c64_gaussian_planned: Gaussian {
        a: Matrix<Complex<f64>, RowMajor>, b: Matrix<Complex<f64>, RowMajor>, d: Matrix<Complex<f64>, RowMajor>,
        conjugate: [a], method: Gaussian,
        { architectures: [sm_90a] }
    }
    real_f64_planned: Doubles {
        a: Matrix<f64, ColumnMajor>, b: Matrix<f64, ColumnMajor>, d: Matrix<f64, RowMajor>,
        { architectures: [sm_90a] }
    }
    real_f64: Doubles {
        a: Matrix<f64, RowMajor>, b: Matrix<f64, RowMajor>, d: Matrix<f64, RowMajor>,
        { threadblock_shape: [32, 32, 16], architectures: [sm_90a] }
    }

    c32: SplitTf32 {
        a: Matrix<Complex<f32>, RowMajor>, b: Matrix<Complex<f32>, ColumnMajor>, d: Matrix<Complex<f32>, RowMajor>,
        { architectures: [sm_90a] }
    }
    c32_mma: SplitTf32 {
        a: Matrix<Complex<f32>, ColumnMajor>, b: Matrix<Complex<f32>, ColumnMajor>,
        d: Matrix<Complex<f32>, ColumnMajor>,
        conjugate: [a],
        { threadblock_shape: [32, 32, 32], operator_shape: [16, 8, 8], architectures: [sm_90a] }
    }
    c32_fast: SplitF16 {
        a: Matrix<Complex<f32>, ColumnMajor>, b: Matrix<Complex<f32>, RowMajor>, d: Matrix<Complex<f32>, ColumnMajor>,
        conjugate: [b], method: SplitF16,
        { threadblock_shape: [64, 32, 64], operator_shape: [64, 32, 16] }
    }
    c32_fast_mma: SplitF16 {
        a: PlanarMatrix<Complex<f32>, RowMajor>, b: Matrix<Complex<f32>, ColumnMajor>,
        d: Matrix<Complex<f32>, RowMajor>,
        conjugate: [a], method: SplitF16,
        { threadblock_shape: [32, 32, 64], operator_shape: [16, 8, 16], architectures: [sm_90a] }
    }
    c32_tf32: Tf32 {
        a: Matrix<Complex<f32>, RowMajor>, b: Matrix<Complex<f32>, RowMajor>, d: Matrix<Complex<f32>, RowMajor>,
        conjugate: [a, b], method: Tf32,
        { threadblock_shape: [64, 32, 32], operator_shape: [64, 32, 8] }
    }
    c32_tf32_mma: Tf32 {
        a: Matrix<Complex<f32>, ColumnMajor>, b: Matrix<Complex<f32>, RowMajor>, d: Matrix<Complex<f32>, ColumnMajor>,
        conjugate: [a], method: Tf32,
        { threadblock_shape: [16, 16, 16], operator_shape: [16, 8, 8], architectures: [sm_90a] }
    }
    c16_mma: Halves {
        a: Matrix<Complex<f16>, ColumnMajor>, b: Matrix<Complex<f16>, RowMajor>, d: Matrix<Complex<f32>, RowMajor>,
        conjugate: [a],
        { threadblock_shape: [16, 16, 16], operator_shape: [16, 8, 16], architectures: [sm_90a] }
    }
    cbf16: Halves {
        a: Matrix<Complex<bf16>, RowMajor>, b: Matrix<Complex<bf16>, ColumnMajor>, d: Matrix<Complex<f32>, RowMajor>,
        conjugate: [b],
        { threadblock_shape: [64, 16, 16], operator_shape: [64, 16, 16] }
    }
    c16: Halves {
        a: Matrix<Complex<f16>, RowMajor>, b: PlanarMatrix<Complex<f16>, RowMajor>,
        d: Matrix<Complex<f32>, ColumnMajor>,
        conjugate: [b],
        { threadblock_shape: [64, 32, 64], operator_shape: [64, 32, 16] }
    }
    cbf16_mma: Halves {
        a: Matrix<Complex<bf16>, ColumnMajor>, b: Matrix<Complex<bf16>, ColumnMajor>, d: Matrix<Complex<f32>, RowMajor>,
        conjugate: [a, b],
        { threadblock_shape: [32, 32, 32], operator_shape: [16, 8, 16], architectures: [sm_90a] }
    }

    real_f32: SplitTf32 {
        a: Matrix<f32, ColumnMajor>, b: Matrix<f32, ColumnMajor>, d: Matrix<f32, ColumnMajor>,
        { threadblock_shape: [64, 16, 32], operator_shape: [64, 16, 8] }
    }
    real_fast: SplitF16 {
        a: Matrix<f32, RowMajor>, b: Matrix<f32, RowMajor>, d: Matrix<f32, RowMajor>,
        method: SplitF16,
        { threadblock_shape: [64, 16, 64], operator_shape: [64, 16, 16] }
    }
    real_f32_mma: SplitTf32 {
        a: Matrix<f32, RowMajor>, b: Matrix<f32, ColumnMajor>, d: Matrix<f32, RowMajor>,
        { threadblock_shape: [16, 16, 32], operator_shape: [16, 8, 8], architectures: [sm_90a] }
    }
    real_fast_mma: SplitF16 {
        a: Matrix<f32, ColumnMajor>, b: Matrix<f32, ColumnMajor>, d: Matrix<f32, ColumnMajor>,
        method: SplitF16,
        { threadblock_shape: [16, 16, 64], operator_shape: [16, 8, 16], architectures: [sm_90a] }
    }
    // Where these factors are aligned, the TMA rounds them and they are not packed.
    real_tf32: Tf32 {
        a: Matrix<f32, RowMajor>, b: Matrix<f32, ColumnMajor>, d: Matrix<f32, RowMajor>,
        method: Tf32,
        { threadblock_shape: [64, 16, 32], operator_shape: [64, 16, 8] }
    }
    real_tf32_mma: Tf32 {
        a: Matrix<f32, RowMajor>, b: Matrix<f32, ColumnMajor>, d: Matrix<f32, RowMajor>,
        method: Tf32,
        { threadblock_shape: [32, 32, 32], operator_shape: [16, 8, 8], architectures: [sm_90a] }
    }
}

/// Summed wholly inside an H100's tensor cores, a split product would be off by 2e-5 here.
#[test]
fn a_long_sum_keeps_its_bound() {
    let (split, others) = (
        [&c32_mma::CANDIDATES, &c32_fast::CANDIDATES, &c32_fast_mma::CANDIDATES, &real_f32::CANDIDATES],
        [&c16::CANDIDATES, &real_tf32_mma::CANDIDATES, &c64_gaussian::CANDIDATES],
    );
    split.into_iter().for_each(|candidates| bounds::on_normal_data(&candidates[0], [5, 4, 16384]));
    others.into_iter().for_each(|candidates| bounds::on_normal_data(&candidates[0], [5, 4, 4096]));
    bounds::after_a_large_term(&c32_fast_mma::CANDIDATES[0]);
    bounds::after_a_large_term(&real_f32::CANDIDATES[0]);
}
