//! Epilogues, scratch memory, wrong arguments and repeated runs, with packed weights.

use std::thread;

use tile_cuda::__private::{GemmSpec, Preparation, compile, each_candidate};
use tile_cuda::Result;
use tile_cuda::prelude::*;
use tile_cuda::weights::Format;

use super::layer::{Grouping, Layer, assert_refused};
use super::products::{Planned, Wgmma};

tile! {
    struct FusedMma: Gemm {
        a: Matrix<bf16, RowMajor>, b: PackedWeights<u4, bf16>, d: Matrix<f32, RowMajor>,
        epilogue: |acc, alpha: f32, scale: PerRow<f32>, bias: PerColumn<f32>, skip: Matrix<f32, RowMajor>| {
            (alpha * acc * scale + bias).max(0.0) + skip
        },
        threadblock_shape: [64, 16, 128], operator_shape: [16, 8, 16], architectures: [sm_90a],
    }
    struct FusedWgmma: Gemm {
        a: Matrix<bf16, RowMajor>, b: PackedWeights<u4, bf16>, d: Matrix<f32, RowMajor>,
        epilogue: |acc, alpha: f32, scale: PerRow<f32>, bias: PerColumn<f32>, skip: Matrix<f32, RowMajor>| {
            (alpha * acc * scale + bias).max(0.0) + skip
        },
        threadblock_shape: [128, 32, 64], operator_shape: [64, 32, 16],
    }
}

fn stream() -> Result<Stream> {
    Device::from_env()?.stream()
}

#[test]
fn an_epilogue_sees_each_whole_sum_once_with_the_inputs_of_its_own_row_and_column() -> Result<()> {
    let (stream, [m, n, k]) = (stream()?, [35, 141, 520]);
    let (layer, mut random) = (Layer::random([k, n], Grouping::Of(128), true), fastrand::Rng::with_seed(6));
    let [a, scale, bias, skip] =
        [m * k, m, n, m * n].map(|len| (0..len).map(|_| f32::from(random.i8(-4..=4))).collect::<Vec<_>>());
    let weights = layer.weights::<f32>();
    let element = |at: usize| {
        let (i, j) = (at / n, at % n);
        let sum: f32 = (0..k).map(|step| a[i * k + step] * weights[step * n + j]).sum();
        (0.5 * sum * scale[i] + bias[j]).max(0.0) + skip[at]
    };
    let expected: Vec<_> = (0..m * n).map(element).collect();

    let a = stream.upload(&a.iter().copied().map(bf16::from_f32).collect::<Vec<_>>())?;
    let (scale, bias, skip) = (stream.upload(&scale)?, stream.upload(&bias)?, stream.upload(&skip)?);
    let (a, b) = (a.matrix(m, k)?, &layer.import(Format::Unpacked)?.upload(&stream)?);
    let (alpha, scale, bias, skip) = (0.5, scale.as_slice(), bias.as_slice(), skip.matrix(m, n)?);
    macro_rules! check {
        ($spec:ident) => {
            for (candidate, kernel) in each_candidate(&$spec::load(stream.device())?) {
                let mut d = stream.upload(&vec![f32::NAN; m * n])?;
                kernel.launch(&stream, $spec { a, b, d: d.matrix_mut(m, n)?, alpha, scale, bias, skip })?;
                assert!(stream.download(&d)? == expected, "{candidate:?}");
            }
        };
    }
    check!(FusedMma);
    check!(FusedWgmma);
    Ok(())
}

#[test]
fn sizes_and_devices_that_disagree_are_refused_by_name() -> Result<()> {
    let (stream, other) = (stream()?, Device::emulator(Architecture::Sm80)?.stream()?);
    let (kernel, a, mut d) = (Wgmma::load(stream.device())?, stream.zeros(1024)?, stream.zeros(1024)?);
    for grouping in [Grouping::Of(32), Grouping::Uneven(3)] {
        let weights = Layer::random([72, 16], grouping, true).import(Format::Unpacked)?;
        let (here, there) = (weights.upload(&stream)?, weights.upload(&other)?);
        let mut launch = |b, k, n| kernel.launch(&stream, Wgmma { a: a.matrix(2, k)?, b, d: d.matrix_mut(2, n)? });
        assert_refused(launch(&here, 64, 16), "`b` is 72x16, but `a` is 2x64");
        assert_refused(launch(&here, 72, 15), "`d` is 2x15, but `a` (2x72) times `b` (72x16) is 2x16");
        assert_refused(launch(&there, 72, 16), "argument `b`");
    }
    Ok(())
}

#[test]
fn act_order_needs_scratch_and_keeps_within_it() -> Result<()> {
    let (stream, [m, n, k]) = (stream()?, [3, 16, 128]);
    let (kernel, a, mut d) =
        (Wgmma::load(stream.device())?, stream.upload(&vec![f16::ONE; m * k])?, stream.zeros(m * n)?);
    let [regular, layer] = [Grouping::Of(32), Grouping::ActOrder(32)].map(|groups| Layer::random([k, n], groups, true));
    let [regular, b] = [&regular, &layer].map(|layer| layer.import(Format::Gptq).unwrap().upload(&stream).unwrap());
    let (a, b, weights) = (a.matrix(m, k)?, &b, layer.weights::<f32>());
    let sums: Vec<f32> = (0..m * n).map(|at| weights[at % n..].iter().step_by(n).sum()).collect();
    assert_eq!(kernel.scratch_bytes(&Wgmma { a, b: &regular, d: d.matrix_mut(m, n)? }), 0);
    let wanted = kernel.scratch_bytes(&Wgmma { a, b, d: d.matrix_mut(m, n)? });
    assert_eq!(wanted, 2 * m * k + 128);

    let mut memory = stream.upload(&vec![0xff; wanted + 2])?;
    let mut launch = |given: usize| {
        kernel.launch_with_scratch(&stream, Wgmma { a, b, d: d.matrix_mut(m, n)? }, memory.slice_mut(1..1 + given)?)
    };
    assert_refused(launch(wanted - 1), &format!("needs {wanted} bytes of scratch memory, but `scratch` has"));
    launch(wanted)?;
    let memory = stream.download(&memory)?;
    assert_eq!((stream.download(&d)?, memory[0], memory[wanted + 1]), (sums.clone(), 0xff, 0xff));

    // With the pool's scratch, and on several streams at once.
    thread::scope(|scope| {
        let launch = || {
            let stream = stream.device().stream()?;
            let mut d = stream.zeros(m * n)?;
            kernel.launch(&stream, Wgmma { a, b, d: d.matrix_mut(m, n)? })?;
            stream.download(&d)
        };
        [(); 4]
            .map(|()| scope.spawn(launch))
            .into_iter()
            .for_each(|other| assert_eq!(other.join().unwrap().unwrap(), sums));
    });
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn two_hundred_runs_give_identical_bits() -> Result<()> {
    let (stream, [n, k]) = (stream()?, [1032, 2056]);
    let (kernel, mut random) = (Planned::load(stream.device())?, fastrand::Rng::with_seed(7));
    let mut layer = Layer::random([k, n], Grouping::Of(128), true);
    // Sums of these are not exact, so their order shows.
    layer.scales.fill_with(|| f16::from_f32(random.f32()));
    let b = &layer.import(Format::Unpacked)?.upload(&stream)?;
    for (candidate, kernel) in each_candidate(&kernel) {
        let m = candidate.tile[1] + 1;
        let a = stream.upload(&(0..m * k).map(|_| bf16::from_f32(random.f32() - 0.5)).collect::<Vec<_>>())?;
        let mut outputs = stream.upload(&vec![bf16::NAN; 200 * m * n])?;
        for run in 0..200 {
            let d = outputs.slice_mut(run * m * n..)?.matrix_mut(m, n)?;
            kernel.launch(&stream, Planned { a: a.matrix(m, k)?, b, d })?;
        }
        let outputs = stream.download(&outputs)?;
        let mut runs = outputs.chunks(m * n).map(bytemuck::cast_slice::<_, u16>);
        let first = runs.next();
        assert!(outputs[..m * n].iter().all(|value| value.is_finite()), "{candidate:?}");
        assert!(runs.all(|run| Some(run) == first), "{candidate:?}");
    }
    Ok(())
}

#[test]
fn the_gather_is_in_the_source_and_compiles() {
    let Preparation::Gather(source, kernel) = Planned::PREPARATION else { panic!("it has no gather") };
    assert!(Planned::CUDA.contains(source));
    let compiled = compile(kernel.entry, source, Architecture::Sm90a).unwrap();
    assert_eq!((compiled.spilled_bytes(), compiled.stack_bytes()), (Some(0), Some(0)), "{}", compiled.log);
}
