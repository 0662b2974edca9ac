//! One kernel of an instance, planned in full.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use proc_macro2::Span;
use tile_core::__private::{BoxShape, Capabilities, MmaPlan, Operand, RegisterLayout, TileSchedulerPlan};
use tile_core::{Architecture, ElementType};

use super::access::Accesses;
use super::axis::{Axis, WARP};
use super::budget::{Registers, SharedMemory, Wanted};
use super::exchange::{Reduction, Relayout};
use super::products::{Products, WARPGROUP_WARPS, operand_layout};
use super::stages::{self, Boxes, Fetch, Stages};
use super::stores::{Store, TmaStore};
use super::{LateWait, PRODUCER_THREADS, Pins, late_waits, layouts};
use crate::lang::analysis::{Analysed, later_products};
use crate::lang::hints::Hints;
use crate::lang::mistake::{Checked, Mistake, refuse};
use crate::lang::program::{Access, Action, Label, Operation, Program, Statement, Variable};

/// With the most parameters, these many fit in a kernel's 4 KiB. Any further load or store is made by threads.
const TENSOR_MAPS: usize = 14;

#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub(super) analysed: &'a Analysed,
    pub(super) hints: &'a Hints,
    pub(super) pins: &'a Pins<'a>,
    pub(super) products: &'a Products<'a>,
    pub(super) architecture: Architecture,
    pub(super) uses_tma: bool,
    pub(super) cluster: [usize; 2],
    pub(super) takes_vectors: bool,
}

pub(in crate::lang) struct Variant {
    /// Those that run the program. The producer's come after them.
    pub(in crate::lang) warps: usize,
    pub(in crate::lang) layouts: BTreeMap<Variable, RegisterLayout>,
    pub(in crate::lang) products: BTreeMap<Variable, MmaPlan>,
    /// For each `wgmma` product, how many later ones may still be pending when its wait returns.
    pub(in crate::lang) later_products: HashMap<Variable, usize>,
    pub(in crate::lang) late_waits: BTreeMap<Label, LateWait>,
    pub(in crate::lang) ping_pong: bool,
    pub(in crate::lang) stages: Stages,
    pub(in crate::lang) moves: Moves,
    /// The arguments that are read or written in vectors, which must be aligned for this variant to be the best.
    pub(in crate::lang) aligned: Vec<usize>,
    /// The owned arguments whose accesses may meet, so that a barrier keeps them in the program's order.
    pub(in crate::lang) ordered: BTreeSet<usize>,
    pub(in crate::lang) scheduler: TileSchedulerPlan,
    pub(in crate::lang) shared: SharedMemory,
    pub(in crate::lang) registers: Registers,
}

/// How each operation that moves data does so, by its result.
#[derive(Default)]
pub(in crate::lang) struct Moves {
    /// Of a load or a read. Without accesses, each element goes by itself.
    pub(in crate::lang) loads: BTreeMap<Variable, Option<Accesses>>,
    pub(in crate::lang) fetches: BTreeMap<Variable, Fetch>,
    pub(in crate::lang) relayouts: BTreeMap<Variable, Relayout>,
    pub(in crate::lang) reductions: BTreeMap<Variable, Reduction>,
    /// By their ids.
    pub(in crate::lang) stores: BTreeMap<usize, Store>,
    /// An argument, and the box in which the TMA copies it.
    pub(in crate::lang) tensor_maps: Vec<(usize, BoxShape)>,
}

impl Request<'_> {
    pub(super) fn plan(&self, warps: usize) -> Checked<Variant> {
        let (program, threads) = (&self.analysed.program, warps * WARP);
        let has_producer = !program.pipelines.is_empty();
        if threads + usize::from(has_producer) * PRODUCER_THREADS > Capabilities::THREADS {
            let at = self.hints.warps.map(|(_, at)| at).or(self.hints.warp_shape.map(|(_, at)| at));
            let most = (Capabilities::THREADS - usize::from(has_producer) * PRODUCER_THREADS) / WARP;
            let message = format!("this kernel can have {most} warps, not {warps}, since a pipeline adds 4 of its own");
            return refuse(at.unwrap_or(Span::call_site().into()), message);
        }
        let products = self.products.plan(warps, self.uses_tma)?;
        let mut requirements = self.products.requirements(&products);
        requirements.extend(self.pins.requirements(program, threads)?);
        let layouts = layouts::infer(program, &requirements, threads, self.takes_vectors)?;

        let is_wgmma = |pending| products[&pending].is_wgmma();
        let in_groups = warps.is_multiple_of(WARPGROUP_WARPS);
        let reallocates = has_producer && in_groups && self.architecture.capabilities().wgmma;
        let at_launch = self
            .products
            .all
            .iter()
            .map(|(_, pending, it)| products[pending].launch_registers(program.is_in_registers(it.operands[0])));
        let registers = Registers::new(self.analysed, &layouts, (warps, reallocates), at_launch.max().unwrap_or(0))?;

        let (stages, ordered) =
            (Stages::new(program, &self.products.all, &products, self.pins)?, ordered_outputs(program));
        let fitted = |stages_stores| {
            let (moves, scratch) = self.moves(&layouts, &products, &stages, &ordered, stages_stores);
            SharedMemory::new(self.analysed, &self.wanted(&moves, &stages, scratch, warps), self.architecture)
                .map(|shared| (moves, shared))
        };
        let (moves, shared) = fitted(true).or_else(|_: Mistake| fitted(false))?;

        let is_persistent = self.cluster != [1, 1] || self.hints.is_persistent.unwrap_or(has_producer);
        let ping_pong = self.hints.ping_pong && warps > WARPGROUP_WARPS && products.values().any(MmaPlan::is_wgmma);
        let may_wait_late = |pending, operands: [Variable; 2]| {
            let pipelines = operands.map(|stage| program.stage(stage).expect("it is a stage").pipeline);
            // An iteration holds its own stages and those of the one before, and one more is being filled.
            let least = if pipelines[0] == pipelines[1] { 5 } else { 3 };
            is_wgmma(pending)
                && !ping_pong
                && pipelines.iter().all(|&pipeline| shared.pipelines[pipeline].0.stages >= least)
        };
        Ok(Variant {
            late_waits: late_waits::find(program, may_wait_late),
            warps,
            aligned: aligned_arguments(program, &moves),
            later_products: later_products(program, is_wgmma),
            ping_pong,
            scheduler: TileSchedulerPlan {
                tile: [1, 1],
                cluster: self.cluster,
                is_persistent,
                most_splits: 1,
                slices_k: false,
                width_step: None,
            },
            layouts,
            products,
            stages,
            moves,
            ordered,
            shared,
            registers,
        })
    }

    /// With the most scratch memory that one of them needs, and where that is.
    fn moves(
        &self,
        layouts: &BTreeMap<Variable, RegisterLayout>,
        products: &BTreeMap<Variable, MmaPlan>,
        stages: &Stages,
        ordered: &BTreeSet<usize>,
        stages_stores: bool,
    ) -> (Moves, (usize, Span)) {
        let (program, mut moves, mut scratch) = (&self.analysed.program, Moves::default(), (0, Span::call_site()));
        let element = |tile| program.tile(tile).element;
        for &Statement { span, ref action } in program.statements() {
            let mut bytes = 0;
            match *action {
                Action::Define(tile, Operation::Load { view, .. }) => {
                    moves
                        .loads
                        .insert(tile, Accesses::global(&layouts[&tile], element(tile), program.tensor_of(view).order));
                }
                Action::Define(tile, Operation::Read(stage)) => {
                    let contiguous = program.stage(stage).expect("it is a stage").contiguous;
                    moves.loads.insert(tile, Accesses::shared(&layouts[&tile], stages.tile(stage), contiguous));
                }
                Action::Define(stage, Operation::Fetch { view, .. }) => {
                    let fetch = self.fetch(stage, view, stages, &mut moves);
                    moves.fetches.insert(stage, fetch);
                }
                Action::Define(result, Operation::Relayout { tile, offset }) => {
                    let relayout = Relayout::new(&layouts[&tile], &layouts[&result], offset, element(tile));
                    bytes = relayout.shared_bytes();
                    moves.relayouts.insert(result, relayout);
                }
                Action::Define(result, Operation::Reduce { tile, axis, .. }) => {
                    let reduction = Reduction::new(&layouts[&tile], axis, element(tile));
                    bytes = reduction.shared_bytes;
                    moves.reductions.insert(result, reduction);
                }
                Action::Store { id, view, tile, .. } => {
                    let (tensor, argument) = (program.tensor_of(view), program.view(view).argument);
                    let mut accumulators = products.values().map(|plan| operand_layout(plan, Operand::C));
                    let in_chunks = accumulators.find(|layout| {
                        layout.shape == program.tile(tile).shape && Axis::of(layout) == Axis::of(&layouts[&tile])
                    });
                    let mut store = Store::new(program.tile(tile), &layouts[&tile], in_chunks, tensor, stages_stores);
                    // The TMA's stores are not ordered with any other access.
                    let is_alone = matches!(tensor.access, Access::Owned(_)) && !ordered.contains(&argument);
                    match &mut store {
                        Store::Converted(relayout, ..) => bytes = relayout.shared_bytes(),
                        Store::Staged(staged) if self.uses_tma && is_alone && tensor.order.interleave == 1 => {
                            staged.by_tma = staged.for_tma(tensor).and_then(|(tile, write, boxes)| {
                                Some(TmaStore {
                                    tile,
                                    write,
                                    boxes,
                                    map: moves.tensor_map(argument, &boxes, tensor.element)?,
                                })
                            });
                        }
                        _ => {}
                    }
                    moves.stores.insert(id, store);
                }
                _ => {}
            }
            scratch = if bytes > scratch.0 { (bytes, span) } else { scratch };
        }
        (moves, scratch)
    }

    fn fetch(&self, stage: Variable, view: Variable, stages: &Stages, moves: &mut Moves) -> Fetch {
        let (program, tile) = (&self.analysed.program, stages.tile(stage));
        let (ty, tensor) = (program.stage(stage).expect("it is a stage"), program.tensor_of(view));
        let is_addressable = self.uses_tma && tensor.order.interleave == 1 && program.view(view).indices.is_none();
        let common = [0, 1].map(|axis| self.cluster[axis] > 1 && !self.analysed.fetches[&stage].block[axis]);
        let boxes = [common, [false; 2]].into_iter().filter(|_| is_addressable).find_map(|is_shared| {
            let plan =
                stages::boxes(tile, (0..2).filter(|&axis| is_shared[axis]).map(|axis| self.cluster[axis]).product())?;
            Some(Boxes { plan, is_shared, map: moves.tensor_map(program.view(view).argument, &plan, tensor.element)? })
        });
        let argument = program.view(view).argument;
        let is_paged = self.uses_tma && program.view(view).indices.is_some() && program.has_pages(argument);
        let page_boxes = is_paged.then(|| stages::page_boxes(tile)).flatten().and_then(|plan| {
            Some(Boxes { plan, is_shared: [false; 2], map: moves.tensor_map(argument, &plan, tensor.element)? })
        });
        Fetch { boxes, page_boxes, vectors: stages::vectors(program, ty, view, tile) }
    }

    fn wanted(&self, moves: &Moves, stages: &Stages, scratch: (usize, Span), warps: usize) -> Wanted {
        let program = &self.analysed.program;
        let (mut stage_bytes, mut staging) = (vec![0; program.pipelines.len()], [0; 2]);
        for &stage in moves.fetches.keys() {
            let bytes = &mut stage_bytes[program.stage(stage).expect("it is a stage").pipeline];
            *bytes = stages.tile(stage).bytes().max(*bytes);
        }
        for store in moves.stores.values() {
            if let Store::Staged(staged) = store {
                let useful = if staged.by_tma.is_some() { staged.chunks.chunks.count() } else { 1 };
                staging = [staging[0].max(staged.chunk_bytes()), staging[1].max(useful * staged.chunk_bytes())];
            }
        }
        // Each warp's part starts in phase with the TMA's swizzle.
        let staging = staging.map(|bytes| bytes.next_multiple_of(tile_core::__private::SharedTilePlan::ALIGNMENT));
        Wanted { stage_bytes, scratch, staging, warps }
    }
}

impl Moves {
    fn tensor_map(
        &mut self,
        argument: usize,
        boxes: &tile_core::__private::BoxPlan,
        element: ElementType,
    ) -> Option<usize> {
        let wanted = (argument, boxes.shape(element));
        if !self.tensor_maps.contains(&wanted) && self.tensor_maps.len() < TENSOR_MAPS {
            self.tensor_maps.push(wanted);
        }
        self.tensor_maps.iter().position(|map| *map == wanted)
    }
}

impl Variant {
    pub(in crate::lang) fn threads(&self) -> usize {
        self.warps * WARP + if self.shared.pipelines.is_empty() { 0 } else { PRODUCER_THREADS }
    }
}

fn ordered_outputs(program: &Program) -> BTreeSet<usize> {
    fn count(program: &Program, body: &[Statement], weight: usize, counts: &mut [usize]) {
        for Statement { action, .. } in body {
            if let Action::Define(_, Operation::Load { view, .. }) | Action::Store { view, .. } = *action {
                let is_owned = matches!(program.tensor_of(view).access, Access::Owned(_));
                counts[program.view(view).argument] += weight * usize::from(is_owned);
            }
            let weight = if matches!(action, Action::Loop(..)) { 2 } else { weight };
            action.bodies().into_iter().for_each(|inner| count(program, inner, weight, counts));
        }
    }
    let mut counts = vec![0; program.parameters.len()];
    count(program, &program.body, 1, &mut counts);
    (0..counts.len()).filter(|&argument| counts[argument] > 1).collect()
}

fn aligned_arguments(program: &Program, moves: &Moves) -> Vec<usize> {
    let in_vectors = program.statements().into_iter().filter_map(|statement| {
        let (view, accesses) = match statement.action {
            Action::Define(tile, Operation::Load { view, .. }) => (view, moves.loads[&tile]),
            Action::Store { id, view, .. } => match moves.stores[&id] {
                Store::Direct(accesses) => (view, accesses),
                _ => return None,
            },
            _ => return None,
        };
        (accesses?.map.elements_per_access > 1).then(|| program.view(view).argument)
    });
    in_vectors.collect::<BTreeSet<_>>().into_iter().collect()
}
