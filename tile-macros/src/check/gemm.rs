//! The checks of a `Gemm`: its fields, then each tiling's shapes, then every layout of every candidate.

use tile_core::__private::{Format, Instruction, Operator, SharedTilePlan, ThreadMapPlan, Tiling};
use tile_core::{ElementType, Violation};

use super::Fault;
use crate::plan::function::is_real;
use crate::plan::gemm::{Candidate, Feed, GemmPlan, GemmRequest, OperandPlan};
use crate::report::listed;

const INPUTS: &[ElementType] = &[ElementType::F16, ElementType::Bf16];

/// The faults that need no planning to find. Without any, the format that A and B are multiplied in.
pub(crate) fn request(request: &GemmRequest) -> Result<Format, Vec<Fault>> {
    let mut faults = Vec::new();
    let outputs: Vec<_> = ElementType::ALL.iter().copied().filter(|&element| is_real(element)).collect();
    for (field, (element, order), allowed) in
        [("a", request.a, INPUTS), ("b", request.b, INPUTS), ("d", request.d, &outputs)]
    {
        if !allowed.contains(&element) {
            let names: Vec<_> = allowed.iter().map(|element| element.name()).collect();
            faults.push(Fault::new(
                field,
                format!("`{field}` of a Gemm cannot hold {element}; use {}", listed(&names, "or")),
            ));
        }
        if order.interleave != 1 {
            faults.push(Fault::new(
                field,
                format!("`{field}` of a Gemm cannot be interleaved; use `RowMajor` or `ColumnMajor`"),
            ));
        }
    }
    let (a, b) = (request.a.0, request.b.0);
    if a != b && INPUTS.contains(&a) && INPUTS.contains(&b) {
        faults.push(Fault::new("b", format!("no operator multiplies {a} by {b}; give `a` and `b` the same element")));
    }
    faults.extend(request.stages.and_then(|stages| Tiling::check_stages(stages).err()).map(Fault::from));
    let Some(format) = Format::of(a).filter(|_| INPUTS.contains(&a)) else { return Err(faults) };
    faults.extend(given_shapes(request, format).into_iter().map(Fault::from));
    if faults.is_empty() { Ok(format) } else { Err(faults) }
}

fn given_shapes(request: &GemmRequest, format: Format) -> Vec<Violation> {
    let operator = request.operator_shape.map(|shape| Operator::new(shape, format));
    let instruction = operator.and_then(Result::ok).map_or(Instruction::Wgmma, Operator::instruction);
    let cluster = request.cluster_shape.map(|shape| Tiling::check_cluster(shape, instruction));
    let mut violations: Vec<_> =
        operator.and_then(Result::err).into_iter().chain(cluster.and_then(Result::err)).collect();

    let given = |name, shape: Option<[usize; 3]>| shape.map(|shape| (name, shape));
    let coarser = [given("warp_shape", request.warp_shape), given("threadblock_shape", request.threadblock_shape)];
    let finest = given("operator_shape", operator.and_then(Result::ok).map(Operator::shape));
    let chain: Vec<_> = finest.into_iter().chain(coarser.into_iter().flatten()).collect();
    // Along each axis, only the first break in the chain is a mistake of its own.
    violations.extend((0..3).filter_map(|axis| {
        let sizes = |(name, shape): (&'static str, [usize; 3])| (name, shape[axis]);
        chain.windows(2).find_map(|pair| Tiling::check_multiple(axis, sizes(pair[1]), sizes(pair[0])).err())
    }));
    violations
}

/// Shapes that pass are small enough for their layouts to be built.
pub(crate) fn shapes(tiling: &Tiling) -> Result<(), Vec<Fault>> {
    let undivided: Vec<_> = (0..3).filter_map(|axis| tiling.check_divides(axis).err()).map(Fault::from).collect();
    if undivided.is_empty() {
        tiling.check_threads().map_err(|violation| vec![violation.into()])
    } else {
        Err(undivided)
    }
}

pub(super) fn faults(plan: &GemmPlan) -> Vec<Fault> {
    plan.candidates.iter().find_map(|planned| candidate(planned).err()).map(Fault::from).into_iter().collect()
}

fn candidate(candidate: &Candidate) -> Result<(), Violation> {
    operand(&candidate.a)?;
    operand(&candidate.b)?;
    let (epilogue, tiling) = (&candidate.epilogue, candidate.tiling());
    let chunk = epilogue.output.order.orient(epilogue.output.gather.shape);
    let block = [tiling.threadblock[0], tiling.threadblock[1]];
    epilogue.chunks.then(&epilogue.warps)?.check_covers(chunk, block, "warp_shape")?;
    for passage in epilogue.passages() {
        passage.maps().iter().try_for_each(|map| whole_access(&passage.staging, map))?;
    }
    for vector in epilogue.vectors() {
        whole_access(&vector.line, &vector.fill)?;
        access(&vector.line, &vector.read)?;
    }
    candidate.partial.iter().try_for_each(|partial| whole_access(&partial.slot, &partial.map))
}

fn operand(OperandPlan { shared, feed, .. }: &OperandPlan) -> Result<(), Violation> {
    match feed {
        Feed::Threads { copy, fetch } => {
            whole_access(shared, copy)?;
            access(shared, &fetch.lines)
        }
        Feed::Hardware { boxes, descriptor, operands, .. } => {
            boxes.check(shared)?;
            shared.check_access(operands)?;
            descriptor.check(shared, &operands.accesses.then(&operands.threads)?)
        }
    }
}

fn whole_access(tile: &SharedTilePlan, map: &ThreadMapPlan) -> Result<(), Violation> {
    map.check()?;
    access(tile, map)
}

fn access(tile: &SharedTilePlan, map: &ThreadMapPlan) -> Result<(), Violation> {
    tile.check_access(map)?;
    tile.check_banks(map)
}

#[cfg(test)]
mod tests;
