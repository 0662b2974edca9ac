//! Proves a plan sound, by the invariants of `tile-core` and by the exhaustive checks that are too slow for rustc.

mod blocks;
pub(crate) mod convert;
pub(crate) mod gemm;
pub(crate) mod kernel;
mod pack;
mod proofs;

use tile_core::Violation;

pub(crate) use self::proofs::{Proof, Proofs, Prover};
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

/// The plan's independent faults. `prover` gets an entry for a block, or one for each kernel: a `Gemm`'s candidates,
/// and then those that prepare its factors.
pub(crate) fn faults(plan: &Plan, prover: &mut Prover) -> Vec<Fault> {
    match plan {
        Plan::CustomKernel(plan) => kernel::faults(plan, prover),
        Plan::FragmentIterator(plan) => blocks::fragment_iterator(plan),
        Plan::Operator(multiply) => prover.begin().prove_by(Proof::Shapes, blocks::failures([multiply.plan.check()])),
        Plan::SharedTile(tile) => blocks::shared_tile(tile, prover.begin()),
        Plan::TileIterator(iterator) => blocks::tile_iterator(&iterator.plan, prover.begin()),
        Plan::ThreadMap(map) => {
            blocks::note_coverage(&map.plan, prover.begin());
            Vec::new()
        }
        Plan::TransposeVectors(_) => Vec::new(),
        Plan::Gemm(plan) => [gemm::faults(plan, prover), preparation(&plan.preparation, prover)].concat(),
        Plan::Convert(plan) => convert::faults(plan, prover),
    }
}

fn preparation(preparation: &Preparation, prover: &mut Prover) -> Vec<Fault> {
    match preparation {
        Preparation::Realign(copy) => convert::faults(copy, prover),
        Preparation::Gather(copy) => prover.begin().prove_by(Proof::Covers, blocks::failures([copy.map.check()])),
        _ => preparation.packs().flat_map(|plan| prover.begin().prove_by(Proof::Packing, pack::faults(plan))).collect(),
    }
}
