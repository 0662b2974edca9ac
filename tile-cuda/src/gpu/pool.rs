//! The pool that launches take their scratch memory from, in the order of their streams.

use std::mem;
use std::sync::Arc;

use cudarc::driver::{CudaContext, result, sys};

use super::{OrFailed, Stream};
use crate::Result;

pub(crate) struct Pool {
    context: Arc<CudaContext>,
    pool: sys::CUmemoryPool,
}

// SAFETY: the driver's handles may be used from any thread that has bound their context, as each method does.
unsafe impl Send for Pool {}
// SAFETY: as above, and the driver locks the pool itself.
unsafe impl Sync for Pool {}

impl Pool {
    /// An empty pool that keeps what it is given back.
    pub(super) fn new(context: &Arc<CudaContext>) -> Result<Self> {
        let action = "create a pool of scratch memory";
        context.bind_to_thread().or_failed(action)?;
        let location = [sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE as i32, context.cu_device()];
        // SAFETY: zero is a valid value of every property. The fields of a location are named differently from one
        // CUDA to the next, but are always its kind and then its number.
        let properties = unsafe {
            sys::CUmemPoolProps {
                allocType: sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
                location: mem::transmute::<[i32; 2], sys::CUmemLocation>(location),
                ..mem::zeroed()
            }
        };
        // SAFETY: the properties are valid.
        let pool = unsafe { result::mem_pool::create(&properties) }.or_failed(action)?;
        let (pool, mut kept) = (Self { context: Arc::clone(context), pool }, u64::MAX);
        let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        // SAFETY: the pool is live, and the attribute is a 64-bit integer.
        unsafe { result::mem_pool::set_attribute(pool.pool, threshold, (&raw mut kept).cast()) }.or_failed(action)?;
        Ok(pool)
    }

    /// Calls `work` with the address of `bytes` that belong to what it queues on `stream`, and to nothing else.
    pub(crate) fn lend(&self, stream: &Stream, bytes: usize, work: impl FnOnce(u64) -> Result<()>) -> Result<()> {
        let queue = stream.cuda().cu_stream();
        self.context.bind_to_thread().or_failed("use the GPU")?;
        // SAFETY: the pool and the stream are live.
        let address = unsafe { result::mem_pool::alloc_async(self.pool, bytes, queue) }
            .or_failed(format_args!("allocate {bytes} bytes of scratch memory"))?;
        let outcome = work(address);
        // SAFETY: every use of the memory is queued on this stream, before its release.
        outcome.and(unsafe { result::free_async(address, queue) }.or_failed("release scratch memory"))
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.context.record_err(self.context.bind_to_thread());
        // SAFETY: this is the pool's only owner. The driver keeps the memory that queued work still uses.
        self.context.record_err(unsafe { result::mem_pool::destroy(self.pool) });
    }
}
