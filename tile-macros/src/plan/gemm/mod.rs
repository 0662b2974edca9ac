//! A `Gemm`: what the user asked for, and the parts of each candidate kernel.

mod accumulators;
mod candidate;
mod configuration;
mod epilogue;
mod memory;
mod operand;
mod request;
mod scales;
mod split_k;

pub(crate) use self::accumulators::{AccumulatorPlan, StackedSlots};
pub(crate) use self::candidate::Candidate;
pub(crate) use self::configuration::{Configuration, Promotion, Role, Widths};
pub(crate) use self::epilogue::{EpiloguePlan, InputPlan, VectorPlan};
pub(crate) use self::memory::MemoryPlan;
pub(crate) use self::operand::{Halves, OperandPlan, OperandSource, TileCopy, Unpacked, readable_group};
pub(crate) use self::request::{GemmRequest, METHODS, Rows};
pub(crate) use self::scales::ScalePlan;
pub(crate) use self::split_k::{SplitKPlan, SplitLayout};
use super::preparation::Preparation;

pub(crate) struct GemmPlan {
    pub(crate) request: GemmRequest,
    /// Every architecture that has any has one that takes all sizes and alignments.
    pub(crate) candidates: Vec<Candidate>,
    pub(crate) preparation: Preparation,
}
