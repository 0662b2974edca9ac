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
//! # Kernels of your own
//!
//! Write them as functions on whole tiles, in a module that is marked [`#[kernels]`](kernels). One source becomes the
//! TMA and `wgmma` on Hopper, and `cp.async` and `mma.sync` elsewhere. It also runs on the host, and its launch is
//! safe. See [`lang`].
//!
//! ```
//! #[tile_cuda::kernels]
//! mod layers {
//!     use tile_cuda::lang::*;
//!
//!     #[kernel]
//!     pub fn product(d: Owned<f32, 128, 128>, a: View<f16>, b: View<f16, ColumnMajor>) {
//!         let [row, column] = d.origin();
//!         let (tiles_a, tiles_b) = (Pipeline::<4>::new(), Pipeline::<4>::new());
//!         let mut sum = Tile::zeros();
//!         for k in (0..a.columns()).step_by(64) {
//!             let (a, b) = (tiles_a.load::<128, 64>(a, [row, k]), tiles_b.load::<64, 128>(b, [k, column]));
//!             sum = mma(a, b, sum).wait();
//!         }
//!         d.store(sum.map(relu));
//!     }
//! }
//! # fn main() {}
//! ```
//!
//! # What `tile!` declares
//!
//! | kind | is | in Rust |
//! |---|---|---|
//! | [`Gemm`](reference::gemm) | A GEMM with a fused [epilogue](reference::epilogue) | A [`Kernel`], safe to launch |
//! | [`Convert`](reference::convert) | A transpose, or another change of layout | The same |
//! | [`Attention`](reference::attention) | Prefill and decode, on dense, ragged or paged batches | The same |
//! | [`CustomKernel`](reference::custom_kernel) | A CUDA body of your own | A [`CustomKernel`], `unsafe` to launch |
//! | `ThreadMap`, `TileIterator`, `SharedTile`, `Operator` and others | The parts of such a body | See [`blocks`] |
//!
//! # Where things are
//!
//! | for | see |
//! |---|---|
//! | Memory and views | [`Buffer`], [`Slice`], [`Matrix`], [`MatrixMut`], [`TensorView`], [`MatrixLayout`] |
//! | CUDA graphs | [`Stream::capture`], [`Graph`] |
//! | Asynchronous copies, and timing | [`Stream::copy`], [`PinnedBuffer`], [`Event`] |
//! | Element types | [`reference::elements`], [`Element`], [`subbyte`], [`complex`] |
//! | GPTQ, AWQ and other 4-bit weights | [`weights`] |
//! | Reading a model's folder | The feature `checkpoint`, which adds a module of that name |
//! | Seeing what you declared | [`Picture`], [`Kernel::explain`], and the declared type's own documentation |
//! | Supported GPUs, finding NVRTC, the kernel cache and logging | [`Device`] |
//! | Testing with no GPU | [`Device::emulator`], [`Emulator`] |
//! | The memory and streams of cudarc or candle | [`cudarc_0_19`] |
//! | ndarray | The feature `ndarray_0_17`, which adds a module of that name |
//! | Shipping with no NVRTC | [`compile_image`], [`CudaFile`] |
//! | The layout algebra, as in CuTe | [`Layout`], [`Swizzle`] |
//!
//! These pages are the reference. The manual, with a tutorial and guides, is the repository's folder `docs`.

// The examples also compile the module `checkpoint` as their own, so it names this crate as they do.
#[cfg(feature = "checkpoint")]
extern crate self as tile_cuda;

// The layers, lowest first. Each imports only from those before it.
mod error;

mod launch;

mod compiler;

mod backend;

mod runtime;

pub mod weights;

#[cfg(feature = "checkpoint")]
pub mod checkpoint;

mod kernels;
pub mod lang;
mod spec;

mod export;
mod interop;

pub use error::{Error, ErrorKind, Result};
pub use export::{CudaFile, HostFunction, compile_image};
pub use interop::cudarc_0_19;
#[cfg(feature = "ndarray_0_17")]
pub use interop::ndarray_0_17;
pub use kernels::custom::CustomKernel;
pub use kernels::kernel::{Kernel, KernelSpec};
pub use runtime::device::Device;
pub use runtime::emulator::Emulator;
pub use runtime::event::Event;
pub use runtime::graph::Graph;
pub use runtime::memory::{Buffer, Matrix, MatrixMut, PlanarMatrix, Slice, SliceMut, TensorView, TensorViewMut};
pub use runtime::pinned::PinnedBuffer;
pub use runtime::stream::Stream;
pub use tile_core::{Align, AlignedStorage, Alignment, Vector, VectorElement};
pub use tile_core::{Architecture, Element, ElementType, Layout, Picture, Swizzle, Violation, complex, proven};
pub use tile_core::{ColumnMajor, ColumnMajorInterleaved, MatrixLayout, RowMajor, RowMajorInterleaved, TensorNCxHWx};
pub use tile_core::{Complex, Complex32, Complex64, bf16, e4m3, e5m2, f16, i2, i4, u1, u2, u4};
pub use tile_macros::kernels;

/// The fields, arguments and limits of each kind of kernel that [`tile!`] declares, and the element types.
///
/// This module exists only in the documentation.
#[cfg(any(doc, doctest))]
pub mod reference {
    #[doc = include_str!("../doc/gemm.md")]
    pub mod gemm {}
    #[doc = include_str!("../doc/epilogue.md")]
    pub mod epilogue {}
    #[doc = include_str!("../doc/attention.md")]
    pub mod attention {}
    #[doc = include_str!("../doc/convert.md")]
    pub mod convert {}
    #[doc = include_str!("../doc/custom_kernel.md")]
    pub mod custom_kernel {}
    #[doc = include_str!("../doc/elements.md")]
    pub mod elements {}
}

#[doc = include_str!("../doc/blocks.md")]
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

    pub use crate::backend::gpu::milliseconds_between;
    pub use crate::compiler::headers::HEADERS;
    pub use crate::compiler::nvrtc::{Compiled, cached_cubin, compile, nvrtc_path};
    pub use crate::error::new_error;
    pub use crate::kernels::attention::{
        AttentionOperands, AttentionSpec, Heads, HeadsMut, LoadedAttention, ScoreInput,
    };
    pub use crate::kernels::copy::{CopyKernel, LoadedCopy, load_copy};
    pub use crate::kernels::custom::{CustomSpec, View, load_custom};
    pub use crate::kernels::explanation::{Explained, KernelTable};
    pub use crate::kernels::gemm::{Correction, Family, Formula, H100, Model, Workload};
    pub use crate::kernels::gemm::{
        GemmCandidate, GemmInput, GemmSpec, LoadedGemm, Loads, candidate_source, each_candidate,
    };
    pub use crate::kernels::gemm::{GemmOperand, PackKernel, Preparation};
    pub use crate::kernels::gemm::{OzakiSpec, each_contender, each_narrowing, each_slicing, through_residues};
    pub use crate::kernels::kernel::{Declared, Seal};
    pub use crate::kernels::raw::{RawKernel, RawLaunch};
    pub use crate::kernels::rust::argument::{Launchable, ScalarArgument};
    pub use crate::kernels::rust::instance::{Instance, Role, TileOrder, Variant, is_same_element, is_same_layout};
    pub use crate::kernels::rust::launch::LoadedInstance;
    pub use crate::kernels::source::{JoinedSource, SourcePiece};
    pub use crate::lang::host::FromArgument;
    pub use crate::lang::scalar::arithmetic;
    pub use crate::launch::Operand as LaunchOperand;
    pub use crate::launch::tensor_map::TensorMapSpec;
    pub use crate::runtime::device::nvrtc_path_for;
    pub use crate::runtime::scratch::Scratch;
    pub use crate::spec::{ResolvesTo, assert_resolves_to};
}
