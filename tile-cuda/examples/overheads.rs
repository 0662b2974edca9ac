//! What a kernel costs the host: a load with an empty cache, a load from the cache, and a launch.

use std::env;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use tile_cuda::cudarc_0_19;
use tile_cuda::prelude::*;

tile! {
    struct Product: Gemm { a: Matrix<bf16, RowMajor>, b: Matrix<bf16, ColumnMajor>, d: Matrix<bf16, RowMajor> }
}

const SIZE: usize = 1024;

/// Makes this program load the kernel, print the milliseconds that took, and stop.
const ONLY_LOAD: &str = "--only-load";

fn main() -> Result<()> {
    let device = Device::from_env()?;
    let stream = device.stream()?;
    if env::args_os().any(|argument| argument == ONLY_LOAD) {
        let start = Instant::now();
        let _kernel = Product::load(&device)?;
        print!("{:.1}", start.elapsed().as_secs_f64() * 1e3);
        return Ok(());
    }

    // Each load has a process of its own, so that it pays for all that a program's first load does.
    println!("{}", device.name());
    let cache = tempfile::tempdir()?;
    for state in ["with an empty cache", "from the cache"] {
        let mut child = Command::new(env::current_exe()?);
        let output =
            child.arg(ONLY_LOAD).env("TILE_CACHE_DIR", cache.path()).env("CUDA_CACHE_DISABLE", "1").output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        println!("load {state}: {} ms", String::from_utf8_lossy(&output.stdout));
    }

    let Some(cuda) = cudarc_0_19::cuda_stream(&stream) else { return Ok(()) };
    let kernel = Product::load(&device)?;
    let (a, b, mut d) = (stream.zeros(SIZE * SIZE)?, stream.zeros(SIZE * SIZE)?, stream.zeros(SIZE * SIZE)?);
    let micros = launch_micros(&stream, || {
        let arguments = Product { a: a.matrix(SIZE, SIZE)?, b: b.matrix(SIZE, SIZE)?, d: d.matrix_mut(SIZE, SIZE)? };
        kernel.launch(&stream, arguments)
    })?;
    println!("launch on buffers: {micros:.1} µs");

    let zeros = || cuda.alloc_zeros::<u16>(SIZE * SIZE);
    let (a, b, mut d) = (zeros()?, zeros()?, zeros()?);
    let micros = launch_micros(&stream, || {
        let a = cudarc_0_19::cast_slice(&a)?.matrix(SIZE, SIZE)?;
        let b = cudarc_0_19::cast_slice(&b)?.matrix(SIZE, SIZE)?;
        let d = cudarc_0_19::cast_slice_mut(&mut d)?.matrix_mut(SIZE, SIZE)?;
        kernel.launch(&stream, Product { a, b, d })
    })?;
    println!("launch on cudarc's slices, with its event tracking: {micros:.1} µs");
    Ok(())
}

/// The median time to make the views and launch, over batches too short to fill the driver's queue.
fn launch_micros(stream: &Stream, mut launch: impl FnMut() -> tile_cuda::Result<()>) -> Result<f64> {
    const BATCHES: usize = 21;
    const LAUNCHES: usize = 100;
    let mut samples = Vec::new();
    for _ in 0..BATCHES {
        let start = Instant::now();
        (0..LAUNCHES).try_for_each(|_| launch())?;
        samples.push(start.elapsed().as_secs_f64() * 1e6 / LAUNCHES as f64);
        stream.synchronize()?;
    }
    samples.sort_by(f64::total_cmp);
    Ok(samples[BATCHES / 2])
}
