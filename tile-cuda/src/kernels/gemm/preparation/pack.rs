//! Rewrites operands with K contiguous, in the format that the tensor cores read.

use tile_core::__private::{Format, Order, PackParameters, PackPass, Products, RawMatrix, Scheme};

use super::launch_plan::{LaunchPlan, Plans};
use super::scratch_copy::{Copies, ScratchCopy};
use crate::kernels::copy::{LoadedCopy, span};
use crate::kernels::gemm::choice::Selector;
use crate::kernels::gemm::operand::{GemmOperand, NAMES};
use crate::kernels::gemm::problem::{ALIGNMENT_BYTES, Problem, is_aligned};
use crate::kernels::gemm::spec::Loads;
use crate::launch::Operand;
use crate::{Error, Result, Stream};

/// The orders of A and B in which K is contiguous.
const K_MAJOR: [Order; 2] = [Order::ROW_MAJOR, Order::COLUMN_MAJOR];

/// How a spec packs.
pub(super) struct Packing {
    pub(super) scheme: Scheme,
    /// Whether A and B have kernels. One that is always read in place has none.
    pub(super) has_kernel: [bool; 2],
}

impl Packing {
    /// The first packs each operand that some configuration cannot read in place.
    pub(super) fn plans<'a>(&self, selector: &'a Selector, given: &Problem) -> Result<Plans<'a>> {
        let problem = Problem { element: self.scheme.stored(), ..*given };
        self.expect_exact_sums(problem.sizes()[2])?;
        let may_stay = [0, 1].map(|which| self.only_reorders(&problem, which));
        let plain = [0, 1].map(|which| may_stay[which] && problem.operands[which].1 == K_MAJOR[which]);
        let grouped = [0, 1].map(|which| may_stay[which] && selector.reads_groups(which));
        let packed = self.plan_leaving(plain, selector, &problem)?;
        // Only some configurations read groups or f32 in place, so packing for another may still be quicker.
        let direct = if grouped != [false; 2] {
            self.plan_leaving([0, 1].map(|which| plain[which] || grouped[which]), selector, &problem).ok()
        } else {
            in_registers(selector, given)
        };
        let only_a = packing_only_a(selector, given, &packed);
        Ok([Some(packed), only_a, direct])
    }

    /// The plan that reads in place each operand that `stays`.
    fn plan_leaving<'a>(&self, stays: [bool; 2], selector: &'a Selector, problem: &Problem) -> Result<LaunchPlan<'a>> {
        let mut copies: Copies = [None; 2];
        for which in (0..2).filter(|&which| self.has_kernel[which] && !stays[which]) {
            let too_large = || Error::argument(format!("a packed copy of `{}` is too large to address", NAMES[which]));
            copies[which] = Some(self.copy(problem, which).ok_or_else(too_large)?);
        }
        let mut plan = LaunchPlan::new(selector, problem, copies)?;
        // Tuning also times the configurations that cannot round.
        if self.only_rounds()
            && matches!(plan.choice.configuration.candidate.loads, Loads::Boxes(_))
            && !selector.is_tuning()
        {
            for which in (0..2).filter(|&which| problem.operands[which].1 == K_MAJOR[which]) {
                let mut direct = plan.problem;
                (direct.operands[which], direct.rounds[which]) = (problem.operands[which], true);
                if plan.choice.suits(&direct) {
                    (plan.problem, plan.copies[which]) = (direct, None);
                }
            }
        }
        Ok(plan)
    }

    /// The copy of A (0) or B (1), with its exponents after it. For an empty output it has no batches.
    fn copy(&self, problem: &Problem, which: usize) -> Option<ScratchCopy> {
        let (scheme, (source, own_order), d) = (self.scheme, problem.operands[which], problem.d);
        let order = if scheme.is_packed() { K_MAJOR[which] } else { own_order };
        let [rows, depth] = source.as_row_major(order).extent();
        let is_stacked = scheme.products == Products::Stacked;
        let strided = if is_stacked && rows > 0 { scheme.packed_lines(rows).cosize() } else { rows };
        let contiguous = if depth > 0 { scheme.packed_places(depth).cosize() } else { 0 };
        // The candidates load whole bytes.
        let contiguous = contiguous.next_multiple_of(8usize.div_ceil(scheme.stored().bits()));
        let source = if [d.rows, d.columns, d.batches].contains(&0) { RawMatrix::default() } else { source };
        let copy = ScratchCopy::new(scheme.stored(), order, order.orient([contiguous, strided]), source)?;
        copy.with_trailer(if scheme.is_scaled { rows * size_of::<i32>() } else { 0 })
    }

    /// Whether packing changes no more than the TMA can as it loads, given an operand with K contiguous.
    fn only_rounds(&self) -> bool {
        self.scheme.format == Format::Tf32 && !self.scheme.is_split && self.scheme.expansion() == 1
    }

    /// Whether packing would at most change the order of A (0) or B (1).
    fn only_reorders(&self, problem: &Problem, which: usize) -> bool {
        let scheme = self.scheme.of_operand(which);
        scheme.is_narrow()
            && !scheme.widens()
            && is_aligned(problem.element, &problem.operands[which].0)
            && (problem.sizes()[2] * scheme.stored().bits()).is_multiple_of(8)
    }

    fn expect_exact_sums(&self, depth: usize) -> Result<()> {
        let Some(most) = self.scheme.greatest_depth().filter(|&most| depth > most) else { return Ok(()) };
        let (a, b) = (self.scheme.element, self.scheme.partner.0);
        Err(Error::argument(format!(
            "`a` has {depth} columns, but an i32 is sure to hold only {most} products of {a} and {b}; split K, or \
             accept sums modulo 2^32 with `method: Wrapping`"
        )))
    }
}

/// The plan that splits B in registers, if the spec and its alignment allow one.
fn packing_only_a<'a>(selector: &'a Selector, given: &Problem, packed: &LaunchPlan<'a>) -> Option<LaunchPlan<'a>> {
    let (needs_splitting, unpacked) = ([false, true], Some((given.operands[1].0, given.element)));
    selector.splits_in_registers(needs_splitting).then_some(())?;
    LaunchPlan::new(selector, &Problem { needs_splitting, unpacked, ..packed.problem }, [packed.copies[0], None]).ok()
}

/// The plan that splits f32 operands in registers, if the spec and their alignment allow one.
pub(super) fn in_registers<'a>(selector: &'a Selector, given: &Problem) -> Option<LaunchPlan<'a>> {
    let can = selector.splits_in_registers([true; 2])
        && (given.is_gemv() || given.operands.iter().all(|(it, _)| is_aligned(given.element, it)));
    can.then(|| LaunchPlan::new(selector, &Problem { needs_splitting: [true; 2], ..*given }, [None; 2]).ok())?
}

/// Where the exponents of a scaled operand's copy are, and how many there are in all batches.
pub(super) fn exponents(operand: &GemmOperand<'_>, copy: &ScratchCopy) -> (u64, usize) {
    let count = operand.matrix().as_row_major(copy.order).rows as usize * copy.matrix.batches as usize;
    (copy.trailer(count * size_of::<i32>()), count)
}

/// # Safety
///
/// The copy must be the operand's under this scheme and lie within `scratch`, and the kernel must be the operand's.
pub(super) unsafe fn write(
    stream: &Stream,
    (scheme, kernel, conjugates): (Scheme, &LoadedCopy, bool),
    (name, operand): (&str, &GemmOperand<'_>),
    (copy, scratch): (&ScratchCopy, Operand<'_>),
) -> Result<()> {
    let [real, imaginary] = operand.planes.map(|plane| plane.matrix.as_row_major(copy.order));
    let (packed, vector) = (copy.matrix.as_row_major(copy.order), 8 * ALIGNMENT_BYTES / scheme.stored().bits());
    let [real_memory, imaginary_memory] = operand.memory(name);
    let common = PackParameters {
        real,
        imaginary,
        real_span: span(&real_memory),
        imaginary_span: span(&imaginary_memory),
        packed: RawMatrix { columns: (packed.columns as usize).next_multiple_of(vector) as i64, ..packed },
        exponents: if scheme.is_scaled { exponents(operand, copy).0 } else { 0 },
        inner_tiles: 0,
        pass: 0,
        conjugates: conjugates.into(),
    };
    let memory = [real_memory, imaginary_memory, scratch];
    let passes = [PackPass::ClearExponents, PackPass::FindExponents, PackPass::Pack];
    passes.into_iter().filter(|&pass| scheme.is_scaled || pass == PackPass::Pack).try_for_each(|pass| {
        let columns = if pass == PackPass::ClearExponents { 1 } else { real.columns };
        let tiled = RawMatrix { columns, batches: packed.batches, ..real };
        let parameters = |inner_tiles| PackParameters { inner_tiles, pass: pass as u32, ..common }.encode();
        // SAFETY: the kernel's predicates keep its reads within the spans, and its writes within the packed matrix and
        // its exponents, for which the caller vouches.
        unsafe { kernel.enqueue_tiles(stream, (name, tiled, Order::ROW_MAJOR), parameters, &memory) }
    })
}
