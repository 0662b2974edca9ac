//! Loading and launching a cubin.

use std::borrow::Cow;
use std::ffi::{CString, c_void};
use std::ptr::null_mut;

use cudarc::driver::result;
use cudarc::driver::sys::{self, CUlaunchAttributeID as AttributeId};

use super::{Device, OrFailed, Stream, id};
use crate::device::DeviceId;
use crate::explanation::Usage;
use crate::function::{Launch, Source};
use crate::{Error, Result, nvrtc};

pub(crate) struct Function {
    device: Device,
    name: String,
    module: sys::CUmodule,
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
            None => Cow::Owned(nvrtc::cubin(name, text, &device.target(), Some(device.cuda()))?),
        };
        device.bind()?;
        // SAFETY: it is a whole cubin, as NVRTC wrote it; for an image, the caller of `with_image` vouched for that.
        let module =
            unsafe { result::module::load_data(cubin.as_ptr().cast()) }.or_failed(format_args!("load {name}"))?;
        let mut loaded = Self {
            device: device.clone(),
            name: name.to_string(),
            module,
            function: null_mut(),
            shared_bytes: shared_bytes as u32,
        };
        // SAFETY: the module is loaded.
        loaded.function = unsafe { result::module::get_function(module, symbol) }
            .or_failed(format_args!("find the kernel {entry} in {name}"))?;
        let attribute = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the function belongs to that module.
        unsafe { result::function::set_function_attribute(loaded.function, attribute, shared_bytes as i32) }
            .or_failed(format_args!("give {name} {shared_bytes} bytes of shared memory"))?;
        if device.overlaps_launches() {
            let attribute = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED;
            // SAFETY: as above.
            unsafe { result::function::set_function_attribute(loaded.function, attribute, 1) }
                .or_failed(format_args!("allow {name} clusters of more than 8 blocks"))?;
        }
        Ok(loaded)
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
        let mut count = 0;
        let (status, scale) = if cluster > 1 {
            let mut attributes = [cluster_attribute(cluster)];
            let config = self.config([cluster, 1, 1], threads, null_mut(), &mut attributes);
            // SAFETY: the function is loaded, and the pointers are to live values.
            (unsafe { sys::cuOccupancyMaxActiveClusters(&mut count, self.function, &config) }, 1)
        } else {
            let (threads, shared_bytes) = (threads as i32, self.shared_bytes as usize);
            // SAFETY: as above.
            let status = unsafe {
                sys::cuOccupancyMaxActiveBlocksPerMultiprocessor(&mut count, self.function, threads, shared_bytes)
            };
            (status, self.device.multiprocessors())
        };
        if status == sys::CUresult::CUDA_ERROR_INVALID_CLUSTER_SIZE {
            return Ok(0);
        }
        status.result().or_failed(format_args!("find the occupancy of {}", self.name))?;
        Ok(count as usize * scale)
    }

    /// # Safety
    ///
    /// As for `Stream::enqueue`, and the stream and operands must be on this function's device.
    pub(crate) unsafe fn launch(&self, stream: &Stream, launch: &Launch<'_>) -> Result<()> {
        let mut attributes = [cluster_attribute(launch.cluster), overlap_attribute()];
        let overlaps = launch.overlap_previous && self.device.overlaps_launches();
        let wanted = usize::from(launch.cluster <= 1)..1 + usize::from(overlaps);
        let config = self.config(launch.blocks, launch.threads, stream.cuda().cu_stream(), &mut attributes[wanted]);
        let mut parameters = [launch.parameters.as_ptr().cast_mut().cast::<c_void>()];
        stream.with_access(launch.operands, || {
            // SAFETY: the driver only reads the parameters, before it returns, and the caller vouches for their value.
            let status = unsafe { sys::cuLaunchKernelEx(&config, self.function, parameters.as_mut_ptr(), null_mut()) };
            status.result().or_failed(format_args!("launch {}", self.name))
        })
    }

    fn config(
        &self,
        blocks: [u32; 3],
        threads: u32,
        stream: sys::CUstream,
        attributes: &mut [sys::CUlaunchAttribute],
    ) -> sys::CUlaunchConfig {
        sys::CUlaunchConfig {
            gridDimX: blocks[0],
            gridDimY: blocks[1],
            gridDimZ: blocks[2],
            blockDimX: threads,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: self.shared_bytes,
            hStream: stream,
            numAttrs: attributes.len() as u32,
            attrs: if attributes.is_empty() { null_mut() } else { attributes.as_mut_ptr() },
        }
    }
}

impl Drop for Function {
    fn drop(&mut self) {
        // Launches may still be queued. If they cannot be waited for, the module stays until its context ends.
        if self.device.context().synchronize().is_ok() {
            // SAFETY: this is the module's only owner, and none of its kernels is running.
            self.device.context().record_err(unsafe { result::module::unload(self.module) });
        }
    }
}

fn attribute(id: AttributeId) -> sys::CUlaunchAttribute {
    sys::CUlaunchAttribute { id, pad: [0; 4], value: sys::CUlaunchAttributeValue { pad: [0; 64] } }
}

fn cluster_attribute(blocks: u32) -> sys::CUlaunchAttribute {
    let mut attribute = attribute(AttributeId::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);
    attribute.value.clusterDim.x = blocks;
    attribute.value.clusterDim.y = 1;
    attribute.value.clusterDim.z = 1;
    attribute
}

fn overlap_attribute() -> sys::CUlaunchAttribute {
    let mut attribute = attribute(AttributeId::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
    attribute.value.programmaticStreamSerializationAllowed = 1;
    attribute
}
