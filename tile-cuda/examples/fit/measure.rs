//! Times the choices. Each line that it prints is one product's: for each choice, its workload and its nanoseconds.

use anyhow::Result;
use bytemuck::{Pod, bytes_of, cast_slice};
use serde_json::json;
use tile_cuda::__private::{GemmOperand, H100, LoadedGemm, Workload, each_contender};
use tile_cuda::prelude::*;
use tile_cuda::weights::{Format, Groups, QuantisedWeights, Tensor};
use tile_cuda::{Element, KernelSpec};

tile! {
    struct Bf16: Gemm { a: Matrix<bf16, RowMajor>, b: Matrix<bf16, ColumnMajor>, d: Matrix<bf16, RowMajor> }
    struct Bf16Mma: Gemm {
        a: Matrix<bf16, RowMajor>, b: Matrix<bf16, ColumnMajor>, d: Matrix<bf16, RowMajor>, operator_shape: [16, 8, 16],
    }
    struct Fp8: Gemm { a: Matrix<e4m3, RowMajor>, b: Matrix<e4m3, ColumnMajor>, d: Matrix<bf16, RowMajor> }
    struct Int8: Gemm {
        a: Matrix<i8, RowMajor>, b: Matrix<i8, ColumnMajor>, d: Matrix<i8, RowMajor>,
        epilogue: |acc, scale: f32| acc as f32 * scale,
    }
    struct F32: Gemm { a: Matrix<f32, RowMajor>, b: Matrix<f32, ColumnMajor>, d: Matrix<f32, RowMajor> }
    struct F64: Gemm { a: Matrix<f64, RowMajor>, b: Matrix<f64, ColumnMajor>, d: Matrix<f64, RowMajor> }
    struct C32: Gemm {
        a: Matrix<Complex<f32>, RowMajor>, b: Matrix<Complex<f32>, ColumnMajor>, d: Matrix<Complex<f32>, RowMajor>,
    }
    struct C64: Gemm {
        a: Matrix<Complex<f64>, RowMajor>, b: Matrix<Complex<f64>, ColumnMajor>, d: Matrix<Complex<f64>, RowMajor>,
    }
    struct Fused: Gemm {
        a: Matrix<bf16, RowMajor>, b: Matrix<bf16, ColumnMajor>, d: Matrix<bf16, RowMajor>,
        epilogue: |acc, old: Old| gelu_tanh(acc) + 0.5 * old,
    }
    struct Experts: Gemm {
        a: Matrix<bf16, RowMajor>, b: Matrix<bf16, ColumnMajor>, d: Matrix<bf16, RowMajor>, rows: Grouped,
    }
    struct W4a16: Gemm { a: Matrix<bf16, RowMajor>, b: PackedWeights<u4, bf16>, d: Matrix<bf16, RowMajor> }
}

/// Launches take turns with sets of matrices that come to three times L2, so that none is still there.
const ROTATED_BYTES: usize = 150 << 20;
const MAX_SETS: usize = 64;
/// Of the inputs, and of the outputs. A shape that needs more is left out.
const BYTES: usize = 5 << 30;
/// So is one that takes more nanoseconds. Its choice is never in doubt.
const LONGEST: f64 = 3e6;
/// How long a graph should last.
const REPLAY: f64 = 250e3;
const ROUNDS: usize = 4;
const GROUP: usize = 128;

/// How many experts some mixtures have, and their N and K.
const EXPERTS: [[usize; 3]; 4] = [[8, 14336, 4096], [128, 1536, 2048], [128, 2048, 768], [64, 2816, 2048]];

/// Shapes that a sample of this size would miss: cubes, one row, a very long M, and a very long K.
#[rustfmt::skip]
const EXTREMES: [[usize; 3]; 11] = [
    [512; 3], [1024; 3], [1536; 3], [2048; 3], [4096; 3], [1, 4096, 4096], [16, 8192, 2048],
    [1 << 20, 16, 16], [1 << 17, 64, 64], [64, 64, 1 << 16], [256, 256, 1 << 14],
];

/// Real layers with 70 to 1400 rows. Those take a wave or two of tiles, so the choice matters most there.
fn mixed_batches() -> Vec<[usize; 3]> {
    let layers = crate::models::SHAPES.iter().step_by(3).cycle();
    (0..128).zip(layers).map(|(step, layer)| [(70.0 * 1.024f64.powi(step)) as usize, layer[1], layer[2]]).collect()
}

/// On the sample and the extremes. Some types also take real layers or unaligned shapes, and `bf16` an epilogue and
/// groups.
pub(crate) fn all(sample: &[[usize; 3]]) -> Result<()> {
    let (shapes, mixed) = (&[&EXTREMES, sample].concat(), mixed_batches());
    let stream = &Device::gpu(0)?.stream()?;
    let layers = crate::models::SHAPES.iter().map(|shape| [shape[0], shape[1], shape[2]]);
    let unaligned = shapes.iter().step_by(5).flat_map(|&[m, n, k]| [[m, n, k + 1], [n, m, k + 1]]);
    let rows = sample.iter().take(24).map(|&[_, n, k]| [1, n, k]);
    let of_bf16: Vec<_> = shapes.iter().copied().chain(layers.clone()).chain(unaligned).collect();
    let of_bytes: Vec<_> = shapes.iter().chain(mixed.iter().step_by(3)).copied().collect();
    let of_f32: Vec<_> = shapes.iter().copied().chain(rows.clone()).collect();
    let many_rows: Vec<_> =
        of_bf16.iter().filter(|[m, _, k]| *m > 500 && k % 2 == 0).map(|&[m, n, k]| [m, n, k.min(2048)]).collect();
    let (half, double) = (|| bf16::from_f32(normal()), || f64::from(normal()) + 1e-6 * fastrand::f64());
    let of_bf16: Vec<_> = of_bf16.into_iter().chain(mixed).chain(rows.map(|[m, n, k]| [m, n, k + 1])).collect();
    dense::<Bf16, _, _>(stream, &of_bf16, half, |a, b, d| Bf16 { a, b, d })?;
    dense::<Fused, _, _>(stream, &many_rows, half, |a, b, d| Fused { a, b, d })?;
    grouped(stream)?;
    dense::<Bf16Mma, _, _>(stream, shapes, half, |a, b, d| Bf16Mma { a, b, d })?;
    dense::<Int8, _, _>(stream, &of_bytes, || fastrand::i8(..), |a, b, d| Int8 { a, b, d, scale: 1e-4 })?;
    dense::<F32, _, _>(stream, &of_f32, normal, |a, b, d| F32 { a, b, d })?;
    dense::<F64, _, _>(stream, shapes, double, |a, b, d| F64 { a, b, d })?;
    dense::<C32, _, _>(stream, &of_f32, || Complex::new(normal(), normal()), |a, b, d| C32 { a, b, d })?;
    dense::<C64, _, _>(stream, shapes, || Complex::new(double(), double()), |a, b, d| C64 { a, b, d })?;
    packed(stream, shapes.iter().copied().step_by(2).chain(layers.step_by(3).map(|[m, n, k]| [m.min(8), n, k])))?;
    // Last, since older GPUs have none.
    dense::<Fp8, _, _>(stream, &of_bytes, || e4m3::from_f32(normal()), |a, b, d| Fp8 { a, b, d })
}

/// Power, and so the clock, depends on the data. This is close to normal.
fn normal() -> f32 {
    (0..12).map(|_| fastrand::f32() - 0.5).sum()
}

fn noise<T: Element<Storage = T> + Pod>(stream: &Stream, random: impl Fn() -> T) -> Result<Buffer<T>> {
    let part = stream.upload(&(0..1 << 20).map(|_| random()).collect::<Vec<_>>())?;
    let mut all = stream.zeros(BYTES / size_of::<T>())?;
    for start in (0..all.len()).step_by(part.len()) {
        stream.copy(&part, all.slice_mut(start..start + part.len())?)?;
    }
    Ok(all)
}

fn dense<S: KernelSpec<Loaded = LoadedGemm>, T: Element<Storage = T> + Pod, U: Element>(
    stream: &Stream,
    shapes: &[[usize; 3]],
    random: impl Fn() -> T,
    arguments: impl for<'a> Fn(
        Matrix<'a, T, RowMajor>,
        Matrix<'a, T, ColumnMajor>,
        MatrixMut<'a, U, RowMajor>,
    ) -> S::Arguments<'a>,
) -> Result<()> {
    let (kernel, inputs) = (Kernel::<S>::load(stream.device())?, noise(stream, random)?);
    let (mut outputs, mut scratch) = (stream.zeros::<U>(BYTES / size_of::<U>())?, stream.zeros::<u8>(2 * BYTES)?);
    for &[m, n, k] in shapes {
        let [a, b, d] = [m * k, k * n, m * n].map(|elements| elements.next_multiple_of(512));
        let bytes = (a + b) * size_of::<T>() + d * size_of::<U>();
        if bytes > BYTES {
            continue;
        }
        let operands = |set: usize| -> tile_cuda::Result<(Matrix<_, RowMajor>, Matrix<_, ColumnMajor>)> {
            Ok((inputs.slice(set * (a + b)..)?.matrix(m, k)?, inputs.slice(set * (a + b) + a..)?.matrix(k, n)?))
        };
        let (first_a, first_b) = operands(0)?;
        let contenders =
            each_contender(&kernel, [first_a.into(), first_b.into()], &outputs.matrix_mut::<RowMajor>(m, n)?)?;
        race(stream, &contenders, bytes, |kernel, set| {
            let ((a, b), d) = (operands(set)?, outputs.slice_mut(set * d..)?.matrix_mut(m, n)?);
            kernel.launch_with_scratch(stream, arguments(a, b, d), &mut scratch)
        })?;
    }
    Ok(())
}

/// For shapes whose K is whole groups.
fn packed(stream: &Stream, shapes: impl Iterator<Item = [usize; 3]>) -> Result<()> {
    let (kernel, inputs) = (W4a16::load(stream.device())?, noise(stream, || bf16::from_f32(normal()))?);
    let mut outputs = stream.zeros::<bf16>(inputs.len())?;
    for [m, n, k] in shapes.filter(|[.., k]| k.is_multiple_of(GROUP)) {
        let words: Vec<_> = (0..k / 8 * n).map(|_| fastrand::u32(..)).collect();
        let (zeros, scales) = (vec![0x7887_7887_u32; k / GROUP * n / 8], vec![bf16::from_f32(0.2); k / GROUP * n]);
        let (words, zeros) = (Tensor::new(&words, &[k / 8, n]), Tensor::new(&zeros, &[k / GROUP, n / 8]));
        let scales = Tensor::new(&scales, &[k / GROUP, n]);
        let layer = QuantisedWeights::import(Format::GptqV2, words, zeros, scales, Groups::Of(GROUP))?;
        let bytes = k * n / 2 + m * (k + n) * size_of::<bf16>();
        let layers = (0..sets(bytes)).map(|_| layer.upload(stream)).collect::<Result<Vec<_>, _>>()?;
        let operands = [inputs.matrix::<RowMajor>(m, k)?.into(), (&layers[0]).into()];
        let contenders = each_contender(&kernel, operands, &outputs.matrix_mut::<RowMajor>(m, n)?)?;
        race(stream, &contenders, bytes, |kernel, set| {
            let (a, d) =
                (inputs.slice(set * m * k..)?.matrix(m, k)?, outputs.slice_mut(set * m * n..)?.matrix_mut(m, n)?);
            kernel.launch(stream, W4a16 { a, b: &layers[set], d })
        })?;
    }
    Ok(())
}

/// Any one launch reads more than L2 holds.
fn grouped(stream: &Stream) -> Result<()> {
    let (kernel, inputs) = (Experts::load(stream.device())?, noise(stream, || bf16::from_f32(normal()))?);
    let mut outputs = stream.zeros::<bf16>(inputs.len())?;
    for ([experts, n, k], each) in
        EXPERTS.into_iter().flat_map(|layer| [2, 12, 40, 100, 256, 900].map(|each| (layer, each)))
    {
        let (m, mut ends) = (experts * each, vec![0; experts + 1]);
        (0..m).for_each(|_| ends[fastrand::usize(1..=experts)..].iter_mut().for_each(|end| *end += 1));
        let (ends, a, b) =
            (stream.upload(&ends)?, inputs.matrix(m, k)?, inputs.slice(m * k..)?.matrices(experts, k, n)?);
        let operands = [GemmOperand::from(a).grouped(ends.as_slice()), b.into()];
        let contenders = each_contender(&kernel, operands, &outputs.matrix_mut::<RowMajor>(m, n)?)?;
        race(stream, &contenders, ROTATED_BYTES, |kernel, _| {
            kernel.launch(stream, Experts { a, b, d: outputs.matrix_mut(m, n)?, offsets: ends.as_slice() })
        })?;
    }
    Ok(())
}

fn sets(bytes: usize) -> usize {
    ROTATED_BYTES.div_ceil(bytes).min(MAX_SETS)
}

/// `launch` takes the set of matrices with the given number, each of so many `bytes`.
fn race<S: KernelSpec>(
    stream: &Stream,
    contenders: &[(Workload, Kernel<S>)],
    bytes: usize,
    mut launch: impl FnMut(&Kernel<S>, usize) -> tile_cuda::Result<()>,
) -> Result<()> {
    let least = contenders.iter().map(|(work, _)| H100.nanoseconds(work)).fold(f64::INFINITY, f64::min);
    if least > LONGEST {
        return Ok(());
    }
    let launches = ((REPLAY / least) as usize).max(1).next_multiple_of(sets(bytes));
    let mut graphs = Vec::new();
    for (work, kernel) in contenders {
        let graph =
            stream.capture(|| (0..sets(bytes)).cycle().take(launches).try_for_each(|set| launch(kernel, set)))?;
        graphs.push((work, graph, Vec::new()));
    }
    for _ in 0..ROUNDS {
        let mut events = vec![stream.record()?];
        for (_, graph, _) in &graphs {
            graph.launch(stream)?;
            events.push(stream.record()?);
        }
        for ((.., times), pair) in graphs.iter_mut().zip(events.windows(2)) {
            times.push(pair[1].duration_since(&pair[0])?.as_secs_f64() * 1e9 / launches as f64);
        }
        graphs.reverse();
    }
    let median = |(work, _, mut times): (&Workload, _, Vec<f64>)| {
        // The first round uploads the graphs.
        times[1..].sort_by(f64::total_cmp);
        json!([cast_slice::<u8, usize>(bytes_of(work)), times[ROUNDS / 2]])
    };
    println!("{}", json!(graphs.into_iter().map(median).collect::<Vec<_>>()));
    Ok(())
}
