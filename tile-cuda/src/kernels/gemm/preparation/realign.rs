//! The quick way for unaligned operands: each is first copied, in its own order, to aligned scratch memory.

use tile_core::__private::Order;

use super::launch_plan::{LaunchPlan, Plans};
use super::scratch_copy::{Copies, ScratchCopy};
use crate::Result;
use crate::Stream;
use crate::kernels::copy::LoadedCopy;
use crate::kernels::gemm::choice::Selector;
use crate::kernels::gemm::operand::GemmOperand;
use crate::kernels::gemm::problem::{Problem, is_aligned};
use crate::launch::Operand;

/// A product pays for the copies' launches if it has this many multiply-adds, or is this deep.
const PAYING_WORK: u128 = 1 << 22;
const PAYING_DEPTH: i64 = 128;
/// From this many bytes on, copying may take longer than a thin product that reads them once.
const COSTLY_BYTES: usize = 1 << 20;

/// The first has the copies.
pub(super) fn plans<'a>(
    selector: &'a Selector,
    problem: &Problem,
    operands: &[GemmOperand<'_>; 2],
) -> Result<Plans<'a>> {
    let copied = LaunchPlan::new(selector, problem, copies(operands))?;
    let is_costly = copied.copies.iter().flatten().any(|copy| copy.bytes >= COSTLY_BYTES || problem.is_gemv());
    Ok([Some(copied), is_costly.then(|| LaunchPlan::new(selector, problem, [None; 2]).ok()).flatten(), None])
}

/// A copy of each unaligned operand, or none at all for a tiny product.
fn copies(operands: &[GemmOperand<'_>; 2]) -> Copies {
    let [a, b] = operands.each_ref().map(GemmOperand::matrix);
    let sizes = [a.batches.max(b.batches), a.rows, b.columns, a.columns];
    let work = sizes.into_iter().fold(1, |work: u128, size| work.saturating_mul(size as u128));
    let pays = work >= PAYING_WORK || work > 0 && a.columns >= PAYING_DEPTH;
    let wanted = operands.each_ref().map(|operand| is_unaligned(operand).then(|| compact_copy(operand)));
    // With one operand unaligned, the kernel loads both by elements.
    if pays && wanted.iter().flatten().all(Option::is_some) { wanted.map(Option::flatten) } else { [None; 2] }
}

pub(super) fn is_unaligned(operand: &GemmOperand<'_>) -> bool {
    [operand.matrix()].iter().chain(&operand.up()).any(|matrix| !is_aligned(operand.element, matrix))
}

/// `None` if it would be more than twice the operand's size, as with rows that are very short, or overlap, and
/// for a gated pair of matrices.
pub(super) fn compact_copy(operand: &GemmOperand<'_>) -> Option<ScratchCopy> {
    let copy = ScratchCopy::new(operand.element, operand.order, operand.matrix().extent(), operand.matrix());
    copy.filter(|copy| !operand.is_gated && copy.bytes <= 2 * operand.span_bytes())
}

/// # Safety
///
/// The copy must be the operand's and lie within `scratch`, and the kernel must be the one for elements of its width.
pub(super) unsafe fn write(
    stream: &Stream,
    kernel: &LoadedCopy,
    (name, operand): (&str, &GemmOperand<'_>),
    (copy, scratch): (&ScratchCopy, Operand<'_>),
) -> Result<()> {
    // The one kernel copies rows, and columns are the rows of the transpose.
    let matrices = [operand.matrix(), copy.matrix].map(|matrix| matrix.as_row_major(copy.order));
    let [source, _] = operand.memory(name);
    // SAFETY: the matrices are of one size, the operand's view bounds it, and the caller vouches for the rest.
    unsafe { kernel.enqueue(stream, matrices, Order::ROW_MAJOR, &[source, scratch]) }
}
