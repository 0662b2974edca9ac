//! Fills in the parameters of each schedule, and launches it.

use tile_core::__private::WarpSpecialisedParameters;
use tile_core::__private::{
    BoxPlan, BoxShape, EpilogueParameters, GroupParameters, Major, MultistageParameters, Order,
};
use tile_core::__private::{PartialSumParameters, RawMatrix, SegmentedMatrix, TensorMap, TileGrid};

use super::choice::Choice;
use super::problem::{Problem, Weights, bytes_of};
use super::spec::{GemmCandidate, Loads};
use crate::kernels::entry::EntryPoint;
use crate::launch::Operand;
use crate::launch::tensor_map::TensorMapSpec;
use crate::{Device, ElementType, Result, Stream};

/// Queues the product's launches. The partial sums of any slices of K lie at `address`.
///
/// # Safety
///
/// The choice must be one that a selector on the device made for this problem. `memory` must have all that the problem
/// points to, and the slices' scratch memory, which must be aligned.
pub(super) unsafe fn launch(
    (device, stream): (&Device, &Stream),
    (Choice { configuration, width, slices }, address): (Choice<'_>, u64),
    problem: &Problem,
    memory: &[Operand<'_>],
) -> Result<()> {
    let whole = configuration.grid(problem, width).expect("a configuration that suits a problem has a grid");
    let (candidate, sums) =
        (&configuration.candidate, slices.map(|it| it.parameters(problem, address)).unwrap_or_default());
    let (tiles, grid) = slices.map_or(whole, |slices| slices.cut(whole, candidate.is_persistent));
    let own = &if candidate.is_transposed { problem.transposed() } else { *problem };
    // SAFETY: the parameters are those of each kernel's schedule, and the problem meets its demands of size and
    // alignment. The kernel's predicates then keep it within the matrices and the partial sums, whatever offsets and
    // indices hold, and the caller vouches for those.
    let launch =
        |entry: &EntryPoint, grid, parameters: &[u8]| unsafe { entry.launch(stream, grid, parameters, memory) };
    if let Loads::Boxes(boxes) = candidate.loads {
        let parameters = warp_specialised(device, own, (candidate, boxes), tiles, sums)?;
        // Only the tiles for packed weights are planned to fit a multiprocessor several times.
        let spreads_blocks = problem.weights.is_some();
        launch(&EntryPoint { spreads_blocks, ..configuration.entry.clone() }, grid, parameters.encode().as_bytes())?;
    } else {
        launch(&configuration.entry, grid, multistage(own, tiles, sums).encode().as_bytes())?;
    }
    let Some(slices) = slices else { return Ok(()) };
    let (tiles, grid) = slices.join_grid(problem);
    launch(&slices.join.entry, grid, multistage(problem, tiles, sums).encode().as_bytes())
}

fn epilogue(problem: &Problem) -> EpilogueParameters {
    EpilogueParameters { d: problem.d, inputs: problem.inputs.slots }
}

fn groups(problem: &Problem) -> GroupParameters {
    let (matrix, order) = problem.operands[problem.rows_side()];
    let gathering = |parameters| GroupParameters { source: matrix.as_row_major(order), ..parameters };
    problem.groups.map(|groups| gathering(groups.parameters)).unwrap_or_default()
}

fn multistage(problem: &Problem, grid: TileGrid, partial_sums: PartialSumParameters) -> MultistageParameters {
    let [a, b] = problem.operands.map(|(matrix, order)| SegmentedMatrix::new(matrix, order.interleave));
    let Weights { scales, group_shift, .. } = problem.weights.unwrap_or_default();
    MultistageParameters {
        a: problem.weights.map_or(a, |weights| SegmentedMatrix::new(weights.words, 1)),
        b,
        scales,
        group_shift,
        epilogue: epilogue(problem),
        grid,
        groups: groups(problem),
        a_scales: problem.block_scales[0],
        b_scales: problem.block_scales[1],
        partial_sums,
        up: SegmentedMatrix::new(problem.up.unwrap_or_default(), 1),
    }
}

/// Of a group's weights, only the device can tell.
fn reads_weights_once(problem: &Problem, grid: TileGrid) -> bool {
    let side = problem.rows_side();
    let is_shared = problem.sizes()[3] > 1 && problem.operands[1 - side].0.batch_stride == 0;
    problem.groups.is_none() && [grid.rows, grid.columns][side] == 1 && !is_shared
}

/// `boxes` are those of A, B and any scales of packed weights.
fn warp_specialised(
    device: &Device,
    problem: &Problem,
    (candidate, boxes): (&GemmCandidate, &[BoxShape]),
    grid: TileGrid,
    partial_sums: PartialSumParameters,
) -> Result<WarpSpecialisedParameters> {
    let ([(a, _), (b, _)], rows_side, depth) = (problem.operands, problem.rows_side(), candidate.tile[2]);
    let (a, element_of_a) = problem.unpacked.map_or((a, problem.element), |(b, element)| (b.transposed(), element));
    let sides = [a.rows, b.columns].map(|side| side as usize);
    // The map of whole boxes, and any other for the box at the matrix's edge, and for that at a narrowed tile's.
    let of_matrix = |which: usize, matrix: RawMatrix| -> Result<_> {
        let groups = problem.groups.filter(|_| which == rows_side);
        if groups.is_some_and(|groups| groups.is_gathered) {
            return Ok(Default::default());
        }
        let (order, rounds_to_tf32) = (problem.operands[which].1, problem.rounds[which]);
        let encode = |shape| {
            device.encode_tensor_map(&TensorMapSpec {
                rounds_to_tf32,
                ..tensor([element_of_a, problem.element][which], matrix, order, shape)
            })
        };
        let (shape, is_k_major) = (boxes[which], order.major == [Major::Row, Major::Column][which]);
        let rows = if is_k_major && groups.is_none() { sides[which] } else { 0 };
        let tile = [candidate.tile[0], grid.width as usize][which];
        let whole = shape.trimmed(rows.min(tile));
        let ending = |rows: usize| {
            let edge = shape.trimmed(rows % shape.extent[1]);
            (!rows.is_multiple_of(shape.extent[1]) && edge != whole).then(|| encode(edge)).transpose()
        };
        Ok((encode(whole)?, [ending(rows % tile)?, ending(if rows < tile { 0 } else { tile })?]))
    };
    let of_words = |matrix, shape| device.encode_tensor_map(&tensor(ElementType::U32, matrix, Order::ROW_MAJOR, shape));
    let ((a, [a_edge, _]), scales, group_shift, weights_bytes) = match problem.weights {
        Some(Weights { words, scales, group_shift }) => {
            let groups = boxes[2].trimmed((depth >> group_shift).max(1));
            let bytes = (boxes[0].bytes() + groups.bytes()) as u32;
            ((of_words(words, boxes[0])?, [None; 2]), of_words(scales, groups)?, group_shift, bytes)
        }
        None => (of_matrix(0, a)?, TensorMap::default(), 0, 0),
    };
    let [a_batched, b_batched] = problem.operands.map(|(matrix, _)| u32::from(matrix.batch_stride != 0));
    let (b, [b_edge, narrowed_edge]) = of_matrix(1, b)?;
    let (up, [up_edge, _]) = problem.up.map(|up| of_matrix(1 - rows_side, up)).transpose()?.unwrap_or_default();
    Ok(WarpSpecialisedParameters {
        a,
        b,
        a_edge: a_edge.unwrap_or_default(),
        b_edge: b_edge.unwrap_or_default(),
        narrowed_edge: narrowed_edge.unwrap_or_default(),
        scales,
        has_edges: u32::from(a_edge.is_some())
            | u32::from(b_edge.is_some()) << 1
            | u32::from(narrowed_edge.is_some()) << 2,
        rows: sides[0] as u32,
        columns: sides[1] as u32,
        group_shift,
        a_batched,
        b_batched,
        weights_bytes,
        reads_weights_once: u32::from(reads_weights_once(problem, grid)),
        epilogue: epilogue(problem),
        grid,
        groups: groups(problem),
        a_scales: problem.block_scales[0],
        b_scales: problem.block_scales[1],
        partial_sums,
        up,
        up_edge: up_edge.unwrap_or_default(),
    })
}

fn tensor(element: ElementType, matrix: RawMatrix, order: Order, shape: BoxShape) -> TensorMapSpec {
    let (unit_bits, stride) = (BoxPlan::unit_bits(element), bytes_of(element, matrix.stride));
    let ([contiguous, strided], [width, height]) = (order.lines(matrix.extent()), shape.extent);
    let [contiguous, width] = [contiguous, width].map(|elements| elements * element.bits() / unit_bits);
    let (batches, batch_stride) = match matrix.batch_stride {
        0 => (1, stride),
        elements => (matrix.batches as u64, bytes_of(element, elements)),
    };
    let (extent, box_extent) = ([contiguous as u64, strided as u64, batches], [width as u32, height as u32, 1]);
    TensorMapSpec {
        swizzle_bytes: if shape.swizzle_bytes > 16 { shape.swizzle_bytes as u32 } else { 0 },
        ..TensorMapSpec::new(matrix.data, unit_bits, &extent, &[stride, batch_stride], &box_extent)
    }
}
