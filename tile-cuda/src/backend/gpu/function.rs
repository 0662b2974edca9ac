//! Loading and launching a cubin.

use std::borrow::Cow;
use std::ffi::{CString, c_void};
use std::ptr::null_mut;
use std::sync::{Mutex, PoisonError};

use cudarc::driver::{result, sys};

use super::capture::{Capture, beside_captures};
use super::device::{Device, id};
use super::driver::{LaunchAttribute, LaunchConfig, OrFailed, Status, driver};
use super::stream::Stream;
use crate::compiler::cache::{self, Hash};
use crate::compiler::nvrtc;
use crate::launch::{DeviceId, Launch, Source, Usage};
use crate::{Error, Result};

/// Values of `CUfunction_attribute`.
const MAX_DYNAMIC_SHARED_BYTES: u32 = 8;
const NON_PORTABLE_CLUSTER_SIZE_ALLOWED: u32 = 14;

/// The first CUDA whose graphs can hold a programmatic dependent launch.
const DEPENDENT_LAUNCH_IN_GRAPHS: (u32, u32) = (12, 3);

pub(crate) struct Function {
    device: Device,
    name: String,
    function: sys::CUfunction,
    shared_bytes: u32,
}

// SAFETY: the driver's handles may be used from any thread that has bound their context, as each method does.
unsafe impl Send for Function {}
// SAFETY: as above, and nothing about the function changes once it is loaded.
unsafe impl Sync for Function {}

impl Function {
    /// Compiles `source`, unless an image has its `cubin`.
    pub(crate) fn load(device: &Device, source: &Source<'_>, cubin: Option<&[u8]>) -> Result<Self> {
        let Source { name, text, entry, shared_bytes } = *source;
        let symbol = CString::new(entry).map_err(|_| Error::argument(format!("{entry:?} is no name for a kernel")))?;
        let cubin = match cubin {
            Some(cubin) => Cow::Borrowed(cubin),
            None => Cow::Owned(nvrtc::cubin(name, text, device.target())?),
        };
        // SAFETY: it is a whole cubin, as NVRTC wrote it; for an image, the caller of `with_image` vouched for that.
        let module = unsafe { load_once(device, name, &cubin, shared_bytes) }?;
        // SAFETY: the module is loaded.
        let function = unsafe { result::module::get_function(module, symbol) }
            .or_failed(format_args!("find the kernel {entry} in {name}"))?;
        let set_attribute = driver()?.set_function_attribute;
        let most = shared_bytes.max(spreading_bytes(device, 1));
        // SAFETY: the function is loaded.
        unsafe { set_attribute(function, MAX_DYNAMIC_SHARED_BYTES, most as i32) }
            .or_failed(format_args!("give {name} {shared_bytes} bytes of shared memory"))?;
        if device.architecture().capabilities().clusters {
            // SAFETY: as above.
            unsafe { set_attribute(function, NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1) }
                .or_failed(format_args!("allow {name} clusters of more than 8 blocks"))?;
        }
        Ok(Self { device: device.clone(), name: name.to_string(), function, shared_bytes: shared_bytes as u32 })
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn device(&self) -> DeviceId {
        id(self.device.context())
    }

    pub(crate) fn usage(&self) -> Result<Usage> {
        use sys::CUfunction_attribute::{CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, CU_FUNC_ATTRIBUTE_NUM_REGS};
        self.device.bind()?;
        let [registers, local_bytes] =
            [CU_FUNC_ATTRIBUTE_NUM_REGS, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES].map(|attribute| {
                // SAFETY: the function is loaded.
                unsafe { result::function::get_function_attribute(self.function, attribute) }
                    .or_failed(format_args!("read the attributes of {}", self.name))
            });
        Ok(Usage { registers: registers? as usize, local_bytes: local_bytes? as usize })
    }

    pub(crate) fn resident_clusters(&self, threads: u32, cluster: u32) -> Result<usize> {
        self.device.bind()?;
        let (mut count, action) = (0, format!("find the occupancy of {}", self.name));
        if cluster <= 1 {
            let (threads, shared_bytes) = (threads as i32, self.shared_bytes as usize);
            // SAFETY: the function is loaded, and the pointer is to a live integer.
            unsafe {
                sys::cuOccupancyMaxActiveBlocksPerMultiprocessor(&mut count, self.function, threads, shared_bytes)
            }
            .result()
            .or_failed(action)?;
            return Ok(count as usize * self.device.multiprocessors());
        }
        let attributes = [LaunchAttribute::cluster(cluster)];
        let config = self.config([cluster, 1, 1], threads, null_mut(), &attributes);
        // SAFETY: the function is loaded, and the attributes outlive the call.
        match unsafe { (driver()?.max_active_clusters)(&mut count, self.function, &config) } {
            Status::INVALID_CLUSTER_SIZE => Ok(0),
            status => status.or_failed(action).map(|()| count as usize),
        }
    }

    /// # Safety
    ///
    /// As for `Stream::enqueue`, and the stream and operands must be on this function's device.
    pub(crate) unsafe fn launch(&self, stream: &Stream, launch: &Launch<'_>) -> Result<()> {
        let capture = Capture::of(stream.cuda())?;
        // SAFETY: the caller vouches for the launch.
        let enqueue = || unsafe { self.enqueue(stream.cuda().cu_stream(), launch, capture.is_some()) };
        stream.with_access(launch.operands, capture, enqueue)
    }

    /// Queues it, and waits for no other stream.
    ///
    /// # Safety
    ///
    /// As for [`launch`](Self::launch). The stream must be live, and its context bound.
    pub(super) unsafe fn enqueue(&self, stream: sys::CUstream, launch: &Launch<'_>, is_captured: bool) -> Result<()> {
        let driver = driver()?;
        let overlaps = launch.dependent_launch
            && self.device.architecture().capabilities().dependent_launch
            && (!is_captured || driver.cuda >= DEPENDENT_LAUNCH_IN_GRAPHS);
        let attributes = [LaunchAttribute::cluster(launch.cluster), LaunchAttribute::dependent_launch()];
        let wanted = usize::from(launch.cluster <= 1)..1 + usize::from(overlaps);
        let mut config = self.config(launch.blocks, launch.threads, stream, &attributes[wanted]);
        // Larger clusters cannot use every multiprocessor, so they need more than an even share of some.
        if launch.spreads_blocks && launch.cluster <= 2 {
            let blocks = launch.blocks.iter().fold(1, |blocks: usize, &count| blocks.saturating_mul(count as usize));
            let share = blocks.div_ceil(self.device.multiprocessors()).max(1);
            config.shared_bytes = self.shared_bytes.max(spreading_bytes(&self.device, share) as u32);
        }
        let mut parameters = [launch.parameters.as_ptr().cast_mut().cast::<c_void>()];
        // SAFETY: the driver only reads the parameters, before it returns, and the caller vouches for their value.
        unsafe { (driver.launch_kernel)(&config, self.function, parameters.as_mut_ptr(), null_mut()) }
            .or_failed(format_args!("launch {}", self.name))
    }

    fn config(
        &self,
        grid: [u32; 3],
        threads: u32,
        stream: sys::CUstream,
        attributes: &[LaunchAttribute],
    ) -> LaunchConfig {
        LaunchConfig {
            grid,
            block: [threads, 1, 1],
            shared_bytes: self.shared_bytes,
            stream,
            attributes: if attributes.is_empty() { null_mut() } else { attributes.as_ptr() },
            attribute_count: attributes.len() as u32,
        }
    }
}

/// The shared memory that a block must ask for, so that a multiprocessor has no room for more than that many. The
/// driver adds a kilobyte to each.
fn spreading_bytes(device: &Device, blocks: usize) -> usize {
    let capabilities = device.architecture().capabilities();
    if capabilities.dependent_launch { capabilities.shared_bytes / (blocks + 1) } else { 0 }
}

/// The module of `cubin`, for launches with that much shared memory. It stays until its context ends: an unload must
/// wait for the whole GPU, which ruins every capture, and a graph may still hold its kernels.
///
/// # Safety
///
/// `cubin` must be whole, as NVRTC wrote it.
unsafe fn load_once(device: &Device, name: &str, cubin: &[u8], shared_bytes: usize) -> Result<sys::CUmodule> {
    struct Module(sys::CUmodule);
    // SAFETY: the driver's handles may be used from any thread.
    unsafe impl Send for Module {}
    static LOADED: Mutex<Vec<(Hash, Module)>> = Mutex::new(Vec::new());

    device.bind()?;
    // Unlike its address, no later context has the same.
    let mut context = 0;
    // SAFETY: the context is live.
    unsafe { (driver()?.context_id)(device.context().cu_ctx(), &mut context) }.or_failed("query the GPU")?;
    let key = cache::hash([&context.to_le_bytes(), &shared_bytes.to_le_bytes()[..], cubin]);
    let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, Module(module))) = loaded.iter().find(|(known, _)| *known == key) {
        return Ok(*module);
    }
    // SAFETY: the caller vouches for the cubin.
    let module = beside_captures(|| unsafe { result::module::load_data(cubin.as_ptr().cast()) })
        .or_failed(format_args!("load {name}"))?;
    loaded.push((key, Module(module)));
    Ok(module)
}
