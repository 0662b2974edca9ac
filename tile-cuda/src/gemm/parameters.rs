//! What each schedule is launched with.

use bytemuck::{Pod, Zeroable};
use tile_core::__private::Order;

use super::choice::Problem;
use super::{Loaded, Loads};
use crate::function::Launch;
use crate::memory::{Operand, RawMatrix};
use crate::tensor_map::{TensorMap, TensorMapSpec};
use crate::{Device, Result};

/// The twin of `tile::detail::TileGrid`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct TileGrid {
    rows: u32,
    columns: u32,
    band: u32,
    depth: u32,
}

/// The twin of `tile::detail::MultistageParameters`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Multistage {
    factors: [RawMatrix; 2],
    d: RawMatrix,
    grid: TileGrid,
}

/// The twin of `tile::detail::WarpSpecialisedParameters`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct WarpSpecialised {
    factors: [TensorMap; 2],
    d: RawMatrix,
    grid: TileGrid,
    padding: [u64; 8],
}

/// Calls `enqueue` with the launch of a candidate that suits the problem.
pub(super) fn with_launch(
    device: &Device,
    loaded: &Loaded,
    problem: &Problem,
    operands: &[Operand<'_>],
    enqueue: impl FnOnce(&Launch<'_>) -> Result<()>,
) -> Result<()> {
    let (candidate, grid) = (&loaded.candidate, tile_grid(loaded, problem));
    let (tiles, cluster) = (grid.rows * grid.columns, (candidate.cluster[0] * candidate.cluster[1]) as u32);
    let launch = |blocks, overlap_previous, parameters: &[u8]| {
        let threads = candidate.threads as u32;
        enqueue(&Launch { blocks: [blocks, 1, 1], threads, cluster, overlap_previous, parameters, operands })
    };
    let Loads::Boxes(boxes) = candidate.loads else {
        let parameters = Multistage { factors: problem.factors.map(|(matrix, _)| matrix), d: problem.d, grid };
        return launch(tiles, false, bytemuck::bytes_of(&parameters));
    };
    let map = |factor: usize| device.encode_tensor_map(&tensor(problem, problem.factors[factor], boxes[factor]));
    let parameters = WarpSpecialised { factors: [map(0)?, map(1)?], d: problem.d, grid, padding: [0; 8] };
    launch(tiles.min(loaded.resident as u32) * cluster, true, bytemuck::bytes_of(&parameters))
}

fn tile_grid(loaded: &Loaded, problem: &Problem) -> TileGrid {
    let (candidate, [rows, columns, depth]) = (&loaded.candidate, problem.tiles(&loaded.candidate));
    // The tiles in flight read the least when together they make a square.
    let [height, width] = [0, 1].map(|axis| candidate.tile[axis] * candidate.cluster[axis]);
    let band = (loaded.resident * width / height).isqrt().clamp(1, rows.max(1));
    TileGrid { rows: rows as u32, columns: columns as u32, band: band as u32, depth: depth as u32 }
}

fn tensor(problem: &Problem, (matrix, order): (RawMatrix, Order), [width, height]: [usize; 2]) -> TensorMapSpec {
    let (element_bits, stride) = (problem.input.bits(), problem.stride_bytes(&matrix));
    let [length, lines] = order.lines([matrix.rows as usize, matrix.columns as usize]);
    let line_bytes = (width * element_bits / 8) as u32;
    TensorMapSpec {
        address: matrix.data,
        element_bits,
        extent: [length as u64, lines as u64, 1],
        stride_bytes: [stride, stride],
        box_extent: [width as u32, height as u32, 1],
        swizzle_bytes: if line_bytes > 16 { line_bytes } else { 0 },
    }
}
