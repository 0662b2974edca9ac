//! Runs CUDA text that no spec describes, for this project's tests of single instructions and of faults.

use bytemuck::Pod;

use crate::function::{Function, Launch, Source};
use crate::memory::Operand;
use crate::tensor_map::TensorMapSpec;
use crate::{Device, Element, Result, Slice, SliceMut, Stream};

/// The `TILE_KERNEL` called `kernel` in some text.
pub struct RawKernel(Function);

/// The shape of a launch, and the fields of its parameter struct in order.
#[must_use]
pub struct RawLaunch<'a> {
    blocks: [u32; 3],
    threads: u32,
    cluster: u32,
    overlap_previous: bool,
    parameters: Vec<u8>,
    alignment: usize,
    operands: Vec<Operand<'a>>,
}

impl RawKernel {
    /// Compiles `text`, which messages call `name`.
    pub fn load(device: &Device, name: &str, text: &str, shared_bytes: usize) -> Result<Self> {
        device.load(&Source { name, text, entry: "kernel", shared_bytes }).map(Self)
    }

    /// Launches it and waits for it.
    ///
    /// # Safety
    ///
    /// The fields must be those of the kernel's parameter struct. On a GPU, the kernel must keep within its operands.
    pub unsafe fn run(&self, stream: &Stream, launch: RawLaunch<'_>) -> Result<()> {
        let RawLaunch { blocks, threads, cluster, overlap_previous, mut parameters, alignment, operands } = launch;
        parameters.resize(parameters.len().max(1).next_multiple_of(alignment), 0);
        let launch =
            Launch { blocks, threads, cluster, overlap_previous, parameters: &parameters, operands: &operands };
        // SAFETY: the caller vouches for the parameters.
        unsafe { stream.enqueue(&self.0, &launch) }?;
        stream.synchronize()
    }
}

impl<'a> RawLaunch<'a> {
    /// A launch with no fields yet.
    pub fn new(blocks: [u32; 3], threads: u32) -> Self {
        let (parameters, operands) = (Vec::new(), Vec::new());
        Self { blocks, threads, cluster: 1, overlap_previous: false, parameters, alignment: 1, operands }
    }

    /// Groups that many blocks along x.
    pub fn cluster(self, cluster: u32) -> Self {
        Self { cluster, ..self }
    }

    /// Lets it start before the stream's previous kernel ends.
    pub fn overlap_previous(self) -> Self {
        Self { overlap_previous: true, ..self }
    }

    /// Adds a field.
    pub fn value<T: Pod>(mut self, value: T) -> Self {
        self.alignment = self.alignment.max(align_of::<T>());
        self.parameters.resize(self.parameters.len().next_multiple_of(align_of::<T>()), 0);
        self.parameters.extend_from_slice(bytemuck::bytes_of(&value));
        self
    }

    /// Adds a pointer through which the kernel reads.
    pub fn reads<T: Element>(self, name: &'a str, slice: impl Into<Slice<'a, T>>) -> Self {
        self.pointer(slice.into().operand(name))
    }

    /// Adds a pointer through which the kernel reads and writes.
    pub fn writes<T: Element>(self, name: &'a str, slice: &'a mut SliceMut<'_, T>) -> Self {
        self.pointer(slice.operand(name))
    }

    /// Adds a tensor map, whose tensor must be within an operand.
    pub fn tensor_map(self, device: &Device, spec: &TensorMapSpec) -> Result<Self> {
        Ok(self.value(device.encode_tensor_map(spec)?))
    }

    fn pointer(mut self, operand: Operand<'a>) -> Self {
        let address = operand.address();
        self.operands.push(operand);
        self.value(address)
    }
}
