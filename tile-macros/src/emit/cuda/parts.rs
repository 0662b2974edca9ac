//! Prints the parts of `tile/parts`: each as a struct of the members that its template reads, and an alias of the two.
//!
//! The plans have passed their checks.

use tile_core::__private::{
    BoxPlan, GroupedSchedulerPlan, Major, MapPlan, MmaPlan, Operand, OperandRead, PipelinePlan, RegisterLayout,
    RegisterMoves, SharedOperand, Signal, StagingPlan, ThreadCopyPlan, TileSchedulerPlan, WarpChunks,
};
use tile_core::{ElementType, proven};

use super::instruction::{WgmmaForms, mma_members, wgmma_members};
use super::shared_tile::shared_tile;
use super::thread_map::{self, matrix_load};
use super::tile_iterator::tile_iterator;
use super::{Writer, layout};

/// The layout of a `RegisterTile<T, name>`.
pub(crate) fn register_layout(out: &mut Writer, name: &str, plan: &RegisterLayout) {
    out.include("tile/parts/register_tile.cuh");
    out.structure(name, |out| {
        out.constant("ROWS", plan.shape[0]);
        out.constant("COLUMNS", plan.shape[1]);
        out.constant("THREADS", plan.threads.count());
        out.constant("VALUES", plan.values.count());
        out.coordinates("Coordinate", "start", "thread", &plan.threads);
        out.coordinates("Coordinate", "delta", "value", &plan.values);
        out.layout("replica", "thread", &proven(plan.replicas()));
    });
}

/// What `tile.moved<name>()` takes, between two layouts that are already printed.
pub(crate) fn register_moves(out: &mut Writer, name: &str, [from, to]: [&str; 2], moves: &RegisterMoves) {
    out.structure(name, |out| {
        out.line(format_args!("using From = {from};\nusing To = {to};"));
        out.constant("RUN", moves.run());
        out.layout("source", "value", &moves.sources);
    });
}

/// `operands` has those of A and B that come from shared memory. Their tiles list `name::ReadA` and `name::ReadB`.
pub(crate) fn mma(out: &mut Writer, name: &str, plan: &MmaPlan, operands: [Option<&SharedOperand>; 2]) {
    mma_in_forms(out, name, (plan, WgmmaForms::default()), operands);
}

/// The same, with other `forms` of its `wgmma`.
pub(crate) fn mma_in_forms(
    out: &mut Writer,
    name: &str,
    (plan, forms): (&MmaPlan, WgmmaForms<'_>),
    operands: [Option<&SharedOperand>; 2],
) {
    part(out, name, ("tile/parts/mma.cuh", "Mma"), "", |out| {
        let [a, b] = plan.elements;
        for (name, element) in [("ElementA", a), ("ElementB", b), ("Part", a.complex_part().unwrap_or(a))] {
            let element = out.element(element);
            out.line(format_args!("using {name} = {element};"));
        }
        ["M", "N", "K"].into_iter().zip(plan.threadblock).for_each(|(name, size)| out.constant(name, size));
        let counts = ["TILES_M", "TILES_N", "STEPS"].into_iter().zip(plan.tiling().operators());
        counts.for_each(|(name, count)| out.constant(name, count));
        out.constant("THREADS", plan.threads());
        out.constant("WIDTH", plan.warp[1]);
        for operand in [Operand::A, Operand::B, Operand::C] {
            out.constant(&format!("{operand:?}_VALUES"), plan.operator.values(operand));
        }
        out.layout("tile_slot", "tile", &proven(plan.tile_slots()));
        out.constant("PLANES", plan.planes());
        out.line(format_args!("static constexpr auto FORM = tile::detail::ComplexForm::{:?};", plan.complex_form));
        out.flag("CONJUGATES_A", plan.conjugate[0]);
        out.flag("CONJUGATES_B", plan.conjugate[1]);
        out.flag("IS_WGMMA", plan.is_wgmma());
        out.flag("USES_NAMED_REGISTERS", !forms.named_slots.is_empty());
        out.structure("Instruction", |out| match plan.is_wgmma() {
            true => {
                wgmma_members(out, plan.issued(), forms, operands.map(|operand| operand.map(|each| each.transposed)))
            }
            false => mma_members(out, plan.issued()),
        });
        for (name, operand) in ["ReadA", "ReadB"].into_iter().zip(operands) {
            operand.inspect(|operand| operand_read(out, name, &operand.read, plan.steps()));
        }
    });
}

fn operand_read(out: &mut Writer, name: &str, read: &OperandRead, steps: usize) {
    match read {
        OperandRead::Matrices(load) => matrix_load(out, name, load),
        OperandRead::Elements(map) => thread_map::print(out, name, &MapPlan { steps, ..MapPlan::of(*map) }),
        OperandRead::Descriptors(descriptor, origins) => out.structure(name, |out| {
            out.line(format_args!("static constexpr tile::u64 DESCRIPTOR = {:#018x}ull;", descriptor.encoded()));
            out.coordinates("Place", "start", "warpgroup", &origins.threads);
            out.coordinates("Place", "delta", "index", &origins.accesses);
        }),
    }
}

/// For a shared tile of `element`s, which is already printed as `tile`.
pub(crate) fn tma_copy(out: &mut Writer, name: &str, boxes: &BoxPlan, (tile, element): (&str, ElementType)) {
    part(out, name, ("tile/parts/tma_copy.cuh", "TmaCopy"), &format!(", {tile}"), |out| {
        out.constant("BOXES", boxes.origins.count());
        out.constant("WIDTH", boxes.extent[0]);
        out.constant("HEIGHT", boxes.extent[1]);
        out.constant("SHARERS", boxes.sharers);
        out.constant("UNIT_BITS", BoxPlan::unit_bits(element));
        out.coordinates("Place", "origin", "box", &boxes.origins);
    });
}

/// The shared tile lists `name::Map`, and the tile iterator is over that map.
pub(crate) fn thread_copy(out: &mut Writer, name: &str, plan: &ThreadCopyPlan) {
    out.include("tile/parts/thread_copy.cuh");
    thread_map::thread_map(out, &format!("{name}Map"), &plan.map);
    out.line(format_args!("using {name} = tile::detail::ThreadCopy<{name}Map, {}>;", plan.threads));
}

pub(crate) fn pipeline(out: &mut Writer, name: &str, plan: &PipelinePlan) {
    out.include("tile/parts/pipeline.cuh");
    let template = if plan.signal == Signal::Barriers { "Pipeline" } else { "CommitGroupPipeline" };
    out.line(format_args!("using {name} = tile::detail::{template}<{}, {}>;", plan.stages, plan.stage.bytes));
}

pub(crate) fn tile_scheduler(out: &mut Writer, name: &str, plan: &TileSchedulerPlan) {
    part(out, name, ("tile/parts/tile_scheduler.cuh", "TileScheduler"), "", |out| scheduler_members(out, plan));
}

/// `groups` names the struct of the launch's `GroupParameters`, which is already printed.
pub(crate) fn grouped_scheduler(out: &mut Writer, name: &str, groups: &str, plan: &GroupedSchedulerPlan) {
    part(out, name, ("tile/parts/grouped_scheduler.cuh", "GroupedScheduler"), &format!(", {groups}"), |out| {
        scheduler_members(out, &plan.dense);
        out.constant("HEIGHT", plan.height());
        out.flag("IS_TRANSPOSED", plan.is_transposed);
        out.constant("WIDTH_STEP", plan.dense.width_step.unwrap_or(1));
    });
}

fn scheduler_members(out: &mut Writer, plan: &TileSchedulerPlan) {
    out.flag("IS_PERSISTENT", plan.is_persistent);
    out.flag("SPLITS_K", plan.most_splits > 1);
    out.flag("SLICES_K", plan.slices_k);
    out.flag("NARROWS", plan.width_step.is_some());
    out.constant("CLUSTER_M", plan.cluster[0]);
    out.constant("CLUSTER_N", plan.cluster[1]);
    let coordinates = plan.cta_coordinates();
    out.coordinates("Coordinate", "cta_coordinate", "rank", &coordinates);
    for (axis, name) in ["row", "column"].into_iter().enumerate() {
        let ranks = (0..coordinates.count()).filter(|&rank| coordinates.at(rank)[axis] == 0);
        let first: usize = ranks.map(|rank| 1 << rank).sum();
        let shift = layout::offset(&coordinates.axes[axis].right_inverse(), name);
        out.function(format_args!("tile::u32 {name}_mask(tile::u32 {name})"), format_args!("{first:#b} << ({shift})"));
    }
}

/// What `WarpTile::at<name>` and a staging take.
pub(crate) fn warp_chunks(out: &mut Writer, name: &str, plan: &WarpChunks) {
    out.structure(name, |out| {
        out.constant("COUNT", plan.chunks.count());
        out.constant("SPAN_ROWS", plan.span()[0]);
        out.constant("SPAN_COLUMNS", plan.span()[1]);
        out.coordinates("Coordinate", "chunk_origin", "chunk", &plan.chunks);
        out.coordinates("Coordinate", "warp_origin", "warp", &plan.warps);
    });
}

/// `chunks` names the plan's [`warp_chunks`], which are already printed.
pub(crate) fn staging(out: &mut Writer, name: &str, chunks: &str, plan: &StagingPlan) {
    const MAPS: [&str; 3] = ["RegisterMap", "VectorMap", "ElementMap"];
    part(out, name, ("tile/parts/staging.cuh", "Staging"), &format!(", {chunks}"), |out| {
        out.flag("ALONG_ROWS", plan.order.major == Major::Row);
        let of_bits = |bits| plan.matrices.filter(|load| load.element_bits() == bits);
        for ((name, map), matrices) in MAPS.iter().zip(plan.maps()).zip([of_bits(16), None, None]) {
            thread_map::print(out, name, &MapPlan { matrices, ..MapPlan::of(map) });
        }
        out.flag("HAS_BYTE_MATRICES", of_bits(8).is_some());
        if let Some(load) = of_bits(8) {
            thread_map::matrix_load(out, "ByteMatrices", &load);
        }
        let lines = of_bits(16).map(|_| "RegisterMap::Matrices").or(of_bits(8).map(|_| "ByteMatrices"));
        shared_tile(out, "Tile", &plan.tile, &[&MAPS, lines.as_slice()].concat());
        for (access, iterator) in ["Vector", "Element"].into_iter().zip(&plan.iterators) {
            // In a plain order, the matrix has the same coordinates as the staging tile.
            let is_plain = iterator.order == plan.order;
            let map = if is_plain { format!("{access}Map") } else { format!("{access}GlobalMap") };
            if !is_plain {
                thread_map::thread_map(out, &map, &iterator.map.map);
            }
            let name = format!("{access}Iterator");
            tile_iterator(out, &name, (&map, &iterator.map.map), iterator.element, iterator.order);
        }
    });
}

/// Prints `namePlan` with `members`, and `name` as the template of that and of any `more` arguments.
pub(super) fn part(
    out: &mut Writer,
    name: &str,
    (header, template): (&'static str, &str),
    more: &str,
    members: impl FnOnce(&mut Writer),
) {
    out.include(header);
    out.structure(format_args!("{name}Plan"), members);
    out.line(format_args!("using {name} = tile::detail::{template}<{name}Plan{more}>;"));
}
