//! The checks of a `Gemm`: its fields, then each tiling's shapes, then every layout of every candidate.

use tile_core::__private::{Format, Instruction, Operator, Scheme, Tiling};
use tile_core::{ElementType, Violation};

use super::{Fault, Proof, Prover};
use crate::plan::gemm::{Candidate, Feed, Fill, GemmPlan, GemmRequest, METHODS, OperandPlan, PassagePlan};
use crate::plan::pack::MAX_INTERLEAVE;
use crate::report::listed;

/// The faults that need no planning to find. Without any, how A and B are multiplied.
pub(crate) fn request(request: &GemmRequest) -> Result<Scheme, Vec<Fault>> {
    let mut faults = factors(request);
    faults.extend(PassagePlan::check_order(request.d.1).err().map(|why| cannot("d", &why)));
    faults.extend(request.stages.and_then(|stages| Tiling::check_stages(stages).err()).map(Fault::from));
    faults.extend(request.epilogue.check_output().err().map(|message| Fault::new("d", message)));
    let element = request.a.0;
    let Some(scheme) = Scheme::new(element, request.method) else {
        faults.extend(is_factor(element).then(|| Fault::new("method", no_such_method(element))));
        return Err(faults);
    };
    let scheme = Scheme { has_weights: request.has_weights, ..scheme.with_b(request.b.0).unwrap_or(scheme) };
    let scheme = if request.keeps_four_bits() { scheme.unwidened() } else { scheme };
    faults.extend(given_shapes(request, scheme.format).into_iter().map(Fault::from));
    if request.cluster_shape.is_some_and(|shape| shape != [1, 1]) && scheme.format.deepest(Instruction::Wgmma).is_none()
    {
        faults.push(Fault::new("cluster_shape", format!("clusters need wgmma, which has no {element}; leave it out")));
    }
    if faults.is_empty() { Ok(scheme) } else { Err(faults) }
}

fn is_factor(element: ElementType) -> bool {
    Scheme::new(element, None).is_some()
}

/// The elements that `allows` takes, as a list for a message.
fn elements_where(allows: impl Fn(ElementType) -> bool) -> String {
    let names: Vec<_> = ElementType::ALL.iter().filter(|each| allows(**each)).map(|each| each.name()).collect();
    listed(&names, "or")
}

fn cannot(field: &str, why: &str) -> Fault {
    Fault::new(field, format!("`{field}` of a Gemm cannot {why}"))
}

fn factors(request: &GemmRequest) -> Vec<Fault> {
    let ((a, b), mut faults) = ((request.a.0, request.b.0), Vec::new());
    if request.has_weights && a != b {
        let message = format!("`b` stands for weights of {b}, but `a` holds {a}; give both `f16`, or both `bf16`");
        return vec![Fault::new("b", message)];
    }
    if let Some(scheme) = Scheme::new(a, None).filter(|scheme| is_factor(b) && scheme.with_b(b).is_none()) {
        let way_out = match scheme.is_narrow() {
            true => format!("for `b` use {}", elements_where(|other| scheme.with_b(other).is_some())),
            false if matches!((a, b), (ElementType::F16 | ElementType::Bf16, ElementType::U4 | ElementType::I4)) => {
                format!("for 4-bit weights, use `PackedWeights<u4, {a}>`")
            }
            false => "give `a` and `b` the same element".to_owned(),
        };
        faults.push(Fault::new("b", format!("no operator multiplies {a} by {b}; {way_out}")));
    }
    for (side, (name, (element, order))) in [("a", request.a), ("b", request.b)].into_iter().enumerate() {
        let group = order.interleave;
        if !is_factor(element) {
            faults.push(cannot(name, &format!("hold {element}; use {}", elements_where(is_factor))));
        } else if group != 1 && element.bits() > 8 {
            faults
                .push(cannot(name, &format!("be interleaved if it holds {element}; use `RowMajor` or `ColumnMajor`")));
        } else if !group.is_power_of_two() || group > MAX_INTERLEAVE {
            faults.push(cannot(name, &format!("be interleaved by {group}; use a power of two up to {MAX_INTERLEAVE}")));
        }
        let real = format!("`{name}` holds {element}, which has no imaginary part");
        if element.complex_part().is_none() && request.planar[side] {
            faults.push(Fault::new(name, format!("{real} to make a second plane; use `Matrix`, or a complex element")));
        }
        if element.complex_part().is_none() && request.conjugate[side] {
            faults.push(Fault::new("conjugate", format!("{real} to conjugate; take it out of the list")));
        }
    }
    faults
}

fn no_such_method(element: ElementType) -> String {
    let offered = METHODS.iter().filter(|(_, method)| Scheme::new(element, Some(*method)).is_some());
    match offered.map(|(name, _)| *name).collect::<Vec<_>>().as_slice() {
        [] => format!("{element} is multiplied in only one way; leave `method` out"),
        names => format!("{element} has no such method; use {}, or leave `method` out", listed(names, "or")),
    }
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
        tiling.check_whole_elements().and_then(|()| tiling.check_threads()).map_err(|violation| vec![violation.into()])
    } else {
        Err(undivided)
    }
}

pub(super) fn faults(plan: &GemmPlan, prover: &mut Prover) -> Vec<Fault> {
    let fault = plan.candidates.iter().find_map(|planned| candidate(planned, prover.begin()).err());
    fault.map(Fault::from).into_iter().collect()
}

fn candidate(candidate: &Candidate, prover: &mut Prover) -> Result<(), Violation> {
    operand(&candidate.a, prover)?;
    operand(&candidate.b, prover)?;
    let (epilogue, tiling) = (&candidate.epilogue, candidate.tiling());
    // The planner chose the tiling by these two. They are repeated on what it made of that.
    prover.note(Proof::Shapes, shapes(tiling).is_ok());
    let fits = candidate.architectures.iter().try_for_each(|&each| candidate.budget.check_fits(tiling, each));
    prover.prove(Proof::Fits, fits)?;
    let chunk = epilogue.output.order.orient(epilogue.output.gather.shape);
    let block = [0, 1].map(|axis| tiling.threadblock[axis] / tiling.scheme.expansion());
    prover.prove(Proof::Covers, epilogue.chunks.then(&epilogue.warps)?.check_covers(chunk, block, "warp_shape"))?;
    for passage in epilogue.passages() {
        passage.maps().iter().try_for_each(|map| prover.whole_access(&passage.staging, map))?;
    }
    for vector in epilogue.vectors() {
        prover.whole_access(&vector.line, &vector.fill)?;
        prover.access(&vector.line, &vector.read)?;
    }
    candidate.partial.iter().try_for_each(|partial| prover.whole_access(&partial.slot, &partial.map))
}

fn operand(OperandPlan { shared, feed, .. }: &OperandPlan, prover: &mut Prover) -> Result<(), Violation> {
    match feed {
        Feed::Threads { copy, fetch, .. } => {
            prover.whole_access(shared, copy)?;
            prover.access(shared, fetch.map())
        }
        Feed::Fed { boxes, fetch, .. } => {
            prover.prove(Proof::Boxes, boxes.check(shared))?;
            prover.access(shared, fetch.map())
        }
        Feed::Hardware { boxes, descriptor, operands, .. } => {
            prover.prove(Proof::Boxes, boxes.check(shared))?;
            prover.prove(Proof::Inside, shared.check_access(operands))?;
            prover.prove(Proof::Descriptors, descriptor.check(shared, &operands.accesses.then(&operands.threads)?))
        }
        Feed::Weights(weights) => weights.tiles().try_for_each(|(tile, fill)| {
            match fill {
                Fill::Threads(copy) => prover.whole_access(&tile.shared, copy)?,
                Fill::Boxes(boxes) => prover.prove(Proof::Boxes, boxes.check(&tile.shared))?,
            }
            prover.access(&tile.shared, &tile.fetch)
        }),
    }
}

#[cfg(test)]
mod tests;
