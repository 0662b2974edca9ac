//! Faults planted in the shipped GEMM kernels, by editing their text.

use tile_cuda::__private::{GemmCandidate, GemmSpec, HEADERS, LoadedGemm, Loads, Scratch, candidate_source};
use tile_cuda::prelude::*;
use tile_cuda::{Element, Result};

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
    struct PingPong: Gemm {
        a: Matrix<bf16, RowMajor>, b: Matrix<bf16, ColumnMajor>, d: Matrix<f32, RowMajor>,
        threadblock_shape: [128, 16, 64], operator_shape: [64, 16, 16], stages: 6,
    }
    struct Planned: Gemm {
        a: Matrix<bf16, RowMajor>, b: Matrix<bf16, ColumnMajor>, d: Matrix<f32, RowMajor>, architectures: [sm_90a],
    }
    struct Doubles: Gemm {
        a: Matrix<f64, RowMajor>, b: Matrix<f64, ColumnMajor>, d: Matrix<f64, RowMajor>, architectures: [sm_90a],
    }
}

/// The last tile of rows is ragged, and K goes round the ring of stages more than once.
const SHAPE: [usize; 3] = [120, 32, 448];
const SEEDS: usize = 8;

/// `text` with the headers that it includes in their places, but for the one that the emulator replaces.
fn inlined(file: &str, text: &str, seen: &mut Vec<&str>) -> String {
    let mut whole = format!("#line 1 \"{file}\"\n");
    for (number, line) in (1..).zip(text.lines()) {
        match HEADERS.iter().find(|(name, _)| line == format!("#include \"{name}\"") && *name != "tile/ptx.cuh") {
            Some((name, header)) if !seen.contains(name) => {
                seen.push(name);
                whole += &format!("{}#line {} \"{file}\"", inlined(name, header, seen), number + 1);
            }
            None if line != "#pragma once" => whole += line,
            _ => {}
        }
        whole.push('\n');
    }
    whole
}

/// One candidate of a spec, with `from` replaced by `to` in its source and its headers.
struct Mutant(LoadedGemm, Stream);

impl Mutant {
    fn new<S: GemmSpec>(from: &str, to: &str) -> Self {
        Self::of_candidate::<S>(0, from, to)
    }

    fn of_candidate<S: GemmSpec>(number: usize, from: &str, to: &str) -> Self {
        let source = inlined("kernel.cu", S::SOURCE, &mut Vec::new());
        assert!(source.contains(from), "{} no longer holds {from:?}; plant this fault anew", S::NAME);
        let source = format!("#undef TILE_CANDIDATE\n{}", candidate_source(&source.replace(from, to), number));
        let stream = emulator().stream().unwrap();
        let kernel = LoadedGemm::load(stream.device(), S::NAME, &source, &S::CANDIDATES[number..=number]);
        Self(kernel.unwrap(), stream)
    }

    /// Whether the product is right, under the device's next seed.
    fn is_right(&self) -> Result<bool> {
        self.is_right_at::<bf16, f32>(SHAPE)
    }

    fn is_right_at<T, D>(&self, [m, n, k]: [usize; 3]) -> Result<bool>
    where
        T: Element<Storage = T> + From<i8>,
        D: Element<Storage = D> + Into<f64>,
    {
        let Self(kernel, stream) = self;
        let mut random = fastrand::Rng::with_seed(13);
        let [a, b] = [m, n].map(|lines| (0..lines * k).map(|_| random.i8(-8..=8)).collect::<Vec<_>>());
        let upload = |values: &[i8]| stream.upload(&values.iter().copied().map(T::from).collect::<Vec<_>>());
        let (on_a, on_b, mut d) = (upload(&a)?, upload(&b)?, stream.zeros::<D>(m * n)?);
        let operands = [on_a.matrix::<RowMajor>(m, k)?.into(), on_b.matrix::<ColumnMajor>(k, n)?.into()];
        kernel.launch(stream, Scratch::Pooled, operands, d.matrix_mut::<RowMajor>(m, n)?, [])?;
        let sum = |at: usize| (0..k).map(|step| f64::from(a[at / n * k + step] * b[at % n * k + step])).sum::<f64>();
        Ok(stream.download(&d)?.into_iter().map(Into::into).eq((0..m * n).map(sum)))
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
    assert_error::<Multistage>("wait_for_copies<STAGES - 2>", "wait_for_copies<STAGES - 1>", "in flight");
    assert_error::<WarpSpecialised>("barrier_wait(full(), parity_);", "", "a TMA load");
    assert_error::<WarpSpecialised>("wgmma_wait<0>();", "", "wgmma in flight");
}

#[test]
fn a_missing_barrier_is_caught() {
    assert_error::<Multistage>("__syncthreads();", "__syncwarp();", "races with");
    assert_error::<Multistage>("__syncwarp();", "", "no barrier orders them");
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
    let taller = "auto d = parameters.d; ++d.rows; Output(d,";
    assert_error::<Multistage>("Output(parameters.d,", taller, "out of bounds: it is at byte");
}

#[test]
fn a_deadlock_is_caught() {
    assert_error::<WarpSpecialised>("thread.lane() < BLOCKS", "false", "deadlock");
}

#[test]
fn a_block_that_leaves_its_cluster_early_is_caught() {
    assert_error::<WarpSpecialised>("stage < STAGES;", "false;", "has exited");
}

#[test]
fn a_missing_barrier_of_split_k_is_caught() {
    let splits_in_clusters = |candidate: &GemmCandidate| candidate.most_splits > 1;
    let number = Planned::CANDIDATES.iter().rposition(splits_in_clusters).unwrap();
    // One small tile of a long K, which a launch splits.
    let run = |from, to| Mutant::of_candidate::<Planned>(number, from, to).is_right_at::<bf16, f32>([8, 8, 8192]);
    let too_early = run("else cluster_meet();", "else __syncwarp();");
    assert_fails(too_early, &["races with", "a store", " of block ", "tile/gemm/split_k.cuh:"]);
    assert_fails(
        run("if constexpr (HAS_ASYNC_STORES) barrier_wait(barrier, 0);", ""),
        &["a load", "races with", "a store", "tile/gemm/split_k.cuh:"],
    );
}

#[test]
fn a_ping_pong_barrier_that_can_be_overrun_is_caught() {
    // Each block takes three tiles of three k-blocks, so that two of them fit the pipeline at once.
    let run = |to| Mutant::new::<PingPong>("count <= STAGES", to).is_right_at::<bf16, f32>([128, 192, 192]);
    assert_fails(run("count <= OFFSET"), &["races with the end of the next phase", "policies.cuh:"]);
}

#[test]
fn an_f64_stage_released_before_its_loads_are_fenced_is_caught() {
    assert!(matches!(Doubles::CANDIDATES[0].loads, Loads::Boxes(_)));
    let mutant = Mutant::new::<Doubles>("stage.finish_loads();", "__syncwarp();");
    let parts = ["a TMA load", "races with a load", "no fence_async_proxy", "mainloops.cuh:"];
    assert_fails(mutant.is_right_at::<f64, f64>([8, 8, 160]), &parts);
}
