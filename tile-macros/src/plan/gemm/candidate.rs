//! Lays out one kernel of a `Gemm`.

use tile_core::__private::Operand;
use tile_core::{Architecture, Violation};

use super::{
    AccumulatorPlan, Configuration, EpiloguePlan, GemmRequest, MemoryPlan, OperandPlan, ScalePlan, SplitKPlan,
};

pub(crate) struct Candidate {
    pub(crate) architectures: Vec<Architecture>,
    pub(crate) config: Configuration,
    pub(crate) a: OperandPlan,
    pub(crate) b: OperandPlan,
    /// The block scales of A and of B, or none.
    pub(crate) scales: Vec<ScalePlan>,
    pub(crate) accumulators: AccumulatorPlan,
    /// Present if K can be split, among warps or blocks.
    pub(crate) split_k: Option<SplitKPlan>,
    pub(crate) epilogue: EpiloguePlan,
    pub(crate) memory: MemoryPlan,
}

impl Candidate {
    pub(crate) fn new(
        request: &GemmRequest,
        config: Configuration,
        architecture: Architecture,
    ) -> Result<Self, Violation> {
        let request = &*config.product(request);
        let accumulators = AccumulatorPlan::new(&config)?;
        let epilogue = EpiloguePlan::new(&config, &accumulators, request)?.swizzled();
        let splits_k = config.slots() > 0;
        Ok(Self {
            architectures: vec![architecture],
            config,
            a: OperandPlan::new(&config, Operand::A, request)?,
            b: OperandPlan::new(&config, Operand::B, request)?,
            scales: ScalePlan::of_sides(&config, request)?,
            split_k: splits_k.then(|| SplitKPlan::new(&config, &accumulators.layout)).transpose()?,
            memory: MemoryPlan::new(&config, &epilogue),
            accumulators,
            epilogue,
        })
    }
}
