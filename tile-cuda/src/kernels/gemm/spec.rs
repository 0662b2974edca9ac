//! What the macro tells the runtime of a `Gemm`.

use tile_core::__private::{BoxShape, Scheme};

use super::model::Family;
use super::ozaki::OzakiSpec;
use crate::kernels::copy::CopyKernel;
use crate::{Architecture, ElementType};

/// What the macro says of a `Gemm`.
#[allow(missing_docs)]
pub trait GemmSpec {
    const NAME: &'static str;
    const SOURCE: &'static str;
    const CANDIDATES: &'static [GemmCandidate];
    const PREPARATION: Preparation;
    const OZAKI: Option<&'static OzakiSpec> = None;
}

/// What runs on the operands before a candidate does.
#[derive(Clone, Copy, Debug)]
pub enum Preparation {
    /// Nothing.
    None,
    /// Where it pays, the copy that aligns an operand: its source and its kernel.
    Realign(&'static str, CopyKernel),
    /// The copy of activations for packed weights: its source and its kernel.
    Gather(&'static str, CopyKernel),
    /// The kernels that pack A and B, as far as each needs one.
    Pack(Scheme, [Option<PackKernel>; 2]),
}

/// What the macro says of the kernel that packs an operand.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct PackKernel {
    pub source: &'static str,
    /// Its tile is rows of A or columns of B, by steps of K.
    pub kernel: CopyKernel,
    pub conjugates: bool,
}

/// What the macro says of one kernel that it generated.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct GemmCandidate {
    pub architectures: &'static [Architecture],
    pub entry: &'static str,
    /// Whether it computes the transposed product, so that its rows are the columns of D.
    pub is_transposed: bool,
    /// Whether it reads an f32 A, and B, as it is, where the spec's other candidates read it packed.
    pub splits_in_registers: [bool; 2],
    pub family: Family,
    /// The bytes of K that the tensor cores go through in a k-block, for each element of the tile.
    pub multiplied_bytes: usize,
    /// For each element of D, the bits of the epilogue's input matrices, and those of them and of D that no main loop
    /// hides.
    pub input_bits: usize,
    pub exposed_bits: usize,
    pub tile: [usize; 3],
    /// A launch may narrow the tile to any multiple of the step from this on.
    pub min_width: usize,
    pub width_step: usize,
    pub cluster: [usize; 2],
    pub stages: usize,
    pub most_splits: usize,
    /// Whether a block takes tile after tile.
    pub is_persistent: bool,
    /// Whether it can leave the partial sums of slices of K.
    pub slices_k: bool,
    pub threads: usize,
    pub shared_bytes: usize,
    pub loads: Loads,
    /// Whether it is there only for operands that the others cannot load.
    pub is_fallback: bool,
    /// The interleave in which it can read A, and B, beside a plain order.
    pub groups: [usize; 2],
}

/// How a candidate reads A and B, which decides what it can be given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loads {
    /// An element at a time where it must.
    Elements,
    /// In aligned vectors.
    Vectors,
    /// At any alignment, if D is one row or one column.
    Gemv,
    /// Through the TMA, in these boxes: of A, of B, and of the scales of packed weights. Gathered rows have
    /// an empty one.
    Boxes(&'static [BoxShape]),
    /// Not at all. It adds up the partial sums of slices of K, which have this type, for each such tile of D.
    #[allow(missing_docs)]
    PartialSums { sum: ElementType, tile: [usize; 2] },
}
