//! One compiled entry point, and what a launch of it is made of.

use crate::ahead::RecordedFunction;
use crate::device::DeviceId;
use crate::explanation::Usage;
use crate::memory::Operand;
use crate::{Result, emulator, gpu};

/// The CUDA text of a kernel.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Source<'a> {
    /// What messages call it.
    pub(crate) name: &'a str,
    pub(crate) text: &'a str,
    /// The name given to `TILE_KERNEL`.
    pub(crate) entry: &'a str,
    /// The dynamic shared memory of a block.
    pub(crate) shared_bytes: usize,
}

/// A kernel loaded on a device.
pub(crate) enum Function {
    Gpu(gpu::Function),
    Emulator(emulator::Function),
    Recorded(RecordedFunction),
}

/// One run of a [`Function`].
pub(crate) struct Launch<'a> {
    /// The grid, in blocks. If it is empty, nothing runs.
    pub(crate) blocks: [u32; 3],
    pub(crate) threads: u32,
    /// The blocks in a cluster, along x.
    pub(crate) cluster: u32,
    /// Whether it may start before the stream's previous kernel ends, for which it must then wait itself.
    pub(crate) overlap_previous: bool,
    /// The bytes of the kernel's one parameter.
    pub(crate) parameters: &'a [u8],
    /// All the memory that the kernel touches.
    pub(crate) operands: &'a [Operand<'a>],
}

impl Function {
    /// How many clusters of `cluster` blocks, each of `threads` threads, the whole device can run at once.
    pub(crate) fn resident_clusters(&self, threads: u32, cluster: u32) -> Result<usize> {
        match self {
            Self::Gpu(function) => function.resident_clusters(threads, cluster),
            Self::Emulator(function) => function.resident_clusters(threads, cluster),
            Self::Recorded(function) => Ok(function.resident_clusters(cluster)),
        }
    }

    /// What the compiler made of it, which only a GPU knows.
    pub(crate) fn usage(&self) -> Result<Option<Usage>> {
        if let Self::Gpu(function) = self { function.usage().map(Some) } else { Ok(None) }
    }

    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Gpu(function) => function.name(),
            Self::Emulator(function) => function.name(),
            Self::Recorded(function) => function.name(),
        }
    }

    pub(crate) fn device(&self) -> DeviceId {
        match self {
            Self::Gpu(function) => function.device(),
            Self::Emulator(function) => function.device(),
            Self::Recorded(function) => function.device(),
        }
    }
}
