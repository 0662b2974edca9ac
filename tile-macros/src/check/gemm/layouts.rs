//! Proves every layout of a candidate.

use std::collections::BTreeSet;

use tile_core::__private::{Operand, RegisterLayout, SharedRegion, SharedTilePlan, WARP};
use tile_core::Violation;

use super::limits;
use crate::check::{Fault, Proof, Prover};
use crate::plan::gemm::{Candidate, Configuration, Halves, OperandPlan, OperandSource, ScalePlan, SplitKPlan};
use crate::plan::gemm::{Role, StackedSlots, TileCopy, Widths};

pub(super) fn candidate(candidate: &Candidate, prover: &mut Prover) -> Result<(), Fault> {
    let Candidate { config, epilogue, memory, accumulators, .. } = candidate;
    operand(&candidate.a, prover)?;
    operand(&candidate.b, prover)?;
    // The planner chose the configuration by its limits. They are checked again on what it made of that.
    limits::shapes(config).map_err(|mut faults| faults.swap_remove(0))?;
    prover.prove(Proof::Shapes, config.mma.check().and(config.scheduler().check()).and(memory.pipeline.check()))?;
    prover
        .prove(Proof::Fits, candidate.architectures.iter().try_for_each(|&each| limits::fits(config, memory, each)))?;

    prover.prove(Proof::Covers, accumulators.layout.check().and(epilogue.chunks.check(accumulators.layout.shape)))?;
    prover.prove(Proof::Shapes, widths(config))?;
    if config.slices_k || config.role == Role::Join {
        prover.prove(Proof::Covers, pairs(&accumulators.layout))?;
    }
    accumulators.stacked.iter().try_for_each(|slots| stacked_slots(candidate, slots))?;
    for (side, plan) in candidate.scales.iter().enumerate() {
        prover.whole_access(&plan.tile, &plan.copy)?;
        prover.access(&plan.tile, &plan.read)?;
        scale_slots(config, side, plan)?;
    }
    for staging in epilogue.stagings() {
        let mut maps = staging.maps().into_iter().chain(staging.matrices.map(|load| load.lines));
        maps.try_for_each(|map| prover.whole_access(&staging.tile, &map))?;
    }
    for vector in epilogue.vectors() {
        prover.whole_access(&vector.tile, &vector.fill)?;
        prover.access(&vector.tile, &vector.read)?;
    }
    if let Some(plan) = &candidate.split_k {
        prover.whole_access(&plan.slot, &plan.map)?;
        warp_slots(candidate, plan)?;
        cluster_slots(&candidate.config, plan)?;
    }
    Ok(prover.prove(Proof::Inside, regions(candidate))?)
}

fn operand(plan: &OperandPlan, prover: &mut Prover) -> Result<(), Violation> {
    for (tile, copy) in plan.tiles() {
        match copy {
            TileCopy::Threads(copy) => prover.prove(Proof::Covers, copy.check(tile))?,
            TileCopy::Tma(boxes) => prover.prove(Proof::Boxes, boxes.check(tile))?,
        }
    }
    if let OperandSource::Gated(operand, halves) = &plan.source {
        prover.prove(Proof::Covers, halves_fill(&operand.tile, halves))?;
    }
    match &plan.source {
        OperandSource::Shared(operand, _) | OperandSource::Gated(operand, _) => match operand.loads() {
            Some(loads) => prover.access(&operand.tile, loads),
            None => prover.prove(Proof::Descriptors, operand.check()),
        },
        OperandSource::Unpacked(plan) => prover.whole_access(&plan.tile, &plan.read),
        OperandSource::Weights(weights, _) => {
            [weights.words, weights.scales].iter().try_for_each(|tile| prover.access(&tile.shared, &tile.read))
        }
    }
}

/// Each narrower tile must be the first columns of every warp's, in whole `mma.sync`s or in one `wgmma` that is cut
/// short. That then has the first of the whole one's accumulators, and the first rows of its B.
fn widths(config: &Configuration) -> Result<(), Violation> {
    let (Widths { min, step }, mma, width) = (config.widths, &config.mma, config.mma.threadblock[1]);
    let (operator, narrowed) = (mma.operator.shape()[1], config.narrowed_operators()?);
    let is_cut = if narrowed.is_empty() { step.is_multiple_of(operator) } else { operator == width };
    let is_right = !config.narrows() || is_cut && mma.warp[1] == width && min.is_multiple_of(step);
    is_right.then_some(()).ok_or(Violation::new("warp_shape", "a tile cannot narrow to {} by {}s", &[min, step]))
}

/// Partial sums are stored and loaded in aligned pairs along a row.
fn pairs(layout: &RegisterLayout) -> Result<(), Violation> {
    let is_pair = |&[thread, value]: &[usize; 2]| {
        let [row, column] = layout.at(thread, value);
        column.is_multiple_of(2) && layout.at(thread, value + 1) == [row, column + 1]
    };
    let of_threads = (0..layout.threads.count()).map(|thread| [thread, 0]);
    let wrong = of_threads.chain((0..layout.values.count()).step_by(2).map(|value| [0, value])).find(|at| !is_pair(at));
    wrong.map_or(Ok(()), |at| Err(Violation::new("warp_shape", "in thread {}, accumulator {} starts no pair", &at)))
}

/// Each line of each half must lie where the whole tile has it. The swizzle agrees if the second starts on a period.
fn halves_fill(whole: &SharedTilePlan, Halves { tile, axis, lines, second_at, .. }: &Halves) -> Result<(), Violation> {
    let (starts, other) = ([0, 8 * second_at / whole.element.bits()], 1 - axis);
    let is_alike = tile.swizzle == whole.swizzle && tile.axes[other] == whole.axes[other];
    let is_right = |&line: &usize| {
        let agrees = |half| {
            starts[half] + tile.axes[*axis].offset(line) == whole.axes[*axis].offset(lines.offset_at(&[line, half]))
        };
        is_alike && starts[1].is_multiple_of(whole.swizzle.period()) && agrees(0) && agrees(1)
    };
    let wrong = (0..tile.shape()[*axis]).find(|line| !is_right(line));
    wrong.map_or(Ok(()), |line| Err(Violation::new("warp_shape", "line {} of the weights is misplaced", &[line])))
}

/// Each element must be made of the products of its own row's parts and its own column's: four if it is complex, and
/// two if it is gated.
fn stacked_slots(candidate: &Candidate, slots: &StackedSlots) -> Result<(), Violation> {
    let (config, accumulators) = (&candidate.config, &candidate.accumulators.layout);
    let (products, stacked, [down, across]) =
        (config.mma.layout(Operand::C)?.values, config.stacks(), config.expansion());
    let is_right = |&value: &usize| {
        (0..down * across).map(|part| [part % down, part / down]).all(|parts| {
            let slot = slots.first.offset(value) + parts[0] * slots.second[0] + parts[1] * slots.second[1];
            let wanted = [0, 1].map(|axis| stacked[axis].offset_at(&[accumulators.at(0, value)[axis], parts[axis]]));
            slot < products.count() && products.at(slot) == wanted
        })
    };
    let wrong = (0..accumulators.values.count()).find(|value| !is_right(value));
    wrong.map_or(Ok(()), |value| Err(Violation::new("warp_shape", "accumulator {} joins another's products", &[value])))
}

/// Each accumulator must take the scale of its own row (side 0) or column (1). A thread's place and a value's add with
/// no carry, as the reads' own check has proven, so each is tested alone.
fn scale_slots(config: &Configuration, side: usize, plan: &ScalePlan) -> Result<(), Violation> {
    let accumulators = config.mma.layout(Operand::C)?;
    let is_right = |&[thread, value]: &[usize; 2]| {
        plan.read.place(thread, plan.slots.offset(value))[1] == accumulators.at(thread, value)[side] / plan.spacing
    };
    let [threads, values] = [accumulators.threads.count(), accumulators.values.count()];
    let of_threads = (0..threads).map(|thread| [thread, values - 1]);
    let wrong = of_threads.chain((0..values).map(|value| [threads - 1, value])).find(|place| !is_right(place));
    let message = "thread {} gives accumulator {} another's scale";
    wrong.map_or(Ok(()), |place| Err(Violation::new("warp_shape", message, &place)))
}

/// No two warps may have one slot, and each slot that a warp adds up must hold the same elements as its registers.
fn warp_slots(candidate: &Candidate, plan: &SplitKPlan) -> Result<(), Violation> {
    let (accumulators, slots, along_k) = (&candidate.accumulators.layout, plan.warp_slots, plan.warps_along_k);
    let is_right = |&warp: &usize| {
        let owner = slots.offset(warp) / along_k;
        let is_own = slots.right_inverse().size() == candidate.config.warps();
        let are_alike = |lane| accumulators.at(warp * WARP + lane, 0) == accumulators.at(owner * WARP + lane, 0);
        is_own && slots.offset(owner) == owner * along_k && (0..WARP).all(are_alike)
    };
    let wrong = (0..candidate.config.warps()).find(|warp| !is_right(warp));
    wrong.map_or(Ok(()), |warp| Err(Violation::new("warp_shape", "warp {} has a wrong slot", &[warp])))
}

/// However many groups a launch splits K among, each warp of each group must have a slot to itself, in a group that
/// exists. Its owner then adds up the partial sums of that one warp of every group, which hold the same elements.
fn cluster_slots(config: &Configuration, plan: &SplitKPlan) -> Result<(), Violation> {
    let warps = config.warps();
    for splits in (2..=config.most_splits).filter(|splits| splits.is_power_of_two()) {
        let (owners, first_slots) = (plan.owners.with(splits, warps)?, plan.first_slots.with(splits, warps)?);
        let mut taken = BTreeSet::new();
        let wrong = (0..warps).find(|&warp| {
            let (owner, first) = (owners.offset(warp), first_slots.offset(warp));
            let are_own = (first..first + splits).all(|slot| slot < config.slots() && taken.insert([owner, slot]));
            // No kernel splits K among both its warps and a cluster.
            !are_own || owner >= splits || plan.warps_along_k > 1
        });
        let message = "warp {} has a wrong slot when {} groups split K";
        wrong.map_or(Ok(()), |warp| Err(Violation::new("cluster_shape", message, &[warp, splits])))?;
    }
    Ok(())
}

/// Regions of shared memory must be disjoint, and large enough for the tiles that they were allocated for.
fn regions(Candidate { config, a, b, scales, split_k, epilogue, memory, .. }: &Candidate) -> Result<(), Violation> {
    [&memory.regions()[..], &memory.tiles, &epilogue.scratch].into_iter().try_for_each(SharedRegion::check_disjoint)?;
    let staged =
        [a, b].into_iter().flat_map(OperandPlan::tile_bytes).chain(scales.iter().map(|plan| plan.tile.bytes()));
    let staged = staged.zip(memory.tiles.iter().copied());
    let slots = split_k.iter().map(|plan| (config.slots() * plan.slot.bytes(), memory.partial_sums));
    let staging = epilogue.stagings().map(|staging| (staging.tile.bytes(), epilogue.scratch[0]));
    let message = "a tile of {} bytes has a region of {}";
    let too_large = staged.chain(slots).chain(staging).find(|(bytes, region)| *bytes > region.bytes);
    too_large
        .map_or(Ok(()), |(bytes, region)| Err(Violation::new("threadblock_shape", message, &[bytes, region.bytes])))
}
