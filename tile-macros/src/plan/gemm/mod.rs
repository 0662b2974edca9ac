//! Plans a `Gemm`: chooses tilings for each architecture, and lays out a candidate kernel for each.

mod budget;
mod candidate;
mod epilogue;
mod presets;
mod request;
mod tilings;
mod weights;

pub(crate) use self::budget::{Budget, PartialPlan};
pub(crate) use self::candidate::{Candidate, Feed, Fetch, OperandPlan};
pub(crate) use self::epilogue::{EpiloguePlan, InputPlan, PassagePlan, VectorPlan};
pub(crate) use self::request::{GemmRequest, METHODS};
pub(crate) use self::weights::{Fill, WeightsFeed};
use super::Fields;
use super::preparation::Preparation;
use crate::check::Fault;
use crate::report::Outcome;

pub(crate) struct GemmPlan {
    pub(crate) request: GemmRequest,
    /// Every architecture that has any has one that takes all sizes and alignments.
    pub(crate) candidates: Vec<Candidate>,
    pub(crate) preparation: Preparation,
}

pub(super) fn plan(fields: &mut Fields) -> Outcome<GemmPlan> {
    let request = GemmRequest::read(fields)?;
    GemmPlan::new(request).map_err(|faults| {
        let reported: Vec<_> = faults.into_iter().map(|fault| fields.blame(fault)).collect();
        reported[0]
    })
}

impl GemmPlan {
    /// Fails with at least one fault.
    pub(crate) fn new(request: GemmRequest) -> Result<Self, Vec<Fault>> {
        let scheme = crate::check::gemm::request(&request)?;
        let multiplied = weights::multiplied(&request);
        let mut candidates: Vec<Candidate> = Vec::new();
        let mut refusals = Vec::new();
        for architecture in request.architectures_by_room() {
            let choices = match tilings::choose(&multiplied, scheme, architecture) {
                Ok(choices) => choices,
                Err(faults) => {
                    refusals.push(faults);
                    continue;
                }
            };
            for choice in choices {
                match candidates.iter_mut().find(|candidate| candidate.choice == choice) {
                    Some(candidate) => candidate.architectures.push(architecture),
                    None => {
                        candidates.push(Candidate::new(&multiplied, choice, architecture).map_err(|e| vec![e.into()])?)
                    }
                }
            }
        }
        // Where all must fit, the tightest says what to change. Where one is enough, the roomiest does.
        let refusal = match request.architectures {
            Some(_) => refusals.pop(),
            None => refusals.into_iter().next().filter(|_| candidates.is_empty()),
        };
        let preparation = Preparation::new(scheme, [request.a.1, request.b.1], request.planar, request.conjugate)
            .map_err(|violation| vec![violation.into()])?;
        refusal.map_or(Ok(Self { request, candidates, preparation }), Err)
    }
}
