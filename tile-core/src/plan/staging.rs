//! Epilogue staging: a register tile to or from global memory, in coalesced accesses, through a warp's own shared tile.

use super::map::WARP;
use super::{Coordinates, MapPlan, MatrixLoadPlan, RegisterLayout, SharedTilePlan, ThreadMapPlan, TileIteratorPlan};
use crate::order::{Major, Order};
use crate::violation::require;
use crate::{ElementType, Layout, Violation};

/// A register tile, cut into rectangles that each lie in one warp and in consecutive values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WarpChunks {
    /// The first chunk of the first warp.
    pub chunk: RegisterLayout,
    /// What each chunk of a warp adds to that, as `[row, column]`.
    pub chunks: Coordinates,
    /// What each warp adds.
    pub warps: Coordinates,
}

impl WarpChunks {
    /// The most columns of a chunk through which matrices of any element are staged.
    pub const WIDEST: usize = 64;

    /// The proven chunks of 16 rows, or else 8, which is how accumulators come.
    pub fn new(layout: &RegisterLayout, element: ElementType) -> Result<Self, Violation> {
        let of_rows = |rows| Self::within(layout, element, [rows, Self::WIDEST]);
        of_rows(16).or_else(|_| of_rows(8))
    }

    /// The proven chunks of that many rows. A row is a cache line of `element`s, if the warp and `widest` allow it.
    pub fn within(
        layout: &RegisterLayout,
        element: ElementType,
        [rows, widest]: [usize; 2],
    ) -> Result<Self, Violation> {
        let [lanes, warps] = layout.threads.split(WARP)?;
        let width = Layout::nest(&[lanes.axes[1], layout.values.axes[1]])?.right_inverse().size();
        let shape = [rows, SharedTilePlan::panel_dividing(width, element).min(widest)];
        let [values, chunks] = layout.values.split(shape[0] * shape[1] / WARP)?;
        let chunks = Self { chunk: RegisterLayout { shape, threads: lanes, values }, chunks, warps };
        chunks.check(layout.shape).map(|()| chunks)
    }

    /// The rows and columns from the start of a warp's first chunk to the end of its last.
    pub fn span(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.chunks.axes[axis].cosize() - 1 + self.chunk.shape[axis])
    }

    /// Proves that the lanes hold each element of a chunk once, and that the chunks cover a tile of `shape` once.
    pub fn check(&self, shape: [usize; 2]) -> Result<(), Violation> {
        let RegisterLayout { shape: chunk, threads, values } = self.chunk;
        threads.then(&values)?.check_covers([1, 1], chunk, "warp_shape")?;
        self.chunks.then(&self.warps)?.check_covers(chunk, shape, "warp_shape")
    }
}

/// One chunk's way through the staging tile, for one element type and one order of the matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StagingPlan {
    /// The plain order whose neighbouring elements are neighbours in the matrix too. The maps are in its coordinates.
    pub order: Order,
    /// The staging tile. It gives a whole byte to an element that is smaller, whose neighbour may be another lane's.
    pub tile: SharedTilePlan,
    /// The chunk as the registers hold it.
    pub registers: ThreadMapPlan,
    /// The same by `ldmatrix` and `stmatrix`, where they serve. Bytes only take `stmatrix`, which leaves each vector
    /// with the pairs of its two halves in turns.
    pub matrices: Option<MatrixLoadPlan>,
    /// The chunk as coalesced vectors.
    pub vectors: ThreadMapPlan,
    /// The chunk an element at a time, for a matrix that is not aligned.
    pub elements: ThreadMapPlan,
    /// Where the accesses of `vectors` and of `elements` lie in the matrix.
    pub iterators: [TileIteratorPlan; 2],
}

impl StagingPlan {
    /// The least and the greatest interleave. With 2, no swizzle frees every element's tile from bank conflicts.
    pub const INTERLEAVES: [usize; 2] = [4, 256];

    /// Whether a matrix in this order can be staged. A chunk's sides are powers of two, and it must hold whole groups
    /// or lie within one.
    pub fn takes(Order { interleave, .. }: Order) -> bool {
        let [least, most] = Self::INTERLEAVES;
        interleave == 1 || (least..=most).contains(&interleave) && interleave.is_power_of_two()
    }

    /// For a matrix of `element`s in the order `stored`. The tile is not yet [swizzled](Self::swizzled).
    pub fn new(chunks: &WarpChunks, element: ElementType, stored: Order) -> Result<Self, Violation> {
        require!(Self::takes(stored), "layout", "no tile is staged for an interleave of {}", stored.interleave);
        let (chunk, is_plain) = (&chunks.chunk, stored.interleave == 1);
        let order = if (stored.major == Major::Row) == is_plain { Order::ROW_MAJOR } else { Order::COLUMN_MAJOR };
        let (shape @ [length, lines], count) = (order.orient(chunk.shape), chunk.values.count());
        // In the order of memory the chunk is panels, each of the part that every line has in one group.
        let panel = if is_plain { length } else { length.min(stored.interleave) };
        let in_order =
            |to_line, to_panel| Coordinates::new(&[(panel, [1, 0]), (lines, to_line), (length / panel, to_panel)]);
        let in_tile = in_order([0, 1], [panel, 0])?;
        let in_matrix = if is_plain { in_tile } else { in_order([stored.interleave, 0], [0, 1])? };
        let maps = |run: usize| -> Result<_, Violation> {
            let firsts = Layout::new(&[(WARP, run), (count / run, WARP * run)])?;
            let map = MapPlan::of(ThreadMapPlan::picked(stored.lines(chunk.shape), &in_matrix, &firsts, run)?);
            Ok((ThreadMapPlan::picked(shape, &in_tile, &firsts, run)?, TileIteratorPlan::new(map, element, stored)))
        };
        let (vectors, of_vectors) = maps((ThreadMapPlan::MAX_ACCESS_BITS / element.bits()).min(count).min(panel))?;
        let (elements, of_elements) = maps(1)?;
        let staged = if element.bits() < 8 { ElementType::I8 } else { element };
        let (tile, registers) =
            (SharedTilePlan::in_panels(staged, shape, panel)?, chunk.thread_map(staged, order.major)?);
        let is_transposed = order.major == Major::Column;
        let matrices = match element.bits() {
            _ if !is_plain || !is_made_of_matrices(chunk) => None,
            16 => MatrixLoadPlan::of_pairs(&chunk.values, chunk.shape, &Coordinates::ORIGIN, is_transposed).ok(),
            8 if !is_transposed && has_matrices_side_by_side(chunk) => {
                MatrixLoadPlan::of_byte_pairs(&chunk.values, chunk.shape).ok()
            }
            _ => None,
        };
        Ok(Self { order, tile, registers, matrices, vectors, elements, iterators: [of_vectors, of_elements] })
    }

    /// With a swizzle that frees the tile from bank conflicts, if one does. The search is slow, and changes no size.
    pub fn swizzled(&self) -> Self {
        let [registers, vectors, elements] = self.maps();
        let with_lines = |load: MatrixLoadPlan| self.tile.swizzled_for(&[load.lines, registers, vectors, elements]);
        match self.matrices.and_then(with_lines) {
            Some(tile) => Self { tile, ..*self },
            None => Self { tile: self.tile.swizzled_for(&self.maps()).unwrap_or(self.tile), matrices: None, ..*self },
        }
    }

    /// What the matrix holds.
    pub fn element(&self) -> ElementType {
        self.iterators[0].element
    }

    /// The three accesses to the tile.
    pub fn maps(&self) -> [ThreadMapPlan; 3] {
        [self.registers, self.vectors, self.elements]
    }

    /// Proves that each of them touches each element once, without bank conflicts.
    pub fn check(&self) -> Result<(), Violation> {
        self.maps().iter().try_for_each(|map| self.tile.check_whole_access(map))?;
        self.matrices.map_or(Ok(()), |load| self.tile.check_whole_access(&load.lines))
    }
}

/// Whether each pair of a lane's values is its part of an 8x8 matrix, and those come in fours.
fn is_made_of_matrices(chunk: &RegisterLayout) -> bool {
    let is_pair = |value: usize| {
        let [row, column] = chunk.values.at(value);
        (row | column).is_multiple_of(8) && chunk.values.at(value + 1) == [row, column + 1]
    };
    (0..WARP).all(|lane| chunk.threads.at(lane) == [lane / 4, lane % 4 * 2])
        && chunk.values.count().is_multiple_of(8)
        && (0..chunk.values.count()).step_by(2).all(is_pair)
}

/// Whether those matrices come in twos that span 16 columns, and the twos in fours.
fn has_matrices_side_by_side(chunk: &RegisterLayout) -> bool {
    let spans_16 = |value: usize| {
        let [row, column] = chunk.values.at(value);
        column.is_multiple_of(16) && chunk.values.at(value + 2) == [row, column + 8]
    };
    chunk.values.count().is_multiple_of(16) && (0..chunk.values.count()).step_by(4).all(spans_16)
}
