//! Tensor-core kernels from tile layouts that are checked at compile time.

mod ahead;
mod cache;
mod copy;
pub mod cudarc_0_19;
mod custom;
mod device;
mod emulator;
mod error;
mod explanation;
mod function;
mod gemm;
mod gpu;
mod headers;
mod kernel;
mod memory;
#[cfg(feature = "ndarray_0_17")]
pub mod ndarray_0_17;
mod nvrtc;
mod raw;
mod scratch;
mod spec;
mod stream;
mod tensor_map;
pub mod weights;

pub use ahead::{CudaFile, HostFunction, compile_image};
pub use custom::CustomKernel;
pub use device::Device;
pub use emulator::Emulator;
pub use error::{Error, ErrorKind, Result};
pub use kernel::{Kernel, KernelSpec};
pub use memory::{Buffer, Matrix, MatrixMut, PlanarMatrix, Slice, SliceMut};
pub use stream::Stream;
pub use tile_core::*;
pub use weights::PackedWeights;

/// What a program that declares and launches kernels needs.
pub mod prelude {
    pub use crate::{
        Architecture, Buffer, CustomKernel, Device, Kernel, Matrix, MatrixMut, PackedWeights, PlanarMatrix, Stream,
        tile,
    };
    pub use crate::{ColumnMajor, ColumnMajorInterleaved, RowMajor, RowMajorInterleaved};
    pub use crate::{Complex, Complex32, Complex64, bf16, e4m3, e5m2, f16, i2, i4, u1, u2, u4};
}

/// What only the macro's output and this project's tests need. Nothing here is stable.
#[doc(hidden)]
pub mod __private {
    pub use tile_core::__private::*;
    pub use tile_macros::expand_tile;

    pub use crate::copy::{CopyKernel, LoadedCopy};
    pub use crate::custom::{CustomSpec, Slot, View, load_custom, scalar_slot};
    pub use crate::explanation::{Explained, KernelTable};
    pub use crate::gemm::{BoxShape, GemmFactor, PackKernel, Preparation};
    pub use crate::gemm::{GemmCandidate, GemmInput, GemmSpec, LoadedGemm, Loads, candidate_source, each_candidate};
    pub use crate::headers::HEADERS;
    pub use crate::kernel::Declared;
    pub use crate::memory::Operand as LaunchOperand;
    pub use crate::nvrtc::{Compiled, cached_cubin, compile, nvrtc_path, nvrtc_path_for};
    pub use crate::raw::{RawKernel, RawLaunch};
    pub use crate::scratch::Scratch;
    pub use crate::spec::{ResolvesTo, assert_resolves_to};
    pub use crate::tensor_map::TensorMapSpec;
}
