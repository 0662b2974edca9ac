//! How one launch goes: which operands are copied, and which configuration then multiplies.

use super::scratch_copy::Copies;
use crate::Result;
use crate::kernels::gemm::choice::{Choice, Selector};
use crate::kernels::gemm::model::H100;
use crate::kernels::gemm::problem::Problem;

/// A plan, and any others that read in place more of what the first copies.
pub(in crate::kernels::gemm) type Plans<'a> = [Option<LaunchPlan<'a>>; 3];

#[derive(Clone)]
pub(in crate::kernels::gemm) struct LaunchPlan<'a> {
    /// With the copies in place of their operands, at address 0 until they are written.
    pub(in crate::kernels::gemm) problem: Problem,
    pub(in crate::kernels::gemm) choice: Choice<'a>,
    pub(super) copies: Copies,
}

impl<'a> LaunchPlan<'a> {
    /// With K whole.
    pub(super) fn new(selector: &'a Selector, given: &Problem, copies: Copies) -> Result<Self> {
        let mut problem = *given;
        for (which, copy) in copies.iter().enumerate() {
            copy.inspect(|copy| problem.set_operand(which, (copy.matrix, copy.order)));
        }
        Ok(Self { choice: selector.choose(&problem)?, problem, copies })
    }

    /// The same with K in slices, if that is quicker.
    pub(super) fn sliced(&self, selector: &'a Selector) -> Option<Self> {
        Some(Self { choice: selector.choose_slices(&self.problem, self.choice)?, ..self.clone() })
    }

    /// Whether the kernel reads what the caller gave as A (0) or B (1), rather than a copy.
    pub(in crate::kernels::gemm) fn reads_in_place(&self, which: usize) -> bool {
        self.copies[which].is_none()
    }

    /// How many copies it makes, and their bytes.
    pub(in crate::kernels::gemm) fn copied(&self) -> [usize; 2] {
        [self.copies.iter().flatten().count(), self.copies.iter().flatten().map(|copy| copy.bytes).sum()]
    }

    /// Its configuration's tier, and then the nanoseconds that the model expects, with K in slices if that is quicker.
    /// What was timed beats any estimate.
    pub(super) fn cost(&self, selector: &'a Selector) -> (u8, f64) {
        if selector.tuned_for(&self.problem).is_some() {
            return (0, 0.0);
        }
        let choice = selector.choose_slices(&self.problem, self.choice).unwrap_or(self.choice);
        (choice.configuration.tier, H100.formula.copying(self.copied()) + selector.nanoseconds(&self.problem, choice))
    }
}
