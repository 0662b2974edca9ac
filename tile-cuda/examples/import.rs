//! Times the host's work on a 14336x4096 layer of 4-bit weights in groups of 128. It needs no device.
//!
//!     cargo run --release --example import

use std::time::Instant;

use tile_cuda::Result;
use tile_cuda::prelude::*;
use tile_cuda::weights::{Axes, Format, Groups, QuantisedWeights, Tensor, ZeroPoints};

const N: usize = 14336;
const K: usize = 4096;
const GROUP: usize = 128;
const RUNS: usize = 5;

fn main() -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let words: Vec<_> = (0..K * N / 8).map(|_| random.u32(..)).collect();
    let scales: Vec<_> = (0..K / GROUP * N).map(|_| f16::from_f32(random.f32() / 64.0)).collect();
    let floats: Vec<_> = (0..N * K).map(|_| bf16::from_f32(random.f32() - 0.5)).collect();
    let mut g_idx: Vec<_> = (0..K).map(|row| (row / GROUP) as i32).collect();
    random.shuffle(&mut g_idx);

    for (name, format, shape, groups) in [
        ("GPTQ", Format::Gptq, [K / 8, N], Groups::Of(GROUP)),
        ("GPTQ, act-order", Format::Gptq, [K / 8, N], Groups::Indexed(Tensor::new(&g_idx, &[K]))),
        ("AWQ", Format::Awq, [K, N / 8], Groups::Of(GROUP)),
    ] {
        time(name, || {
            let qzeros = Tensor::new(&words[..scales.len() / 8], &[K / GROUP, N / 8]);
            let (qweight, scales) = (Tensor::new(&words, &shape), Tensor::new(&scales, &[K / GROUP, N]));
            QuantisedWeights::import(format, qweight, qzeros, scales, groups.clone())
        })?;
    }
    time("round to nearest", || {
        let weights = Tensor::new(&floats, &[N, K]);
        QuantisedWeights::round_to_nearest(weights, Axes::NByK, Groups::Of(GROUP), ZeroPoints::PerGroup)
    })
}

fn time(name: &str, make: impl Fn() -> Result<QuantisedWeights<u4, bf16>>) -> Result<()> {
    let run = |_| {
        let start = Instant::now();
        make().map(|_| start.elapsed())
    };
    let mut times = (0..RUNS).map(run).collect::<Result<Vec<_>>>()?;
    times.sort();
    println!("{name:17} {:.0?}, the median of {RUNS} runs", times[RUNS / 2]);
    Ok(())
}
