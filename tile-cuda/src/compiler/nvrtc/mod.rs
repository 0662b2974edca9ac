//! From CUDA text to a cubin, with NVIDIA's run-time compiler. Nothing here needs a GPU.

mod candidate;
mod discovery;
mod instances;
mod library;
mod platform;

use std::path::PathBuf;

use self::discovery::Installation;
use crate::compiler::cache;
use crate::{Architecture, Result};

const OPTIONS: &[&str] = &["--std=c++17", "--ptxas-options=--verbose"];

/// What a kernel is compiled for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Target {
    /// The architecture whose capabilities the code may use, and by which the host will launch it.
    pub(crate) architecture: Architecture,
    /// The real GPU's compute capability, which may be later.
    pub(crate) sm: u32,
    /// The major version of the newest CUDA that the driver runs, if there is one.
    pub(crate) driver: Option<u32>,
}

impl Target {
    fn of(architecture: Architecture) -> Self {
        Self { architecture, sm: architecture.capabilities().sm, driver: None }
    }

    fn compiler(self) -> Result<&'static Installation> {
        discovery::choose(self.sm, self.driver, |_| false)
    }

    fn name(self) -> String {
        format!("sm_{}{}", self.sm, if self.architecture.capabilities().wgmma { "a" } else { "" })
    }

    fn options(self) -> Vec<String> {
        let capabilities = format!("-DTILE_ARCHITECTURE={}", self.architecture.capabilities().sm);
        let gpu = format!("--gpu-architecture={}", self.name());
        OPTIONS.iter().map(|option| option.to_string()).chain([capabilities, gpu]).collect()
    }
}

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
    let target = Target::of(architecture);
    let (nvrtc, mut options) = (target.compiler()?, target.options());
    // Where there is a driver, NVRTC has a cache of its own, and what it takes from there has no log.
    options.extend((nvrtc.major >= 13).then(|| "--no-cache".to_owned()));
    nvrtc.compile(name, text, &options)
}

/// The cubin that a device of that architecture would load, through the cache.
pub fn cached_cubin(name: &str, text: &str, architecture: Architecture) -> Result<Vec<u8>> {
    cubin(name, text, Target::of(architecture))
}

/// The library that [`compile`] uses for the oldest architecture.
pub fn nvrtc_path() -> Result<PathBuf> {
    path_for(Target::of(Architecture::Sm80))
}

/// The library that compiles for `target`, whose GPU or driver may need another than that of [`nvrtc_path`].
pub(crate) fn path_for(target: Target) -> Result<PathBuf> {
    Ok(target.compiler()?.path.clone())
}

/// The cubin of `text` for `target`, from an NVRTC whose output its driver can load.
pub(crate) fn cubin(name: &str, text: &str, target: Target) -> Result<Vec<u8>> {
    let options = target.options();
    let request = cache::hash([text, &options.join(" ")].map(str::as_bytes));
    let key = |nvrtc: &'static Installation| [&request, nvrtc.fingerprint.as_bytes()];
    let nvrtc = discovery::choose(target.sm, target.driver, |nvrtc| cache::holds("cubin", &key(nvrtc)))?;
    cache::get_or_build([name, &target.name()], "cubin", &key(nvrtc), || Ok(nvrtc.compile(name, text, &options)?.cubin))
}

/// The newest major version that [`cached_cubin`] may use for `architecture`.
pub(crate) fn major_version(architecture: Architecture) -> Result<u32> {
    Ok(Target::of(architecture).compiler()?.major)
}

/// All that a cubin depends on in this crate, beside its own source.
pub(crate) fn lineage() -> cache::Hash {
    let texts = OPTIONS.iter().chain([&env!("CARGO_PKG_VERSION")]);
    cache::hash(texts.map(|text| text.as_bytes()).chain([&cache::HEADERS_HASH[..]]))
}
