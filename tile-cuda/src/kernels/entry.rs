//! One loaded entry point. Every kind of kernel is launched through it, on every back end.

use std::sync::Arc;

use crate::backend::Function;
use crate::launch::{Launch, MAX_GRID, Operand, Source};
use crate::{Device, Error, Result, Stream};

/// A `TILE_KERNEL` in some CUDA, and what all its launches have in common.
#[derive(Clone, Copy, Debug)]
pub(crate) struct EntrySource<'a> {
    /// What messages call it.
    pub(crate) name: &'a str,
    /// The CUDA.
    pub(crate) text: &'a str,
    /// Its name there.
    pub(crate) entry: &'a str,
    /// The threads of a block.
    pub(crate) threads: usize,
    /// The dynamic shared memory of a block.
    pub(crate) shared_bytes: usize,
    /// The size of its parameter struct.
    pub(crate) parameter_bytes: usize,
    /// Whether it may start before the stream's previous kernel ends, for which it then waits itself.
    pub(crate) dependent_launch: bool,
}

/// An `EntrySource` on a device. Clones are handles to the same code.
#[derive(Clone)]
pub struct EntryPoint {
    pub(crate) function: Arc<Function>,
    pub(super) threads: u32,
    pub(super) parameter_bytes: usize,
    pub(super) dependent_launch: bool,
    /// As in a [`Launch`].
    pub(super) spreads_blocks: bool,
}

/// The blocks of one launch. If there are none, nothing runs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Grid {
    /// Along x, y and z.
    pub(crate) blocks: [usize; 3],
    /// The blocks of a cluster, along x.
    pub(crate) cluster: usize,
}

impl From<[usize; 3]> for Grid {
    fn from(blocks: [usize; 3]) -> Self {
        Self { blocks, cluster: 1 }
    }
}

/// Compiles `source` for the device, or takes it from the cache.
pub(crate) fn load_entry(device: &Device, source: &EntrySource<'_>) -> Result<EntryPoint> {
    let EntrySource { name, text, entry, threads, shared_bytes, parameter_bytes, dependent_launch } = *source;
    let function = Arc::new(device.load(&Source { name, text, entry, shared_bytes })?);
    Ok(EntryPoint { function, threads: threads as u32, parameter_bytes, dependent_launch, spreads_blocks: false })
}

/// The same for CUDA that a user wrote, whose mistakes every device reports at once.
pub(super) fn load_unchecked_entry(device: &Device, source: &EntrySource<'_>) -> Result<EntryPoint> {
    let entry = load_entry(device, source)?;
    entry.function.compile_now().map(|()| entry)
}

impl EntryPoint {
    /// What messages call it.
    pub(crate) fn name(&self) -> &str {
        self.function.name()
    }

    /// How many clusters of that many blocks the whole device can run at once.
    pub(crate) fn resident_clusters(&self, cluster: usize) -> Result<usize> {
        self.function.resident_clusters(self.threads, cluster as u32)
    }

    /// For a launch that must take memory for the stream first.
    pub(super) fn expect_device_of(&self, stream: &Stream) -> Result<()> {
        self.function.device().expect(stream.device().id(), format_args!("the kernel {}", self.name()))
    }

    /// Queues one run, after the work on other streams that its operands must wait for. Fails if the grid is too
    /// large, or if the kernel or an operand is on another device than the stream.
    ///
    /// # Safety
    ///
    /// `parameters` must be a value of the kernel's parameter struct. With it and this grid, the kernel must read only
    /// within the operands, and write only within the writable ones.
    pub(crate) unsafe fn launch(
        &self,
        stream: &Stream,
        grid: Grid,
        parameters: &[u8],
        operands: &[Operand<'_>],
    ) -> Result<()> {
        self.check(grid, parameters).map_err(|problem| Error::argument(problem).about(self.name()))?;
        // SAFETY: the caller vouches for the parameters.
        unsafe { self.launch_unchecked(stream, grid, parameters, operands) }
    }

    /// The same, but it leaves the grid and the size of the parameters for the back end to refuse.
    ///
    /// # Safety
    ///
    /// As for [`launch`](Self::launch), and each count of blocks must fit in 32 bits.
    pub(super) unsafe fn launch_unchecked(
        &self,
        stream: &Stream,
        grid: Grid,
        parameters: &[u8],
        operands: &[Operand<'_>],
    ) -> Result<()> {
        let launch = Launch {
            blocks: grid.blocks.map(|count| count as u32),
            threads: self.threads,
            cluster: grid.cluster as u32,
            dependent_launch: self.dependent_launch,
            spreads_blocks: self.spreads_blocks,
            parameters,
            operands,
        };
        // SAFETY: the caller vouches for the parameters.
        unsafe { stream.enqueue(&self.function, &launch) }
    }

    fn check(&self, grid: Grid, parameters: &[u8]) -> Result<(), String> {
        if let Some(axis) = (0..3).find(|&axis| grid.blocks[axis] > MAX_GRID[axis]) {
            let (count, name, most) = (grid.blocks[axis], ['x', 'y', 'z'][axis], MAX_GRID[axis]);
            return Err(format!("the grid has {count} blocks along {name}, and can have at most {most}"));
        }
        // The driver reads as many bytes as the kernel takes, however many there are.
        let (given, taken) = (parameters.len(), self.parameter_bytes);
        if given != taken {
            return Err(format!("the launch has {given} bytes of parameters, but the kernel takes {taken}"));
        }
        Ok(())
    }
}
