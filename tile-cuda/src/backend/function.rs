//! One compiled entry point.

use std::sync::Arc;

use crate::Result;
use crate::backend::recorder::RecordedFunction;
use crate::backend::{emulator, gpu};
use crate::launch::{DeviceId, Usage};

/// A kernel loaded on a device. Clones are handles to the same code.
#[derive(Clone)]
pub(crate) enum Function {
    Gpu(Arc<gpu::Function>),
    Emulator(Arc<emulator::Function>),
    Recorded(Arc<RecordedFunction>),
}

impl Function {
    /// How many clusters of `cluster` blocks, each of `threads` threads, the whole device can run at once.
    pub(crate) fn resident_clusters(&self, threads: u32, cluster: u32) -> Result<usize> {
        match self {
            Self::Gpu(function) => function.resident_clusters(threads, cluster),
            Self::Emulator(function) => function.resident_clusters(threads, cluster),
            Self::Recorded(function) => Ok(function.resident_clusters(threads, cluster)),
        }
    }

    /// The emulator otherwise leaves that to the first launch.
    pub(crate) fn compile_now(&self) -> Result<()> {
        if let Self::Emulator(function) = self { function.compile_now() } else { Ok(()) }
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
