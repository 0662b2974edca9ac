//! Opening a GPU, and choosing what to compile for it.

use std::sync::{Arc, LazyLock, Mutex, PoisonError, Weak};

use cudarc::driver::CudaContext;
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};
use libloading::Library;

use super::{OrFailed, Pool, Stream};
use crate::device::DeviceId;
use crate::{Architecture, Error, ErrorKind, Result};

/// The first CUDA with tensor maps.
const OLDEST_CUDA: u32 = 12;

#[derive(Clone)]
pub(crate) struct Device(Arc<Properties>);

struct Properties {
    context: Arc<CudaContext>,
    name: String,
    /// The compute capability, as in `sm_90`.
    sm: u32,
    architecture: Architecture,
    multiprocessors: usize,
    /// The major version of the newest CUDA that the driver runs.
    cuda: u32,
    /// It lives as long as a kernel that may use it.
    pool: Mutex<Weak<Pool>>,
}

pub(crate) fn id(context: &CudaContext) -> DeviceId {
    DeviceId::Gpu { ordinal: context.ordinal(), context: context.cu_ctx() as usize }
}

impl Device {
    pub(crate) fn open(ordinal: usize) -> Result<Self> {
        // cudarc panics if the library is missing.
        // SAFETY: the driver's initialisers are safe to run, and it is never unloaded.
        static DRIVER: LazyLock<Result<Library, libloading::Error>> =
            LazyLock::new(|| unsafe { Library::new(if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" }) });
        let no_device = |message| Error::new(ErrorKind::NoDevice, message);
        if DRIVER.is_err() {
            return Err(no_device(
                "no NVIDIA driver was found (libcuda.so.1 does not load); install one from \
                 https://www.nvidia.com/drivers, give a container `--gpus all`, or choose the emulator \
                 (`Device::emulator`, or TILE_DEVICE=emulator for `Device::from_env`)"
                    .to_string(),
            ));
        }
        cuda_version()?;
        let count =
            CudaContext::device_count().or_failed("find a GPU").map_err(|error| no_device(error.to_string()))?;
        if ordinal >= count as usize {
            return Err(no_device(format!("there is no GPU {ordinal}: the driver sees {count}, numbered from 0")));
        }
        Self::in_context(CudaContext::new(ordinal).or_failed(format_args!("open GPU {ordinal}"))?)
    }

    pub(crate) fn in_context(context: Arc<CudaContext>) -> Result<Self> {
        let attribute = |attribute| context.attribute(attribute).or_failed("query the GPU").map(|value| value as u32);
        let name = context.name().or_failed("query the GPU")?;
        let sm = 10 * attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
            + attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let shared_bytes = attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)? as usize;
        let multiprocessors = attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize;
        let architecture = plan_as(sm, shared_bytes).ok_or_else(|| {
            let message = format!(
                "{name} is sm_{sm} with {shared_bytes} bytes of shared memory a block; kernels need sm_80 or later, \
                 with {} or more",
                Architecture::Sm86.capabilities().shared_bytes
            );
            Error::new(ErrorKind::Unsupported, message)
        })?;
        Ok(Self(Arc::new(Properties {
            context,
            name,
            sm,
            architecture,
            multiprocessors,
            cuda: cuda_version()?,
            pool: Mutex::default(),
        })))
    }

    pub(crate) fn context(&self) -> &Arc<CudaContext> {
        &self.0.context
    }

    pub(crate) fn name(&self) -> &str {
        &self.0.name
    }

    pub(crate) fn architecture(&self) -> Architecture {
        self.0.architecture
    }

    pub(crate) fn multiprocessors(&self) -> usize {
        self.0.multiprocessors
    }

    pub(crate) fn stream(&self) -> Result<Stream> {
        self.context().new_stream().or_failed("create a stream").map(Stream::new)
    }

    /// Its pool of scratch memory, unless it cannot have one.
    pub(crate) fn pool(&self) -> Result<Option<Arc<Pool>>> {
        if !self.context().has_async_alloc() {
            return Ok(None);
        }
        let mut shared = self.0.pool.lock().unwrap_or_else(PoisonError::into_inner);
        let pool = shared.upgrade().map_or_else(|| Pool::new(self.context()).map(Arc::new), Ok)?;
        *shared = Arc::downgrade(&pool);
        Ok(Some(pool))
    }

    /// What NVRTC compiles for: the real card, whichever architecture it plans as.
    pub(super) fn target(&self) -> String {
        match self.0.architecture {
            Architecture::Sm90a => Architecture::Sm90a.name().to_string(),
            _ => format!("sm_{}", self.0.sm),
        }
    }

    /// Fails unless it runs what the major version `cuda` compiled for the architecture that it plans as.
    pub(crate) fn expect_to_run(&self, cuda: u32) -> Result<()> {
        let Properties { name, sm, architecture, cuda: driver, .. } = &*self.0;
        let message = if !runs_code_of(*sm, *architecture) {
            format!("{name} is sm_{sm}, which runs the code of no `Architecture`; load without an image, through NVRTC")
        } else if cuda > *driver {
            format!(
                "the image is from CUDA {cuda}, but the driver is for CUDA {driver}; rebuild it with NVRTC {driver}"
            )
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::Image, message))
    }

    pub(crate) fn cuda(&self) -> u32 {
        self.0.cuda
    }

    /// Whether a kernel can start before the previous one ends.
    pub(super) fn overlaps_launches(&self) -> bool {
        self.0.sm >= 90
    }

    pub(super) fn bind(&self) -> Result<()> {
        self.context().bind_to_thread().or_failed("use the GPU")
    }
}

fn cuda_version() -> Result<u32> {
    let mut version = 0;
    // SAFETY: the pointer is to a live integer.
    unsafe { sys::cuDriverGetVersion(&mut version) }.result().or_failed("query the driver")?;
    let (major, minor) = (version as u32 / 1000, version % 1000 / 10);
    if major < OLDEST_CUDA {
        let message = format!("the NVIDIA driver is for CUDA {major}.{minor}; update it to release 525 or later");
        return Err(Error::new(ErrorKind::NoDevice, message));
    }
    Ok(major)
}

/// The richest architecture whose plans run on a card.
fn plan_as(sm: u32, shared_bytes: usize) -> Option<Architecture> {
    // Each with the cards that have its instructions. `wgmma` exists on sm_90 alone.
    let choices = [
        (Architecture::Sm90a, sm == 90),
        (Architecture::Sm120, sm >= 90),
        (Architecture::Sm89, sm >= 89),
        (Architecture::Sm80, sm >= 80),
        (Architecture::Sm86, sm >= 80),
    ];
    choices
        .into_iter()
        .find(|(architecture, has_instructions)| {
            *has_instructions && architecture.capabilities().shared_bytes <= shared_bytes
        })
        .map(|(architecture, _)| architecture)
}

fn sm_of(architecture: Architecture) -> u32 {
    architecture.name().chars().filter_map(|character| character.to_digit(10)).fold(0, |sm, digit| 10 * sm + digit)
}

/// Machine code runs on its own card, and on the later ones of the same major version.
fn runs_code_of(sm: u32, architecture: Architecture) -> bool {
    sm / 10 == sm_of(architecture) / 10 && sm >= sm_of(architecture)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_known_card_plans_as_itself() {
        for &architecture in Architecture::ALL {
            assert_eq!(plan_as(sm_of(architecture), architecture.capabilities().shared_bytes), Some(architecture));
        }
    }

    #[test]
    fn an_unknown_card_plans_without_wgmma() {
        assert_eq!(plan_as(87, 163 << 10), Some(Architecture::Sm80));
        assert_eq!(plan_as(100, 227 << 10), Some(Architecture::Sm120));
        assert_eq!(plan_as(150, 99 << 10), Some(Architecture::Sm120));
    }

    #[test]
    fn an_unknown_card_runs_an_image_only_of_its_own_generation() {
        assert!(runs_code_of(87, Architecture::Sm80) && runs_code_of(121, Architecture::Sm120));
        assert!(!runs_code_of(100, Architecture::Sm120) && !runs_code_of(80, Architecture::Sm86));
    }

    #[test]
    fn an_old_or_small_card_is_refused() {
        assert_eq!(plan_as(75, 227 << 10), None);
        assert_eq!(plan_as(150, 64 << 10), None);
    }
}
