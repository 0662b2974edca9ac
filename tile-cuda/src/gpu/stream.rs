//! Copies on a CUDA stream, and the waits that come before any work on it.

use std::slice;
use std::sync::{Arc, Weak};

use cudarc::driver::sys::{CUevent_flags, CUstreamCaptureStatus};
use cudarc::driver::{CudaStream, result};

use super::OrFailed;
use crate::memory::{Operand, Owner};
use crate::{Error, ErrorKind, Result};

#[derive(Clone)]
pub(crate) struct Stream {
    cuda: Arc<CudaStream>,
    /// Buffers keep `cuda` alive, so they watch this to learn that no more work will come.
    handle: Arc<()>,
}

impl Stream {
    pub(crate) fn new(cuda: Arc<CudaStream>) -> Self {
        Self { cuda, handle: Arc::new(()) }
    }

    pub(crate) fn cuda(&self) -> &Arc<CudaStream> {
        &self.cuda
    }

    pub(super) fn handle(&self) -> Weak<()> {
        Arc::downgrade(&self.handle)
    }

    pub(crate) fn synchronize(&self) -> Result<()> {
        refuse_capture(&self.cuda, "a wait for the stream")?;
        self.cuda.synchronize().or_failed("finish the stream's work")
    }

    /// # Safety
    ///
    /// `to` must be on this device, with room for `bytes`.
    pub(crate) unsafe fn upload(&self, bytes: &[u8], to: &Operand<'_>) -> Result<()> {
        refuse_capture(&self.cuda, "an upload")?;
        self.with_access(slice::from_ref(to), || {
            // SAFETY: the caller vouches for the destination, and the source outlives the wait below.
            unsafe { result::memcpy_htod_async(to.address(), bytes, self.cuda.cu_stream()) }.or_failed("upload")
        })?;
        // Were the bytes in pinned memory, the driver would go on reading them after the borrow has ended.
        self.synchronize()
    }

    /// # Safety
    ///
    /// `from` must be on this device, and hold as many bytes as `bytes`.
    pub(crate) unsafe fn download(&self, from: &Operand<'_>, bytes: &mut [u8]) -> Result<()> {
        refuse_capture(&self.cuda, "a download")?;
        self.with_access(slice::from_ref(from), || {
            // SAFETY: the caller vouches for the source, and the destination outlives the wait below.
            unsafe { result::memcpy_dtoh_async(bytes, from.address(), self.cuda.cu_stream()) }.or_failed("download")
        })?;
        self.synchronize()
    }

    /// Waits for what `work` queues, and says how long the GPU took over it.
    pub(crate) fn milliseconds(&self, work: impl FnOnce() -> Result<()>) -> Result<f32> {
        refuse_capture(&self.cuda, "a timing")?;
        let now = || self.cuda.record_event(Some(CUevent_flags::CU_EVENT_DEFAULT)).or_failed("record an event");
        let start = now()?;
        work()?;
        start.elapsed_ms(&now()?).or_failed("time the stream's work")
    }

    /// Queues `work` behind whatever conflicts with it on other streams, and tells the operands' owners of it.
    pub(super) fn with_access(&self, operands: &[Operand<'_>], work: impl FnOnce() -> Result<()>) -> Result<()> {
        let context = self.cuda.context();
        let Some((operand, rest)) = operands.split_first() else {
            // This also reports a failure of one of cudarc's waits.
            context.bind_to_thread().or_failed("use the GPU")?;
            return work();
        };
        let about = |error: Error| error.about(format_args!("`{}`", operand.name));
        // cudarc's guard records an event when dropped, which must be after the work is queued.
        let _guard = match operand.owner() {
            Owner::Untracked => None,
            Owner::Buffer(allocation) => {
                allocation.prepare(self, operand.writable).map_err(about)?;
                None
            }
            // SAFETY: a writable operand is the only live one of its memory.
            Owner::Cudarc(borrowed) => Some(unsafe { borrowed.acquire(&self.cuda, operand.writable) }.map_err(about)?),
        };
        self.with_access(rest, work)
    }
}

pub(super) fn is_capturing(stream: &CudaStream) -> Result<bool> {
    let status = stream.capture_status().or_failed("query the stream")?;
    Ok(status != CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE)
}

pub(super) fn refuse_capture(stream: &CudaStream, work: &str) -> Result<()> {
    if is_capturing(stream)? {
        let message = format!("{work} cannot be captured in a graph; do it before or after the capture");
        return Err(Error::new(ErrorKind::Capture, message));
    }
    Ok(())
}
