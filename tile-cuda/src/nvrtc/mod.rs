//! From CUDA text to a cubin, with NVIDIA's run-time compiler. Nothing here needs a GPU.

mod discovery;
mod library;

use std::path::PathBuf;

use crate::device::Backend;
use crate::{Architecture, Device, Result, cache};

const OPTIONS: &[&str] = &["--std=c++17", "--ptxas-options=--verbose"];

/// All that a compilation gives.
#[derive(Clone, Debug)]
pub struct Compiled {
    /// The machine code.
    pub cubin: Vec<u8>,
    /// The PTX that it was assembled from.
    pub ptx: String,
    /// Warnings, and the assembler's account of each function.
    pub log: String,
}

impl Compiled {
    /// The bytes of registers that its functions store to local memory, or `None` if the log does not say.
    pub fn spilled_bytes(&self) -> Option<usize> {
        self.counts(" bytes spill stores").reduce(|sum, bytes| sum + bytes)
    }

    /// The largest stack frame, in bytes: spills, and arrays that did not stay in registers.
    pub fn stack_bytes(&self) -> Option<usize> {
        self.counts(" bytes stack frame").max()
    }

    /// The most registers that a thread of any of its kernels uses.
    pub fn registers(&self) -> Option<usize> {
        self.counts(" registers").max()
    }

    /// Each number in the log that `unit` follows.
    fn counts(&self, unit: &'static str) -> impl Iterator<Item = usize> {
        self.log.match_indices(unit).filter_map(|(end, _)| self.log[..end].rsplit(' ').next()?.parse().ok())
    }
}

/// Compiles `text`, which messages call `name`, without the cache.
pub fn compile(name: &str, text: &str, architecture: Architecture) -> Result<Compiled> {
    let (nvrtc, mut options) = (discovery::find(None)?, options(architecture.name()));
    // Where there is a driver, NVRTC has a cache of its own, and what it takes from there has no log.
    options.extend((nvrtc.major >= 13).then(|| "--no-cache".to_owned()));
    nvrtc.library()?.compile(name, text, &options)
}

/// The cubin that a device of that architecture would load, through the cache.
pub fn cached_cubin(name: &str, text: &str, architecture: Architecture) -> Result<Vec<u8>> {
    cubin(name, text, architecture.name(), None)
}

/// The library that [`compile`] uses.
pub fn nvrtc_path() -> Result<PathBuf> {
    Ok(discovery::find(None)?.path.clone())
}

/// The library that compiles for `device`, whose driver may be too old for that of [`nvrtc_path`].
pub fn nvrtc_path_for(device: &Device) -> Result<PathBuf> {
    let cuda = match &device.backend {
        Backend::Gpu(gpu) => Some(gpu.cuda()),
        Backend::Emulator(_) | Backend::Recorder(_) => None,
    };
    Ok(discovery::find(cuda)?.path.clone())
}

/// The cubin of `text` for `target`, from an NVRTC whose output a driver of the major version `cuda` can load.
pub(crate) fn cubin(name: &str, text: &str, target: &str, cuda: Option<u32>) -> Result<Vec<u8>> {
    let nvrtc = discovery::find(cuda)?;
    let options = options(target);
    let command = options.join(" ");
    let key = [text, &command, &nvrtc.fingerprint].map(str::as_bytes);
    cache::get_or_build([name, target], "cubin", &key, || Ok(nvrtc.library()?.compile(name, text, &options)?.cubin))
}

/// The major version of the library that [`cached_cubin`] uses.
pub(crate) fn major_version() -> Result<u32> {
    Ok(discovery::find(None)?.major)
}

/// All that a cubin depends on in this crate, beside its own source.
pub(crate) fn lineage() -> cache::Hash {
    let texts = OPTIONS.iter().chain([&env!("CARGO_PKG_VERSION")]);
    cache::hash(texts.map(|text| text.as_bytes()).chain([&cache::HEADERS_HASH[..]]))
}

fn options(target: &str) -> Vec<String> {
    OPTIONS.iter().map(|option| option.to_string()).chain([format!("--gpu-architecture={target}")]).collect()
}
