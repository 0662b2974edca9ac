//! Tensor-core kernels from tile layouts that are checked at compile time.
//!
//! Declare a kernel with [`tile!`], which proves its layouts sound during `cargo check`. Load it on a [`Device`], which
//! compiles it, and launch it on a [`Stream`]. The declared struct holds the arguments of one launch.
//!
//! ```no_run
//! use tile_cuda::prelude::*;
//!
//! tile! {
//!     pub struct Linear: Gemm {
//!         a: Matrix<bf16, RowMajor>, b: Matrix<bf16, ColumnMajor>, d: Matrix<f32, RowMajor>,
//!         epilogue: |acc, bias: f32| relu(acc + bias),
//!     }
//! }
//!
//! fn main() -> tile_cuda::Result<()> {
//!     let device = Device::from_env()?; // GPU 0, or the emulator with TILE_DEVICE=emulator
//!     let (kernel, stream) = (Linear::load(&device)?, device.stream()?);
//!     let (ones, mut d) = (stream.upload(&[bf16::ONE; 64 * 64])?, stream.zeros(8 * 64)?);
//!     let (a, b) = (ones.matrix(8, 64)?, ones.matrix(64, 64)?);
//!     kernel.launch(&stream, Linear { a, b, d: d.matrix_mut(8, 64)?, bias: 0.5 })?;
//!     assert_eq!(stream.download(&d)?, [64.5; 8 * 64]);
//!     Ok(())
//! }
//! ```
//!
//! # What `tile!` declares
//!
//! | kind | is | in Rust |
//! |---|---|---|
//! | `Gemm` | A matrix product, with a fused epilogue | Loads as a [`Kernel`], whose launch is safe |
//! | `Convert` | A transpose, or another change of layout | The same |
//! | `CustomKernel` | A CUDA body of your own | Loads as a [`CustomKernel`], whose launch is `unsafe` |
//! | `ThreadMap`, `TileIterator`, `SharedTile`, `Operator` and others | The parts of such a body | [`blocks`] |
//!
//! # Where things are
//!
//! | for | see |
//! |---|---|
//! | Memory on a device, and views of it | [`Buffer`], [`Slice`], [`Matrix`], [`MatrixMut`], [`MatrixLayout`] |
//! | Types of element | [`Element`], [`subbyte`], [`complex`] |
//! | GPTQ, AWQ and other 4-bit weights | [`weights`] |
//! | Seeing what you declared | [`Picture`], [`Kernel::explain`], and the declared type's own documentation |
//! | Testing with no GPU | [`Device::emulator`], [`Emulator`] |
//! | The memory and streams of cudarc or candle | [`cudarc_0_19`] |
//! | ndarray | The feature `ndarray_0_17`, which adds a module of that name |
//! | Shipping with no NVRTC | [`compile_image`], [`CudaFile`] |
//! | The algebra beneath it all | [`Layout`], [`Swizzle`] |
//!
//! The manual is the repository's folder `docs`. Start with `tutorial.md`; `specs.md` has the fields of each kind.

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
pub use tile_core::{Align, AlignedStorage, Alignment, Vector, VectorElement};
pub use tile_core::{Architecture, Element, ElementType, Layout, Picture, Swizzle, Violation, complex, proven};
pub use tile_core::{ColumnMajor, ColumnMajorInterleaved, MatrixLayout, RowMajor, RowMajorInterleaved, TensorNCxHWx};
pub use tile_core::{Complex, Complex32, Complex64, bf16, e4m3, e5m2, f16, i2, i4, u1, u2, u4};

/// The Rust types of the building blocks that [`tile!`] declares, which work on host slices as their CUDA does.
///
/// A declared block is an alias of one of these, so its constants and methods are documented here. They can also be
/// written by hand, and then have no CUDA. The manual's page `docs/blocks.md` has the fields of each kind.
///
/// | kind | type |
/// |---|---|
/// | `ThreadMap` | Any [`ThreadMap`](blocks::ThreadMap), such as [`Stripmined`](blocks::Stripmined) |
/// | `TileIterator` | [`TileIterator`](blocks::TileIterator) |
/// | `SharedTile` | [`SharedTile`](blocks::SharedTile) |
/// | `Operator` | [`Operator`](blocks::Operator) |
/// | `FragmentIterator` | [`FragmentIterator`](blocks::FragmentIterator) |
/// | `TransposeVectors` | A struct that calls [`TransposeVectors`](blocks::TransposeVectors) |
pub mod blocks {
    pub use tile_core::{Accesses, COMPUTED, Computed, Fragment, GenericArray};
    pub use tile_core::{AccumulatorTile, FragmentIterator, Gaussian, OutputAccumulatorTile, TensorOpPolicy};
    pub use tile_core::{ExplicitMap, InterleavedOutput, MapLayout, OutputOptimal, Stripmined, ThreadMap, WarpRaked};
    pub use tile_core::{Mask, OperandMap, Operator, SharedTile, TileIterator, TileLayout, Transposed};
    pub use tile_core::{TransposeStrategy, TransposeVectors};
}

/// Reads and writes elements smaller than a byte, such as [`i4`], where they are packed in the host's memory.
pub mod subbyte {
    pub use tile_core::{PackedIter, PackedSlice, PackedSliceMut, StorageWord, WritableWord};
    pub use tile_core::{Subbyte, SubbyteMut, SubbyteRef};
}

/// What a program that declares and launches kernels needs.
pub mod prelude {
    #[doc(no_inline)]
    pub use crate::weights::PackedWeights;
    #[doc(no_inline)]
    pub use crate::{Architecture, CustomKernel, Device, Kernel, Stream, tile};
    #[doc(no_inline)]
    pub use crate::{Buffer, Matrix, MatrixMut, PlanarMatrix, Slice, SliceMut};
    #[doc(no_inline)]
    pub use crate::{ColumnMajor, ColumnMajorInterleaved, RowMajor, RowMajorInterleaved};
    #[doc(no_inline)]
    pub use crate::{Complex, Complex32, Complex64, bf16, e4m3, e5m2, f16, i2, i4, u1, u2, u4};
}

/// What only the macro's output and this project's tests need. Nothing here is stable.
#[doc(hidden)]
pub mod __private {
    pub use tile_core::__private::*;
    pub use tile_macros::expand_tile;

    pub use crate::copy::{CopyKernel, LoadedCopy};
    pub use crate::custom::{CustomSpec, Slot, View, load_custom, scalar_slot};
    pub use crate::explanation::{Entries, Entry, Explained, KernelTable};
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
