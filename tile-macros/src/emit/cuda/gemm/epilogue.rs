//! Prints a candidate's epilogue.

use tile_core::__private::Major;

use crate::emit::cuda::fragment_iterator::fragment_iterator;
use crate::emit::cuda::shared_tile::shared_tile;
use crate::emit::cuda::thread_map::thread_map;
use crate::emit::cuda::tile_iterator::tile_iterator;
use crate::emit::cuda::{Writer, parts};
use crate::plan::gemm::{Candidate, InputPlan, VectorPlan};

/// Prints `Epilogue`. `function` names the struct that holds the spec's function.
pub(super) fn epilogue(
    out: &mut Writer,
    function: &str,
    Candidate { epilogue: plan, memory, accumulators, .. }: &Candidate,
) {
    parts::warp_chunks(out, "WarpChunks", &plan.chunks);
    let (mut inputs, mut regions) = (String::new(), plan.scratch[1..].iter());
    for (slot, input) in &plan.inputs {
        let name = format!("Input{slot}");
        let template = if matches!(input, InputPlan::Matrix(_)) { "MatrixInput" } else { "VectorInput" };
        parts::part(out, &name, ("tile/gemm/epilogue_inputs.cuh", template), "", |out| {
            out.line(format_args!("using Function = {function};"));
            out.constant("SLOT", *slot);
            out.constant("CHUNKS", plan.chunks.chunks.count());
            match input {
                InputPlan::Matrix(staging) => {
                    out.flag("IS_HELD", plan.holds_inputs);
                    out.flag("IS_SPREAD", plan.spreads_loads);
                    parts::staging(out, "Staging", "WarpChunks", staging);
                }
                InputPlan::Vector(plan) => vector(out, plan, regions.next().expect("each vector has a region").offset),
            }
        });
        inputs += &format!(", {name}");
    }
    parts::part(out, "Epilogue", ("tile/gemm/epilogue.cuh", "Epilogue"), &inputs, |out| {
        out.line(format_args!("using Function = {function};"));
        out.line("using Parameters = EpilogueParameters;\nusing Chunks = WarpChunks;");
        out.constant("ROWS", accumulators.layout.shape[0]);
        out.constant("COLUMNS", accumulators.layout.shape[1]);
        out.constant("AT", memory.scratch.offset);
        out.constant("SCRATCH_BYTES", plan.scratch_bytes());
        out.flag("HAS_MATRICES", plan.stagings().count() > 1);
        out.flag("SPREADS_LOADS", plan.spreads_loads);
        fragment_iterator(out, "Fragments", &plan.fragments);
        parts::staging(out, "Output", "WarpChunks", &plan.output);
    });
}

fn vector(out: &mut Writer, plan: &VectorPlan, at: usize) {
    out.flag("PER_ROW", plan.order.major == Major::Column);
    out.constant("AT", at);
    thread_map(out, "Fill", &plan.fill);
    thread_map(out, "Read", &plan.read);
    shared_tile(out, "Tile", &plan.tile, &["Fill", "Read"]);
    tile_iterator(out, "Load", ("Fill", &plan.fill), plan.element, plan.order);
}
