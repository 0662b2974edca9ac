//! What each schedule is launched with.

use bytemuck::{Pod, Zeroable};

use super::inputs::Inputs;
use super::problem::Problem;
use super::{Loads, Route};
use crate::function::Launch;
use crate::memory::{Operand, RawMatrix};
use crate::tensor_map::{TensorMap, TensorMapSpec};
use crate::{Device, Result};

/// The twin of `tile::detail::TileGrid`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct TileGrid {
    count: u32,
    rows: u32,
    columns: u32,
    band: u32,
    depth: u32,
    block_depth: u32,
}

/// The twin of `tile::detail::Outcome`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Outcome {
    d: RawMatrix,
    inputs: Inputs,
    grid: TileGrid,
}

/// The twin of `tile::detail::MultistageParameters`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Multistage {
    factors: [RawMatrix; 2],
    outcome: Outcome,
}

/// The twin of `tile::detail::WarpSpecialisedParameters`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct WarpSpecialised {
    factors: [TensorMap; 2],
    batched: [u32; 2],
    outcome: Outcome,
    padding: [u64; 10],
}

/// Calls `enqueue` with the launch of a route that suits the problem.
pub(super) fn with_launch(
    device: &Device,
    route: &Route,
    problem: &Problem,
    operands: &[Operand<'_>],
    enqueue: impl FnOnce(&Launch<'_>) -> Result<()>,
) -> Result<()> {
    let (grid, factors) = (tile_grid(route, problem), problem.factors.map(|(matrix, _)| matrix));
    let outcome = Outcome { d: problem.d, inputs: problem.inputs, grid };
    let (threads, cluster) = (route.candidate.threads as u32, route.cluster_blocks() as u32);
    let launch = |blocks, parameters: &[u8]| {
        enqueue(&Launch { blocks, threads, cluster, overlap_previous: true, parameters, operands })
    };
    let Loads::Boxes(boxes) = route.candidate.loads else {
        return launch([grid.count, 1, 1], bytemuck::bytes_of(&Multistage { factors, outcome }));
    };
    let map = |factor: usize| device.encode_tensor_map(&tensor(problem, factor, boxes[factor]));
    let batched = factors.map(|matrix| u32::from(matrix.batch_stride != 0));
    let parameters = WarpSpecialised { factors: [map(0)?, map(1)?], batched, outcome, padding: [0; 10] };
    // A cluster that splits K takes one tile; any other stays for more.
    let clusters = if route.splits > 1 { grid.count } else { grid.count.min(route.resident as u32) };
    launch([cluster, clusters, 1], bytemuck::bytes_of(&parameters))
}

fn tile_grid(route: &Route, problem: &Problem) -> TileGrid {
    let (candidate, [rows, columns, depth]) = (&route.candidate, problem.tiles(&route.candidate));
    // The tiles in flight read the least when together they make a square.
    let [height, width] = [0, 1].map(|axis| candidate.tile[axis] * candidate.cluster[axis]);
    let band = (route.resident * width / height).isqrt().clamp(1, rows.max(1));
    let [count, rows, columns, band, depth, block_depth] =
        [problem.tile_count(candidate), rows, columns, band, depth, depth.div_ceil(route.splits)]
            .map(|count| count as u32);
    TileGrid { count, rows, columns, band, depth, block_depth }
}

fn tensor(problem: &Problem, factor: usize, [width, height]: [usize; 2]) -> TensorMapSpec {
    let (matrix, order) = problem.factors[factor];
    let (element_bits, stride) = (problem.input.bits().max(8), problem.bytes(matrix.stride));
    let [length, lines] = order.lines([matrix.rows as usize, matrix.columns as usize]);
    // To the TMA, elements smaller than a byte are bytes.
    let [length, width] = [length, width].map(|elements| elements * problem.input.bits() / element_bits);
    let line_bytes = (width * element_bits / 8) as u32;
    let (batches, batch_stride) = match matrix.batch_stride {
        0 => (1, stride),
        elements => (matrix.batches as u64, problem.bytes(elements)),
    };
    TensorMapSpec {
        address: matrix.data,
        element_bits,
        rounds_to_tf32: problem.rounds[factor],
        extent: [length as u64, lines as u64, batches],
        stride_bytes: [stride, batch_stride],
        box_extent: [width as u32, height as u32, 1],
        swizzle_bytes: if line_bytes > 16 { line_bytes } else { 0 },
    }
}
