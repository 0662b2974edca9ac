//! The ends of the ranges, and what a launch refuses.

use std::sync::LazyLock;

use tile_cuda::__private::{GemmSpec, Preparation, compile};
use tile_cuda::prelude::*;
use tile_cuda::{ErrorKind, Result};

use super::harness::{Subject, check_lines};
use super::specs::{Bits, Bytes, FastFloats, Floats, Grouped, Interleaved, Nibbles, TransposedBytes, Widened};
use crate::harness::{Case, Placing, each_affordable, launches};

static DEVICE: LazyLock<Device> = LazyLock::new(|| Device::from_env().unwrap());
// These have many candidates, which tests that run side by side would each compile.
static BYTES: LazyLock<Kernel<Bytes<'static>>> = LazyLock::new(|| Bytes::load(&DEVICE).unwrap());
static FLOATS: LazyLock<Kernel<Floats<'static>>> = LazyLock::new(|| Floats::load(&DEVICE).unwrap());

fn stream() -> Stream {
    DEVICE.stream().unwrap()
}

/// One row of `left` by one column of `right`.
fn check_constant<S: Subject>(kernel: &Kernel<S>, depth: usize, [left, right]: [i32; 2]) -> Result<()> {
    let (stream, case) = (stream(), Case([1, 1, depth], [1; 3], [Placing::Packed; 3]));
    check_lines(&stream, kernel, S::NAME, case, [&[vec![left; depth]], &[vec![right; depth]]])
}

#[test]
fn sums_are_exact_up_to_the_greatest_depth_and_refused_past_it() -> Result<()> {
    // The first is odd and above 2²⁴, which no f32 holds.
    check_constant(&BYTES, 601, [255, 127])?;
    check_constant(&BYTES, 65_793, [255, -128])?;
    assert_eq!(
        check_constant(&BYTES, 65_794, [0, 0]).unwrap_err().to_string(),
        "Bytes: `a` has 65794 columns, but an i32 is sure to hold only 65793 products of u8 and i8; split K, or \
         accept sums modulo 2^32 with `method: Wrapping`"
    );
    Ok(())
}

#[test]
fn wrapping_sums_take_any_depth() -> Result<()> {
    check_constant(&TransposedBytes::load(&DEVICE)?, 65_801, [-128, 255])
}

#[test]
fn the_greatest_depths_are_those_of_the_manual() {
    let depth = |preparation| match preparation {
        Preparation::Pack(scheme, _) => scheme.greatest_depth(),
        _ => panic!("{preparation:?} does not pack"),
    };
    let found = [Interleaved::PREPARATION, Nibbles::PREPARATION, Bits::PREPARATION, Floats::PREPARATION].map(depth);
    assert_eq!(found, [Some(2_097_151), Some(17_895_697), Some(2_147_483_647), None]);
}

#[test]
fn every_pair_of_8_bit_floats_has_its_exact_product() -> Result<()> {
    let stream = stream();
    let (left, right): (Vec<_>, Vec<_>) = (0..=255).map(|bits| (e4m3::from_bits(bits), e5m2::from_bits(bits))).unzip();
    let (a, b, mut d) = (stream.upload(&left)?, stream.upload(&right)?, stream.zeros(256 * 256)?);
    let arguments = Floats { a: a.matrix(256, 1)?, b: b.matrix(1, 256)?, d: d.matrix_mut(256, 256)? };
    FLOATS.launch(&stream, arguments)?;
    for (index, found) in stream.download(&d)?.into_iter().enumerate() {
        let (a, b) = (left[index / 256].to_f32(), right[index % 256].to_f32());
        assert!(found == a * b || found.is_nan() && (a * b).is_nan(), "{a} times {b} is not {found}");
    }
    Ok(())
}

/// Hopper's tensor cores drop every 1 that they add to 2¹⁶, so only those in its own interval may be lost.
#[test]
fn a_large_8_bit_product_swallows_only_the_terms_of_its_own_interval() -> Result<()> {
    let (stream, depth) = (stream(), 2048);
    let value = |step| if step == 0 { 256.0 } else { 1.0 };
    let a = stream.upload(&(0..depth).map(|step| e4m3::from_f32(value(step))).collect::<Vec<_>>())?;
    let b = stream.upload(&(0..depth).map(|step| e5m2::from_f32(value(step))).collect::<Vec<_>>())?;
    for (candidate, kernel) in each_affordable(&FLOATS, &stream) {
        let mut d = stream.zeros(1)?;
        kernel.launch(&stream, Floats { a: a.matrix(1, depth)?, b: b.matrix(depth, 1)?, d: d.matrix_mut(1, 1)? })?;
        let lost = 65536.0 + (depth - 1) as f32 - stream.download(&d)?[0];
        assert!((0.0..128.0).contains(&lost), "{} loses {lost}", candidate.entry);
    }
    Ok(())
}

#[test]
fn a_card_without_8_bit_floats_refuses_them() -> Result<()> {
    tile! {
        struct Anywhere: Gemm {
            a: Matrix<e4m3, RowMajor>, b: Matrix<e4m3, ColumnMajor>, d: Matrix<f32, RowMajor>, warp_shape: [16, 8, 32],
        }
    }
    let Err(error) = Anywhere::load(&Device::emulator(Architecture::Sm86)?) else { panic!("it loads") };
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(error.to_string().contains("planned for sm_89, sm_90a, sm_120, but this device is sm_86"), "{error}");
    Ok(())
}

#[test]
fn only_a_factor_that_cannot_be_read_in_place_takes_scratch() -> Result<()> {
    let stream = stream();
    let (a, b, mut d) = (stream.zeros(9999)?, stream.zeros(9999)?, stream.zeros(99)?);
    let mut bytes = |start: usize, depth: usize, stride: usize| -> Result<usize> {
        let (a, b) = (a.slice(start..)?.strided_matrix(3, depth, stride)?, b.strided_matrix(depth, 5, 208)?);
        Ok(BYTES.scratch_bytes(&Bytes { a, b, d: d.matrix_mut(3, 5)? }))
    };
    assert_eq!([bytes(16, 199, 208)?, bytes(1, 199, 208)?, bytes(0, 199, 199)?], [0, 3 * 256 + 128, 3 * 256 + 128]);

    // The byte that ends a line of bits may hold others that are not the matrix's.
    let (a, kernel) = (stream.zeros(9999)?, Bits::load(stream.device())?);
    let mut bytes = |depth: usize| -> Result<usize> {
        let (a, b) = (a.strided_matrix(8, depth, 128)?, a.matrix(depth, 8)?);
        Ok(kernel.scratch_bytes(&Bits { a, b, d: d.matrix_mut(8, 8)? }))
    };
    assert_eq!([bytes(120)?, bytes(121)?], [2 * 128, 3 * 128]);
    Ok(())
}

#[test]
fn groups_along_k_are_read_in_place_by_mma_sync() -> Result<()> {
    let stream = stream();
    let (memory, mut d) = (stream.zeros(9999)?, stream.zeros(99)?);
    let kernel = Grouped::load(stream.device())?;
    let mut bytes = |start: usize| -> Result<usize> {
        let (a, b) = (memory.matrix(3, 199)?, memory.slice(start..)?.matrix(199, 5)?);
        Ok(kernel.scratch_bytes(&Grouped { a, b, d: d.matrix_mut(3, 5)? }))
    };
    assert_eq!([bytes(16)?, bytes(1)?], [0, 5 * 256 + 128]);
    Ok(())
}

#[test]
fn a_planned_spec_can_read_groups_in_place_on_every_card() {
    tile! {
        struct Planned: Gemm {
            a: Matrix<i8, ColumnMajorInterleaved<32>>, b: Matrix<i8, RowMajorInterleaved<32>>, d: Matrix<i32, RowMajor>,
        }
    }
    for architecture in Architecture::ALL {
        let own = Planned::CANDIDATES.iter().filter(|candidate| candidate.architectures.contains(architecture));
        let heights: Vec<_> = own.filter(|each| each.groups == [32; 2]).map(|each| each.tile[0]).collect();
        assert!([16, 64, 128].iter().all(|height| heights.contains(height)), "{architecture}: {heights:?}");
    }
}

#[test]
fn the_packing_kernels_compile_for_a_gpu_without_spills() {
    let specs = [TransposedBytes::PREPARATION, Interleaved::PREPARATION, Widened::PREPARATION, FastFloats::PREPARATION];
    let kernels = specs.into_iter().flat_map(|preparation| match preparation {
        Preparation::Pack(_, kernels) => kernels,
        _ => panic!("{preparation:?} does not pack"),
    });
    let mut kernels: Vec<_> = kernels.flatten().collect();
    kernels.dedup_by_key(|pack| pack.source);
    for pack in kernels {
        let compiled = compile(pack.kernel.entry, pack.source, Architecture::Sm90a).unwrap();
        assert_eq!((compiled.spilled_bytes(), compiled.stack_bytes()), (Some(0), Some(0)), "{}", compiled.log);
    }
}

#[test]
fn thin_tiles_take_8_bit_floats_only_with_the_shortest_k() -> Result<()> {
    let is_thin = |k: usize| {
        let (m, n) = (1 << 18, 32);
        let all = launches(|device, function| {
            let (a, b, d) = (function.input("a", m * k)?, function.input("b", k * n)?, function.output("d", m * n)?);
            let arguments = Floats { a: a.matrix(m, k)?, b: b.matrix(k, n)?, d: d.matrix_mut(m, n)? };
            Floats::load(device)?.launch(function.stream(), arguments)
        });
        all.map(|all| all[0].contains("_mma_256x32x"))
    };
    assert_eq!([is_thin(32)?, is_thin(128)?], [true, false]);
    Ok(())
}
