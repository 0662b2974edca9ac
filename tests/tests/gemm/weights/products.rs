//! Every kernel for packed weights, and every way to group them.

use tile_cuda::__private::each_candidate;
use tile_cuda::prelude::*;
use tile_cuda::weights::{Axes, Format};
use tile_cuda::{MatrixLayout, Result};

use super::harness::{Case, Subject, check, check_every_candidate};
use super::layer::Grouping::{ActOrder, Of, Uneven, WholeColumn};
use super::layer::Layer;
use crate::harness::{Float, Placing, compile_every_candidate};

macro_rules! subjects {
    ($($tests:ident: $name:ident($input:ident, $a:ident -> $output:ident, $d:ident) { $($pins:tt)* })*) => {
        tile! {$(
            pub(crate) struct $name: Gemm {
                a: Matrix<$input, $a>, b: PackedWeights<u4, $input>, d: Matrix<$output, $d>, $($pins)*
            }
        )*}

        $(
            impl Subject for $name<'static> {
                type Input = $input;
                type Output = $output;
                type A = $a;
                type D = $d;

                fn arguments<'a>(
                    a: Matrix<'a, $input, $a>,
                    b: &'a PackedWeights<u4, $input>,
                    d: MatrixMut<'a, $output, $d>,
                ) -> $name<'a> {
                    $name { a, b, d }
                }
            }

            mod $tests {
                use super::*;

                #[test]
                fn is_exact() {
                    check_every_candidate::<$name>(&Device::from_env().unwrap());
                }

                #[test]
                fn multiplies_by_the_dequantised_weights() -> Result<()> {
                    check_dequantised::<$name>()
                }

                #[test]
                fn compiles_without_spills() {
                    compile_every_candidate::<$name>();
                }
            }
        )*
    };
}

subjects! {
    planned: Planned(bf16, RowMajor -> bf16, RowMajor) { architectures: [sm_86, sm_90a] }
    mma: Mma(f16, ColumnMajor -> f32, ColumnMajor) {
        threadblock_shape: [64, 16, 128], operator_shape: [16, 8, 16], architectures: [sm_90a],
    }
    wgmma: Wgmma(f16, RowMajor -> f32, RowMajor) { threadblock_shape: [128, 32, 64], operator_shape: [64, 32, 16] }
}

/// The identity's product is the weights. Their scales have every bit in use, and some are subnormal.
fn check_dequantised<S: Subject>() -> Result<()> {
    let (stream, [k, n]) = (Device::from_env()?.stream()?, [64, 32]);
    let (mut layer, mut random) = (Layer::random([k, n], Of(32), true), fastrand::Rng::with_seed(4));
    layer.scales.fill_with(|| f16::from_bits(random.u16(..0x6800)));
    layer.scales[..2].copy_from_slice(&[1, 0x3ff].map(f16::from_bits));
    let weights = layer.import::<S::Input>(Format::Awq)?;
    let identity: Vec<_> = (0..k * k).map(|at| Float::nearest(f32::from(at % (k + 1) == 0))).collect();
    let (a, b, expected) = (stream.upload(&identity)?, weights.upload(&stream)?, weights.dequantise(Axes::KByN));
    for (candidate, kernel) in each_candidate(&Kernel::<S>::load(stream.device())?) {
        if candidate.most_splits == 1 {
            let mut d = stream.zeros(k * n)?;
            kernel.launch(&stream, S::arguments(a.matrix(k, k)?, &b, d.matrix_mut(k, n)?))?;
            let (found, stride) = (stream.download(&d)?, S::D::packed_stride([k, n]));
            for (at, &expected) in expected.iter().enumerate() {
                let found = found[S::D::offset([at / n, at % n], stride)];
                assert_eq!(found.into(), expected.into(), "weight {at} in {}", candidate.entry);
            }
        }
    }
    Ok(())
}

#[test]
fn every_grouping_is_exact_with_zero_points_and_without() -> Result<()> {
    let stream = Device::from_env()?.stream()?;
    let (mma, wgmma) = (Mma::load(stream.device())?, Wgmma::load(stream.device())?);
    for grouping in [Of(32), Of(64), Of(128), WholeColumn, Of(96), Of(16), Of(50), ActOrder(128), Uneven(5)] {
        for has_zero_points in [false, true] {
            let case = Case { has_zero_points, ..Case::new([5, 19, 333], grouping) };
            check(&stream, &mma, "Mma", case);
            check(&stream, &wgmma, "Wgmma", case);
        }
    }
    Ok(())
}

#[test]
fn one_kernel_takes_any_m() -> Result<()> {
    let stream = Device::from_env()?.stream()?;
    let kernel = Planned::load(stream.device())?;
    for m in [0, 1, 2, 7, 8, 9, 16, 17, 33, 64, 65, 129, 257] {
        check(&stream, &kernel, "Planned", Case { placing: [Placing::Packed; 2], ..Case::new([m, 24, 200], Of(128)) });
    }
    Ok(())
}

#[test]
fn a_is_gathered_or_aligned_from_either_layout_wherever_it_lies() -> Result<()> {
    let stream = Device::from_env()?.stream()?;
    let (mma, wgmma) = (Mma::load(stream.device())?, Wgmma::load(stream.device())?);
    // Each reaches past the first tile of a gather, in one layout or the other.
    for (shape, batches) in [([67, 9, 131], [2, 2]), ([2, 9, 4201], [1, 2]), ([0, 9, 70], [1, 1]), ([3, 9, 70], [0, 0])]
    {
        for (grouping, placing) in
            [(ActOrder(32), Placing::Unaligned), (Uneven(3), Placing::Aligned), (Of(64), Placing::Packed)]
        {
            let case = Case { batches, placing: [placing, Placing::Packed], ..Case::new(shape, grouping) };
            check(&stream, &mma, "Mma", case);
            check(&stream, &wgmma, "Wgmma", case);
        }
    }
    Ok(())
}

#[test]
fn the_candidates_for_little_shared_memory_are_exact_within_it() {
    check_every_candidate::<Planned>(&Device::emulator(Architecture::Sm86).unwrap());
}

#[test]
fn a_tuned_kernel_is_exact_and_tuning_leaves_d_alone() -> Result<()> {
    let (stream, shape @ [m, n, k]) = (Device::from_env()?.stream()?, [9, 40, 520]);
    let (kernel, a, mut d) =
        (Planned::load(stream.device())?, stream.upload(&vec![bf16::ONE; m * k])?, stream.zeros(m * n)?);
    for grouping in [Of(128), ActOrder(128)] {
        let b = &Layer::random([k, n], grouping, true).import(Format::Gptq)?.upload(&stream)?;
        let tuned = kernel.tune(&stream, Planned { a: a.matrix(m, k)?, b, d: d.matrix_mut(m, n)? })?;
        assert_eq!(stream.download(&d)?, vec![bf16::ZERO; m * n]);
        check(&stream, &tuned, "tuned", Case::new(shape, grouping));
    }
    Ok(())
}
