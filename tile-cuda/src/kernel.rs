//! A kernel that is loaded on a device, and safe to launch.

use std::fmt;
use std::sync::Arc;

use crate::explanation::{Entries, Explained};
use crate::scratch::Scratch;
use crate::{Device, Result, SliceMut, Stream};

/// Marks the output of `tile!`, which alone may implement [`KernelSpec`].
pub trait Declared {}

/// A kernel declared with [`tile!`](crate::tile) whose every access is checked, such as a `Gemm`.
///
/// The declared struct holds the arguments of one launch, and so has a lifetime. With `'static`, it names the kernel.
pub trait KernelSpec: Declared + Explained + 'static {
    /// The declared struct.
    type Arguments<'a>;

    #[doc(hidden)]
    type Loaded: Entries + Send + Sync;

    #[doc(hidden)]
    fn compile(device: &Device) -> Result<Self::Loaded>;

    #[doc(hidden)]
    fn enqueue(
        loaded: &Self::Loaded,
        stream: &Stream,
        arguments: Self::Arguments<'_>,
        scratch: Scratch<'_>,
    ) -> Result<()>;

    #[doc(hidden)]
    fn scratch_bytes(_loaded: &Self::Loaded, _arguments: &Self::Arguments<'_>) -> usize {
        0
    }
}

/// A `Gemm` or a `Convert` that is loaded on a device, such as `Kernel<Product<'static>>`.
///
/// Clones share it, and any thread may launch it. A body of your own loads as a
/// [`CustomKernel`](crate::CustomKernel) instead, since its launch is `unsafe`.
pub struct Kernel<S: KernelSpec> {
    pub(crate) loaded: Arc<S::Loaded>,
}

impl<S: KernelSpec> Kernel<S> {
    /// Compiles it for `device`, or takes it from the cache. The declared struct's own `load` does the same.
    pub fn load(device: &Device) -> Result<Self> {
        Ok(Self { loaded: Arc::new(S::compile(device)?) })
    }

    /// Puts one run on `stream`, without compiling or waiting.
    ///
    /// It allocates nothing unless it wants [scratch memory](Self::scratch_bytes), which then comes from a pool in the
    /// order of the stream.
    ///
    /// Fails, naming the argument, if sizes disagree or something belongs to another device.
    pub fn launch(&self, stream: &Stream, arguments: S::Arguments<'_>) -> Result<()> {
        S::enqueue(&self.loaded, stream, arguments, Scratch::Pooled)
    }

    /// The bytes of scratch memory that a launch with these arguments wants.
    ///
    /// Only a `Gemm` wants any, for a copy of a factor that its kernels cannot read in place, or only slowly.
    pub fn scratch_bytes(&self, arguments: &S::Arguments<'_>) -> usize {
        S::scratch_bytes(&self.loaded, arguments)
    }

    /// As [`launch`](Self::launch), but it never allocates. `scratch` may start anywhere and hold anything.
    ///
    /// With less than [`scratch_bytes`](Self::scratch_bytes), a `Gemm` that must copy a factor fails, and any other
    /// takes a slower route that needs none.
    pub fn launch_with_scratch<'a>(
        &self,
        stream: &Stream,
        arguments: S::Arguments<'_>,
        scratch: impl Into<SliceMut<'a, u8>>,
    ) -> Result<()> {
        S::enqueue(&self.loaded, stream, arguments, Scratch::Given(scratch.into()))
    }
}

impl<S: KernelSpec> Clone for Kernel<S> {
    fn clone(&self) -> Self {
        Self { loaded: Arc::clone(&self.loaded) }
    }
}

impl<S: KernelSpec> fmt::Debug for Kernel<S> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Kernel<{}>", std::any::type_name::<S>())
    }
}
