//! Memory that one launch uses between its kernels.

use std::sync::Arc;

use crate::device::Backend;
use crate::memory::{Owner, Region};
use crate::stream::Queue;
use crate::{Device, Result, SliceMut, Stream, gpu};

/// Where a launch gets its scratch memory.
pub enum Scratch<'a> {
    /// From the device's pool.
    Pooled,
    /// From the caller.
    Given(SliceMut<'a, u8>),
}

/// A device's pool, which all its kernels share.
pub(crate) struct Pool {
    device: Device,
    gpu: Option<Arc<gpu::Pool>>,
}

impl Pool {
    pub(crate) fn of(device: &Device) -> Result<Self> {
        let gpu = match &device.backend {
            Backend::Gpu(gpu) => gpu.pool()?,
            Backend::Emulator(_) | Backend::Recorder(_) => None,
        };
        Ok(Self { device: device.clone(), gpu })
    }
}

impl Scratch<'_> {
    /// Calls `work` with at least `bytes` for what it queues on `stream`, or with none if that many are not on offer.
    pub(crate) fn lend(
        self,
        pool: &Pool,
        stream: &Stream,
        bytes: usize,
        work: impl FnOnce(Option<SliceMut<'_, u8>>) -> Result<()>,
    ) -> Result<()> {
        let device = pool.device.id();
        match (self, &stream.queue, &pool.gpu) {
            // The launch itself reports that.
            _ if device != stream.device.id() => work(None),
            (Self::Given(memory), ..) => work(Some(memory).filter(|memory| memory.len() >= bytes)),
            (Self::Pooled, Queue::Gpu(queue), Some(pool)) => pool.lend(queue, bytes, |address| {
                work(Some(SliceMut::foreign(Region { device, address, owner: Owner::Untracked }, bytes)?))
            }),
            (Self::Pooled, Queue::Gpu(_), None) => work(None),
            (Self::Pooled, Queue::Emulator(_), _) => work(Some(stream.zeros(bytes)?.as_mut_slice())),
            (Self::Pooled, Queue::Recorder(recorder), _) => recorder.lend_scratch(bytes, |memory| work(Some(memory))),
        }
    }
}
