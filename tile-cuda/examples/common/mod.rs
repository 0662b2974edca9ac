//! What the examples that read a model share.

use std::fs;
use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use tile_cuda::cudarc_0_19::cuda_stream;
use tile_cuda::cudarc_0_19::cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use tile_cuda::{Stream, bf16, f16};

/// The tensors of a safetensors file.
pub(crate) struct Checkpoint<'a> {
    path: &'a Path,
    pub(crate) tensors: SafeTensors<'a>,
}

/// `outputs` lines of `inputs` weights.
pub(crate) struct Weights {
    pub(crate) values: Vec<bf16>,
    pub(crate) outputs: usize,
    pub(crate) inputs: usize,
}

impl Checkpoint<'_> {
    /// Reads the file, and gives what `take` makes of it.
    pub(crate) fn read<R>(path: &Path, take: impl FnOnce(&Checkpoint<'_>) -> Result<R>) -> Result<R> {
        let file = path.display();
        ensure!(!path.exists() || path.is_file(), "{file} is not a file");
        let bytes = fs::read(path).with_context(|| format!("cannot read {file}"))?;
        let tensors = SafeTensors::deserialize(&bytes);
        let tensors = tensors.with_context(|| format!("{file} is not a safetensors file, or is truncated"))?;
        take(&Checkpoint { path, tensors })
    }

    pub(crate) fn tensor(&self, name: &str) -> Result<TensorView<'_>> {
        let Ok(tensor) = self.tensors.tensor(name) else {
            let (file, count, mut names) = (self.path.display(), self.tensors.len(), self.tensors.names());
            names.sort_unstable();
            names.truncate(5);
            bail!("{file} has no tensor {name:?}; it has {count}, starting with {}", names.join(", "));
        };
        Ok(tensor)
    }

    /// The weights of a linear layer.
    pub(crate) fn weights(&self, name: &str) -> Result<Weights> {
        let tensor = self.tensor(name)?;
        let (outputs, inputs) = match *tensor.shape() {
            [outputs, inputs] if outputs > 0 && inputs > 0 => (outputs, inputs),
            ref shape => bail!("{name} has the shape {shape:?}, but weights have two dimensions, neither empty"),
        };
        let data = tensor.data();
        let values: Vec<_> = match tensor.dtype() {
            Dtype::BF16 => data.as_chunks().0.iter().map(|&bytes| bf16::from_le_bytes(bytes)).collect(),
            Dtype::F16 => {
                data.as_chunks().0.iter().map(|&bytes| bf16::from_f32(f16::from_le_bytes(bytes).into())).collect()
            }
            Dtype::F32 => data.as_chunks().0.iter().map(|&bytes| bf16::from_f32(f32::from_le_bytes(bytes))).collect(),
            other => bail!("{name} holds {other}, but weights must be BF16, F16 or F32"),
        };
        ensure!(values.iter().all(|value| value.is_finite()), "{name} holds a NaN or an infinity");
        if tensor.dtype() != Dtype::BF16 {
            println!("Rounding {name} from {} to bf16.", tensor.dtype());
        }
        Ok(Weights { values, outputs, inputs })
    }
}

pub(crate) fn exit_code(result: Result<()>) -> ExitCode {
    let Err(error) = result else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

/// Seeded values between `-reach` and `reach`.
pub(crate) fn noise(seed: u64, len: usize, reach: f32) -> Vec<bf16> {
    let mut generator = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| bf16::from_f32(reach * (2.0 * generator.f32() - 1.0))).collect()
}

/// The seconds that the work which `launch` queues takes. A GPU replays it from a graph, so the host is not timed.
pub(crate) fn time(stream: &Stream, mut launch: impl FnMut() -> tile_cuda::Result<()>) -> Result<f64> {
    const LAUNCHES: usize = 100;
    let Some(cuda) = cuda_stream(stream) else {
        let start = Instant::now();
        launch()?;
        return Ok(start.elapsed().as_secs_f64());
    };
    cuda.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
    let launched = (0..LAUNCHES).try_for_each(|_| launch());
    let graph = cuda.end_capture(CUgraphInstantiate_flags(0));
    launched?;
    let graph = graph?.context("the capture gave no graph")?;
    let replay = || -> Result<f64> {
        let start = Instant::now();
        graph.launch()?;
        stream.synchronize()?;
        Ok(start.elapsed().as_secs_f64() / LAUNCHES as f64)
    };
    // The first replay also copies the graph to the GPU.
    replay().and_then(|_| replay())
}
