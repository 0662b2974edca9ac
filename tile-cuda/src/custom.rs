//! Loads and launches a kernel whose body is the user's: the kind `CustomKernel`.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::Pod;

use crate::function::{Function, Launch, Source};
use crate::memory::Operand;
use crate::{Architecture, Device, Element, Error, ErrorKind, MatrixLayout, Result, Stream};
use crate::{Matrix, MatrixMut, Slice, SliceMut};

/// The most blocks along each axis of a grid.
const GRID_LIMITS: [(char, u32); 3] = [('x', i32::MAX as u32), ('y', 65535), ('z', 65535)];

/// One argument's place in the kernel's parameter: the twin of `tile::detail::Slot`.
pub type Slot = [u64; 8];

/// What the macro implements for a spec of the kind `CustomKernel`.
pub trait CustomSpec: 'static {
    /// The declared struct, with the lifetime of one launch's borrows.
    type Arguments<'a>;

    /// The spec's name.
    const NAME: &'static str;
    /// Its CUDA.
    const SOURCE: &'static str;
    /// Its name in that CUDA.
    const ENTRY: &'static str;
    /// The threads of a block.
    const THREADS: usize;
    /// The dynamic shared memory of a block.
    const SHARED_BYTES: usize;
    /// Where it can be loaded.
    const ARCHITECTURES: &'static [Architecture];

    /// Calls `launch` with a slot for each argument, or one if there is none, and an operand for each view.
    fn bind(arguments: Self::Arguments<'_>, launch: impl FnOnce(&[Slot], &[Operand<'_>]) -> Result<()>) -> Result<()>;
}

/// A spec of the kind `CustomKernel`, compiled for a device and ready to launch. Clones are handles to the same code.
///
/// `Name::load(&device)` gives one, whose type is `CustomKernel<Name<'static>>`.
pub struct CustomKernel<S> {
    pub(crate) function: Arc<Function>,
    spec: PhantomData<fn() -> S>,
}

/// Compiles the spec for the device, or takes it from the cache.
pub fn load_custom<S: CustomSpec>(device: &Device) -> Result<CustomKernel<S>> {
    let architecture = device.architecture();
    if !S::ARCHITECTURES.contains(&architecture) {
        let supported = S::ARCHITECTURES.iter().map(|each| each.name()).collect::<Vec<_>>().join(", ");
        let message = format!("{} runs on {supported}, but the device is {architecture}", S::NAME);
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    let source = Source { name: S::NAME, text: S::SOURCE, entry: S::ENTRY, shared_bytes: S::SHARED_BYTES };
    let function = device.load(&source).map_err(|error| match error.kind() {
        // C++ can only say that the name of a forgotten item is not declared.
        ErrorKind::Compile => {
            Error::new(error.kind(), format!("{error}\nnote: a body sees only the items in its `uses`"))
        }
        _ => error,
    })?;
    Ok(CustomKernel { function: Arc::new(function), spec: PhantomData })
}

impl<S: CustomSpec> CustomKernel<S> {
    /// Queues a grid of `[x]`, `[x, y]` or `[x, y, z]` blocks. If the grid is empty, nothing runs.
    ///
    /// Fails if the kernel or an argument is on another device than the stream, or if the grid has more than 2³¹ - 1
    /// blocks along x, or 65535 along y or z.
    ///
    /// # Safety
    ///
    /// Nothing checks the body. With this grid and these arguments it must read only within its arguments and shared
    /// memory, write only within the mutable ones, and have no data race.
    pub unsafe fn launch<const AXES: usize>(
        &self,
        stream: &Stream,
        grid: [usize; AXES],
        arguments: S::Arguments<'_>,
    ) -> Result<()> {
        const { assert!(1 <= AXES && AXES <= 3, "a grid has 1, 2 or 3 axes") };
        let blocks = blocks(&grid).map_err(|error| error.about(S::NAME))?;
        S::bind(arguments, |slots, operands| {
            let (threads, parameters) = (S::THREADS as u32, bytemuck::cast_slice(slots));
            let launch = Launch { blocks, threads, cluster: 1, overlap_previous: false, parameters, operands };
            // SAFETY: the macro printed the kernel's parameter from the list that gave the slots, and the caller
            // vouches for what the body does with them.
            unsafe { stream.enqueue(&self.function, &launch) }
        })
    }
}

impl<S> Clone for CustomKernel<S> {
    fn clone(&self) -> Self {
        Self { function: self.function.clone(), spec: PhantomData }
    }
}

impl<S> fmt::Debug for CustomKernel<S> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "CustomKernel({} on {})", self.function.name(), self.function.device())
    }
}

fn blocks(grid: &[usize]) -> Result<[u32; 3]> {
    let mut blocks = [1; 3];
    for ((blocks, &count), (axis, most)) in blocks.iter_mut().zip(grid).zip(GRID_LIMITS) {
        *blocks = u32::try_from(count).ok().filter(|&count| count <= most).ok_or_else(|| {
            Error::argument(format!("the grid has {count} blocks along {axis}, and can have at most {most}"))
        })?;
    }
    Ok(blocks)
}

/// The slot of a scalar argument.
pub fn scalar_slot<T: Element>(value: T) -> Slot {
    let mut storage = [bytemuck::Zeroable::zeroed()];
    value.write(&mut storage, 0);
    slot_of(storage[0])
}

fn slot_of(value: impl Pod) -> Slot {
    let (mut slot, bytes) = (Slot::default(), bytemuck::bytes_of(&value));
    bytemuck::bytes_of_mut(&mut slot)[..bytes.len()].copy_from_slice(bytes);
    slot
}

/// An argument that borrows device memory.
pub trait View {
    /// Its twin in CUDA.
    fn slot(&self) -> Slot;

    /// The memory that it lends, which messages call `name`.
    fn lend<'b>(&'b mut self, name: &'b str) -> Operand<'b>;
}

impl<T: Element, L: MatrixLayout> View for Matrix<'_, T, L> {
    fn slot(&self) -> Slot {
        slot_of(self.raw())
    }

    fn lend<'b>(&'b mut self, name: &'b str) -> Operand<'b> {
        self.operand(name)
    }
}

impl<T: Element, L: MatrixLayout> View for MatrixMut<'_, T, L> {
    fn slot(&self) -> Slot {
        slot_of(self.raw())
    }

    fn lend<'b>(&'b mut self, name: &'b str) -> Operand<'b> {
        self.operand(name)
    }
}

impl<T: Element> View for Slice<'_, T> {
    fn slot(&self) -> Slot {
        slot_of([self.address(), self.len() as u64])
    }

    fn lend<'b>(&'b mut self, name: &'b str) -> Operand<'b> {
        self.operand(name)
    }
}

impl<T: Element> View for SliceMut<'_, T> {
    fn slot(&self) -> Slot {
        self.as_slice().slot()
    }

    fn lend<'b>(&'b mut self, name: &'b str) -> Operand<'b> {
        self.operand(name)
    }
}
