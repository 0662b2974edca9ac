//! Proves a plan sound, by the invariants of `tile-core` and by the exhaustive checks that are too slow for rustc.

mod blocks;
pub(crate) mod convert;
pub(crate) mod gemm;
pub(crate) mod kernel;
mod pack;

use tile_core::Violation;

use crate::plan::Plan;
use crate::plan::preparation::Preparation;

/// A mistake, and the field to report it on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Fault {
    pub(crate) field: String,
    pub(crate) message: String,
}

impl Fault {
    pub(crate) fn new(field: &str, message: impl Into<String>) -> Self {
        Self { field: field.to_owned(), message: message.into() }
    }
}

impl From<Violation> for Fault {
    fn from(violation: Violation) -> Self {
        Self::new(violation.field(), violation.to_string())
    }
}

/// The plan's independent faults.
pub(crate) fn faults(plan: &Plan) -> Vec<Fault> {
    match plan {
        Plan::Kernel(plan) => kernel::faults(plan),
        Plan::FragmentIterator(plan) => blocks::fragment_iterator(plan),
        Plan::Operator(multiply) => blocks::failures([multiply.plan.check()]),
        Plan::SharedTile(tile) => blocks::shared_tile(tile),
        Plan::TileIterator(iterator) => blocks::tile_iterator(&iterator.plan),
        Plan::ThreadMap(_) | Plan::TransposeVectors(_) => Vec::new(),
        Plan::Gemm(plan) => [gemm::faults(plan), preparation(&plan.preparation)].concat(),
        Plan::Convert(plan) => convert::faults(plan),
    }
}

fn preparation(preparation: &Preparation) -> Vec<Fault> {
    match preparation {
        Preparation::Repack(copy) => convert::faults(copy),
        _ => preparation.packs().flat_map(pack::faults).collect(),
    }
}
