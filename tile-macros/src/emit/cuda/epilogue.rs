//! Prints the members of a candidate's `Plan` that its epilogue reads.

use tile_core::__private::Major;

use super::Writer;
use super::fragment_iterator::fragment_iterator;
use super::shared_tile::shared_tile;
use super::thread_map::thread_map;
use super::tile_iterator::tile_iterator;
use crate::plan::gemm::{Budget, EpiloguePlan, InputPlan, PassagePlan, VectorPlan};

/// `function` names the struct that holds the spec's function.
pub(super) fn epilogue(out: &mut Writer, function: &str, plan: &EpiloguePlan, budget: &Budget) {
    out.blank();
    out.line(format_args!("using Function = {function};"));
    out.constant("SCRATCH_AT", budget.scratch_at);
    out.constant("SCRATCH_BYTES", plan.scratch_bytes);
    out.constant("WARP_SPAN_M", plan.span[0]);
    out.constant("WARP_SPAN_N", plan.span[1]);
    out.constant("CHUNKS", plan.chunks.count());
    out.flag("PREFETCHES_MATRICES", budget.prefetches_matrices);
    out.places("Coordinate", "warp_origin", "warp", &plan.warps);
    out.places("Coordinate", "chunk_origin", "chunk", &plan.chunks);
    fragment_iterator(out, "Fragments", &plan.fragments);
    out.structure("Output", |out| passage(out, &plan.output));

    let mut arguments = vec!["Plan".to_owned()];
    for (slot, input) in &plan.inputs {
        let kind = if matches!(input, InputPlan::Matrix(_)) { "MatrixInput" } else { "VectorInput" };
        arguments.push(format!("tile::detail::{kind}<Plan, Input{slot}>"));
        out.structure(format_args!("Input{slot}"), |out| {
            out.constant("SLOT", *slot);
            match input {
                InputPlan::Matrix(plan) => passage(out, plan),
                InputPlan::Vector(plan) => vector(out, plan),
            }
        });
    }
    out.line(format_args!("using Epilogue = tile::detail::Epilogue<{}>;", arguments.join(", ")));
}

fn passage(out: &mut Writer, plan: &PassagePlan) {
    const MAPS: [&str; 3] = ["Scatter", "Gather", "Singles"];
    out.flag("RUNS_ALONG_ROWS", plan.order.major == Major::Row);
    MAPS.iter().zip(plan.maps()).for_each(|(name, map)| thread_map(out, name, &map));
    shared_tile(out, "Staging", &plan.staging, &MAPS);
    let names = [["Vectors", "Gather", "VectorMap"], ["Elements", "Singles", "ElementMap"]];
    for ([name, staged, own], iterator) in names.into_iter().zip(&plan.iterators) {
        let (map, is_plain) = (&iterator.map.map, iterator.order == plan.order);
        if !is_plain {
            thread_map(out, own, map);
        }
        tile_iterator(out, name, (if is_plain { staged } else { own }, map), iterator.element, iterator.order);
    }
}

fn vector(out: &mut Writer, plan: &VectorPlan) {
    out.flag("PER_ROW", plan.order.major == Major::Column);
    out.constant("AT", plan.at);
    thread_map(out, "Fill", &plan.fill);
    thread_map(out, "Read", &plan.read);
    shared_tile(out, "Line", &plan.line, &["Fill", "Read"]);
    tile_iterator(out, "Load", ("Fill", &plan.fill), plan.element, plan.order);
}
