//! What each schedule is launched with.

use bytemuck::{Pod, Zeroable};
use tile_core::__private::{Major, Order};

use super::inputs::Inputs;
use super::problem::{Problem, Weights, bytes_of};
use super::{BoxShape, Loads, Route};
use crate::function::Launch;
use crate::memory::{Operand, RawMatrix};
use crate::tensor_map::{TensorMap, TensorMapSpec};
use crate::{Device, ElementType, Result};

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

/// The twin of `tile::detail::Factor`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Factor {
    matrix: RawMatrix,
    gap: i64,
}

impl Factor {
    fn new((matrix, order): (RawMatrix, Order)) -> Self {
        match order.interleave as i64 {
            1 => Self { matrix, gap: 0 },
            group => Self { matrix: RawMatrix { stride: group, ..matrix }, gap: matrix.stride - group },
        }
    }
}

/// The twin of `tile::detail::MultistageParameters`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Multistage {
    factors: [Factor; 2],
    outcome: Outcome,
}

/// The twin of `tile::detail::WarpSpecialisedParameters`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct WarpSpecialised {
    factors: [TensorMap; 2],
    batched: [u32; 2],
    outcome: Outcome,
    loaded_bytes: u32,
    padding: [u32; 19],
}

/// The twins of `tile::detail::WithScales`, for the two schedules.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct MultistageWithScales(Multistage, RawMatrix, u32, u32);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct WarpSpecialisedWithScales(WarpSpecialised, TensorMap, u32, [u32; 31]);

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
        let (blocks, factors) = ([grid.count, 1, 1], problem.factors.map(Factor::new));
        let Some(Weights { words, scales, group_shift }) = problem.weights else {
            return launch(blocks, bytemuck::bytes_of(&Multistage { factors, outcome }));
        };
        let parameters = Multistage { factors: [Factor { matrix: words, gap: 0 }, factors[1]], outcome };
        return launch(blocks, bytemuck::bytes_of(&MultistageWithScales(parameters, scales, group_shift, 0)));
    };
    let boxes = trimmed(boxes, problem, route.candidate.tile[2]);
    let of_factor = |factor: usize, shape| {
        let ((matrix, order), rounds_to_tf32) = (problem.factors[factor], problem.rounds[factor]);
        device.encode_tensor_map(&TensorMapSpec { rounds_to_tf32, ..tensor(problem.input, matrix, order, shape) })
    };
    let of_words = |matrix, shape| device.encode_tensor_map(&tensor(ElementType::U32, matrix, Order::ROW_MAJOR, shape));
    let a = problem.weights.map_or_else(|| of_factor(0, boxes[0]), |weights| of_words(weights.words, boxes[0]))?;
    let (b, batched) = (of_factor(1, boxes[1])?, factors.map(|matrix| u32::from(matrix.batch_stride != 0)));
    let loaded_bytes = boxes.iter().map(|shape| shape.bytes_per_line * shape.extent[1]).sum::<usize>() as u32;
    let parameters = WarpSpecialised { factors: [a, b], batched, outcome, loaded_bytes, padding: [0; 19] };
    // A cluster that splits K takes one tile; any other stays for more.
    let blocks = [cluster, if route.splits > 1 { grid.count } else { grid.count.min(route.resident as u32) }, 1];
    let Some(Weights { scales, group_shift, .. }) = problem.weights else {
        return launch(blocks, bytemuck::bytes_of(&parameters));
    };
    let scales = of_words(scales, boxes[2])?;
    launch(blocks, bytemuck::bytes_of(&WarpSpecialisedWithScales(parameters, scales, group_shift, [0; 31])))
}

/// The TMA is slow to fill a line outside a matrix, so a box has no more rows of A, columns of B or groups than exist.
fn trimmed(boxes: &[BoxShape], problem: &Problem, depth: usize) -> [BoxShape; 3] {
    let ([m, n, _], [(_, a), (_, b)]) = (problem.shape(), problem.factors);
    let needed = [
        (a.major == Major::Row && problem.weights.is_none()).then_some(m),
        (b.major == Major::Column).then_some(n),
        problem.weights.map(|weights| (depth >> weights.group_shift).max(1)),
    ];
    std::array::from_fn(|index| {
        let shape @ BoxShape { extent: [width, height], .. } = boxes.get(index).copied().unwrap_or_default();
        BoxShape { extent: [width, needed[index].map_or(height, |lines| lines.min(height))], ..shape }
    })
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

fn tensor(element: ElementType, matrix: RawMatrix, order: Order, shape: BoxShape) -> TensorMapSpec {
    let (element_bits, stride) = (element.bits().clamp(8, 64), bytes_of(element, matrix.stride));
    let ([length, lines], [width, height]) =
        (order.lines([matrix.rows as usize, matrix.columns as usize]), shape.extent);
    // To the TMA, elements smaller than a byte are bytes, and those wider than 64 bits are several.
    let [length, width] = [length, width].map(|elements| elements * element.bits() / element_bits);
    let (batches, batch_stride) = match matrix.batch_stride {
        0 => (1, stride),
        elements => (matrix.batches as u64, bytes_of(element, elements)),
    };
    TensorMapSpec {
        address: matrix.data,
        element_bits,
        rounds_to_tf32: false,
        extent: [length as u64, lines as u64, batches],
        stride_bytes: [stride, batch_stride],
        box_extent: [width as u32, height as u32, 1],
        swizzle_bytes: if shape.swizzle_bytes > 16 { shape.swizzle_bytes as u32 } else { 0 },
    }
}
