//! The emulator: a device that runs a kernel's CUDA text on the host, and checks it as it goes.
//!
//! The host's C++ compiler builds each kernel against a twin of `tile/ptx.cuh`, which calls into the engine in
//! `cuda/emulator/engine`. A launch runs to its end on the calling thread, so streams have nothing to queue.

mod allocation;
mod compiler;
mod engine;
mod function;
mod sources;
mod tensor_map;

use std::env;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

pub(crate) use allocation::{Allocation, download, upload};
pub(crate) use function::Function;
pub(crate) use tensor_map::encode_tensor_map;

use crate::device::{Backend, DeviceId};
use crate::{Architecture, Error, Result};

/// Few, so that a persistent kernel takes several tiles even in a small problem.
pub(crate) const MULTIPROCESSORS: usize = 4;

/// Some seconds of spinning.
const DEFAULT_STEP_LIMIT: u64 = 1 << 31;

/// The settings of an emulator, for when those of [`Device::emulator`](crate::Device::emulator) will not do.
///
/// ```
/// use tile_cuda::{Architecture, Emulator};
///
/// let device = Emulator::new(Architecture::Sm86).seed(7).device()?;
/// # Ok::<(), tile_cuda::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Emulator {
    architecture: Architecture,
    seed: Option<u64>,
    step_limit: u64,
}

impl Emulator {
    /// An emulator that stands in for `architecture`.
    pub fn new(architecture: Architecture) -> Self {
        Self { architecture, seed: None, step_limit: DEFAULT_STEP_LIMIT }
    }

    /// Sets the seed of the first launch, which decides the order of its blocks, warps and lanes.
    ///
    /// Each later launch takes the next number. The default is the environment variable `TILE_SEED`, or else 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Sets how long a block or cluster may run before it is taken to be in an endless loop.
    ///
    /// A step is roughly one branch of one thread. The default is 2³¹.
    pub fn step_limit(self, step_limit: u64) -> Self {
        Self { step_limit, ..self }
    }

    /// The device. Fails if `TILE_SEED` is needed and is not a number.
    pub fn device(&self) -> Result<crate::Device> {
        let device = Device {
            architecture: self.architecture,
            next_seed: Arc::new(AtomicU64::new(self.seed.map_or_else(seed_from_env, Ok)?)),
            step_limit: self.step_limit,
        };
        Ok(crate::Device::new(Backend::Emulator(device)))
    }
}

fn seed_from_env() -> Result<u64> {
    let Some(text) = env::var_os("TILE_SEED").filter(|text| !text.is_empty()) else { return Ok(0) };
    let seed = text.to_str().and_then(|text| text.parse().ok());
    seed.ok_or_else(|| Error::argument(format!("TILE_SEED is {text:?}, not a whole number from 0 to {}", u64::MAX)))
}

#[derive(Clone)]
pub(crate) struct Device {
    architecture: Architecture,
    next_seed: Arc<AtomicU64>,
    step_limit: u64,
}

impl Device {
    pub(crate) fn architecture(&self) -> Architecture {
        self.architecture
    }

    pub(crate) fn id(&self) -> DeviceId {
        DeviceId::Emulator(self.architecture)
    }

    fn take_seed(&self) -> u64 {
        self.next_seed.fetch_add(1, Ordering::Relaxed)
    }
}
