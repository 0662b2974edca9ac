//! A kernel that is loaded on a device, and safe to launch.

use std::fmt;
use std::sync::Arc;

use crate::{Device, Result, Stream};

/// Marks the output of `tile!`, which alone may implement [`KernelSpec`].
pub trait Declared {}

/// A kernel declared with [`tile!`](crate::tile) whose every access is checked, such as a `Gemm`.
///
/// The declared struct holds the arguments of one launch, and so has a lifetime. With `'static`, it names the kernel.
pub trait KernelSpec: Declared + 'static {
    /// The declared struct.
    type Arguments<'a>;

    #[doc(hidden)]
    type Loaded: Send + Sync;

    #[doc(hidden)]
    fn compile(device: &Device) -> Result<Self::Loaded>;

    #[doc(hidden)]
    fn enqueue(loaded: &Self::Loaded, stream: &Stream, arguments: Self::Arguments<'_>) -> Result<()>;
}

/// A kernel loaded on a device, such as `Kernel<Product<'static>>`. Clones share it, and any thread may launch it.
pub struct Kernel<S: KernelSpec> {
    pub(crate) loaded: Arc<S::Loaded>,
}

impl<S: KernelSpec> Kernel<S> {
    /// Compiles it for `device`, or takes it from the cache. The declared struct's own `load` does the same.
    pub fn load(device: &Device) -> Result<Self> {
        Ok(Self { loaded: Arc::new(S::compile(device)?) })
    }

    /// Puts one run on `stream`, without compiling, allocating or waiting.
    ///
    /// Fails, naming the argument, if sizes disagree or something belongs to another device.
    pub fn launch(&self, stream: &Stream, arguments: S::Arguments<'_>) -> Result<()> {
        S::enqueue(&self.loaded, stream, arguments)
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
