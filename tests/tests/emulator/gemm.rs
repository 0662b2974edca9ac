//! Faults planted in the shipped GEMM kernels, by editing their text.

use tile_cuda::__private::{GemmSpec, HEADERS, LoadedGemm};
use tile_cuda::Result;
use tile_cuda::prelude::*;

use crate::harness::{assert_fails, emulator};

tile! {
    struct Multistage: Gemm {
        a: Matrix<bf16, RowMajor>, b: Matrix<bf16, ColumnMajor>, d: Matrix<f32, RowMajor>,
        threadblock_shape: [64, 64, 32], warp_shape: [32, 32, 32], operator_shape: [16, 8, 16], stages: 3,
    }
    struct WarpSpecialised: Gemm {
        a: Matrix<bf16, RowMajor>, b: Matrix<bf16, ColumnMajor>, d: Matrix<f32, RowMajor>,
        threadblock_shape: [64, 32, 64], operator_shape: [64, 32, 16], cluster_shape: [2, 1], stages: 3,
    }
}

/// The last tile of rows is ragged, and K goes round the ring of stages more than once.
const M: usize = 120;
const N: usize = 32;
const K: usize = 448;
const SEEDS: usize = 8;

/// A spec's first candidate, with `from` replaced by `to` in its source and its schedule's headers.
struct Mutant(LoadedGemm, Stream);

impl Mutant {
    fn new<S: GemmSpec>(from: &str, to: &str) -> Self {
        let mut source = S::SOURCE.to_string();
        for file in [
            "multistage/schedule.cuh",
            "warp_specialised/schedule.cuh",
            "warp_specialised/producer.cuh",
            "warp_specialised/wgmma_multiplier.cuh",
            "gemm/epilogue.cuh",
            "gemm/epilogue_inputs.cuh",
            "gemm/passage.cuh",
        ] {
            let (name, text) = HEADERS.iter().find(|(name, _)| name.ends_with(file)).unwrap();
            let include = format!("#include \"{name}\"");
            source = source.replacen(&include, &text.replace("#pragma once", ""), 1).replace(&include, "");
        }
        assert!(source.contains(from), "{} no longer holds {from:?}; plant this fault anew", S::NAME);
        let stream = emulator().stream().unwrap();
        let kernel = LoadedGemm::load(stream.device(), S::NAME, &source.replace(from, to), &S::CANDIDATES[..1]);
        Self(kernel.unwrap(), stream)
    }

    /// Whether the product is right, under the device's next seed.
    fn is_right(&self) -> Result<bool> {
        let Self(kernel, stream) = self;
        let mut random = fastrand::Rng::with_seed(13);
        let [a, b] = [M, N].map(|lines| (0..lines * K).map(|_| random.i8(-8..=8)).collect::<Vec<_>>());
        let upload = |values: &[i8]| stream.upload(&values.iter().copied().map(bf16::from).collect::<Vec<_>>());
        let (on_a, on_b, mut d) = (upload(&a)?, upload(&b)?, stream.zeros::<f32>(M * N)?);
        let factors = (on_a.matrix::<RowMajor>(M, K)?, on_b.matrix::<ColumnMajor>(K, N)?);
        kernel.launch(stream, factors.0, factors.1, d.matrix_mut::<RowMajor>(M, N)?, [])?;
        let sum = |at: usize| (0..K).map(|k| i32::from(a[at / N * K + k] * b[at % N * K + k])).sum::<i32>() as f32;
        Ok(stream.download(&d)?.into_iter().eq((0..M * N).map(sum)))
    }
}

#[track_caller]
fn assert_wrong<S: GemmSpec>(from: &str, to: &str) {
    let mutant = Mutant::new::<S>(from, to);
    (0..SEEDS).for_each(|seed| assert!(!mutant.is_right().unwrap(), "{from:?} as {to:?} passes in launch {seed}"));
}

#[track_caller]
fn assert_error<S: GemmSpec>(from: &str, to: &str, why: &str) {
    let mutant = Mutant::new::<S>(from, to);
    (0..SEEDS).for_each(|_| assert_fails(mutant.is_right(), &[S::NAME, "block", "thread", why]));
}

#[test]
fn the_unedited_kernels_are_right() {
    for mutant in [Mutant::new::<Multistage>("", ""), Mutant::new::<WarpSpecialised>("", "")] {
        assert!(mutant.is_right().unwrap());
    }
}

#[test]
fn a_missing_wait_is_caught() {
    assert_wrong::<Multistage>("wait_for_copies<Plan::STAGES - 2>", "wait_for_copies<Plan::STAGES - 1>");
    assert_error::<WarpSpecialised>("barrier_wait(ring.full(), ring.parity);", "", "");
    assert_error::<WarpSpecialised>("wgmma_wait<0>();", "", "wgmma in flight");
}

#[test]
fn a_missing_barrier_is_caught() {
    assert_wrong::<Multistage>("__syncthreads();", "__syncwarp();");
    assert_wrong::<Multistage>("__syncwarp();", "");
}

#[test]
fn a_stage_released_early_is_caught() {
    assert_error::<WarpSpecialised>("wgmma_wait<1>", "wgmma_wait<2>", "overwrites an operand of a wgmma in flight");
}

#[test]
fn a_wrong_swizzle_is_caught() {
    // The descriptors say 64 bytes, where the TMA swizzles by 128.
    assert_wrong::<WarpSpecialised>("DESCRIPTOR = 0x4", "DESCRIPTOR = 0x8");
}

#[test]
fn a_store_past_the_last_row_is_caught() {
    let taller = "Exit(Matrix<f32>{outcome.d.data, outcome.d.rows + 1, outcome.d.columns, outcome.d.stride},";
    assert_error::<Multistage>("Exit(outcome.d,", taller, "out of bounds: it is at byte");
}

#[test]
fn a_deadlock_is_caught() {
    assert_error::<WarpSpecialised>("lane < Team<Plan>::SIZE", "false", "deadlock");
}

#[test]
fn a_block_that_leaves_its_cluster_early_is_caught() {
    assert_error::<WarpSpecialised>("stage < Plan::STAGES;", "false;", "has exited");
}
