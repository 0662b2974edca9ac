//! What the macro tells the runtime of a `Gemm`.

use tile_core::__private::Scheme;

use super::PackKernel;
use crate::Architecture;
use crate::copy::CopyKernel;

/// What the macro says of a `Gemm`.
#[allow(missing_docs)]
pub trait GemmSpec {
    const NAME: &'static str;
    const SOURCE: &'static str;
    const CANDIDATES: &'static [GemmCandidate];
    const PREPARATION: Preparation;
}

/// What runs on the factors before a candidate does.
#[derive(Clone, Copy, Debug)]
pub enum Preparation {
    /// Nothing.
    None,
    /// Where it pays, the copy that aligns a factor: its source and its kernel.
    Realign(&'static str, CopyKernel),
    /// The copy of activations for packed weights: its source and its kernel.
    Gather(&'static str, CopyKernel),
    /// The kernels that pack A and B, as far as each needs one.
    Pack(Scheme, [Option<PackKernel>; 2]),
}

/// What the macro says of one kernel that it generated.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct GemmCandidate {
    pub architectures: &'static [Architecture],
    pub entry: &'static str,
    pub tile: [usize; 3],
    pub cluster: [usize; 2],
    pub most_splits: usize,
    pub threads: usize,
    pub shared_bytes: usize,
    pub loads: Loads,
    /// The interleave in which it can read A, and B, beside plain lines.
    pub groups: [usize; 2],
}

/// How a candidate reads A and B, which decides what it can be given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loads {
    /// An element at a time where it must.
    Elements,
    /// In aligned vectors.
    Vectors,
    /// Through the TMA, in these boxes: of A, of B, and of the scales of packed weights.
    Boxes(&'static [BoxShape]),
}

/// A box of the TMA.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BoxShape {
    /// As `[contiguous, strided]`.
    pub extent: [usize; 2],
    /// The bytes in one line of each of a stage's boxes.
    pub bytes_per_line: usize,
    /// 16 for none.
    pub swizzle_bytes: usize,
}
