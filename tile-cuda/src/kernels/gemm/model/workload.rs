//! What the model sees of a problem and a kernel.

use bytemuck::{Pod, Zeroable};

/// Kernels whose main loops cost alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Family {
    Wgmma,
    PromotingWgmma,
    WeightsWgmma,
    SplittingWgmma,
    TmaF64,
    Multistage,
    MultistageF64,
    MultistageSplitting,
    Unaligned,
    Gemv,
}

pub(super) const FAMILIES: usize = Family::Gemv as usize + 1;
/// A cache line, and the least part of one that L2 reads or writes.
pub(super) const LINE_BYTES: usize = 128;
pub(super) const SECTOR_BYTES: usize = 32;

/// A problem as one kernel sees it. A flag is 0 or 1.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Workload {
    pub family: usize,
    /// M, N, K and the batches.
    pub sizes: [usize; 4],
    /// Whether M, and N, is only the mean of groups.
    pub is_ragged: [usize; 2],
    pub operand_bits: [usize; 2],
    pub output_bits: usize,
    pub tile: [usize; 3],
    pub min_width: usize,
    pub multiplied_bytes: usize,
    pub cluster: [usize; 2],
    pub splits: usize,
    pub slices: usize,
    /// The clusters that run at once, and how many of those have multiprocessors of their own.
    pub resident: usize,
    pub side_by_side: usize,
    pub multiprocessors: usize,
    /// Whether an operand's rows or columns start within cache lines.
    pub straddles_lines: usize,
    pub is_transposed: usize,
    /// The launches that first copy operands, and the bytes that they write.
    pub copies: [usize; 2],
    pub input_bits: usize,
    pub exposed_bits: usize,
    pub max_width: usize,
    pub stages: usize,
}

/// How a workload's tiles fall on the GPU.
pub(super) struct Waves {
    /// Of a multicast group's tiles, in a batch.
    pub(super) tile_rows: f64,
    pub(super) tile_columns: f64,
    /// How many times the tiles fill the multiprocessors, and how many times all their room for resident blocks.
    pub(super) waves: f64,
    pub(super) rounds: f64,
    /// The share of the multiprocessors that have a tile, over all waves.
    pub(super) busy: f64,
    /// Of all of K, and of one block's part.
    pub(super) k_blocks: f64,
    pub(super) own_k_blocks: f64,
}

/// The bytes that a workload moves.
pub(super) struct Traffic {
    /// With each operand read once, and the epilogue's matrices.
    pub(super) from_memory: f64,
    /// What all multicast groups load.
    pub(super) from_l2: f64,
    /// The part of that in which the larger operand is read again.
    pub(super) reread: f64,
}

impl Workload {
    /// Whether its `family` is one.
    pub fn has_family(&self) -> bool {
        self.family < FAMILIES
    }

    pub(super) fn waves(&self) -> Waves {
        let ([rows, columns, depth, batches], [m, n, k]) = (real(self.sizes), real(self.tile));
        let ([down, across], [splits, slices]) = (real(self.cluster), real([self.splits, self.slices]));
        // A group's last tile is half full.
        let count = |exact: f64, is_ragged: usize| if is_ragged == 1 { (exact + 0.5).max(1.0) } else { exact.ceil() };
        let tile_rows = count(rows / (m * down), self.is_ragged[0]);
        let tile_columns = count(columns / (n * across), self.is_ragged[1]);
        let (tiles, k_blocks) = (batches * tile_rows * tile_columns * slices, (depth / k).ceil());
        let [waves, rounds] = real([self.side_by_side, self.resident]).map(|room| (tiles / room).ceil().max(1.0));
        let busy = tiles * down * across * splits / (waves * self.multiprocessors as f64);
        let own_k_blocks = (k_blocks / (splits * slices)).ceil();
        Waves { tile_rows, tile_columns, waves, rounds, busy, k_blocks, own_k_blocks }
    }

    /// For the rows and columns of tiles in its [`Waves`].
    pub(super) fn traffic(&self, [tile_rows, tile_columns]: [f64; 2]) -> Traffic {
        let ([rows, columns, depth, batches], [a_bits, b_bits]) = (real(self.sizes), real(self.operand_bits));
        let [a, b] = [rows * a_bits, columns * b_bits].map(|bits| batches * depth * bits / 8.0);
        Traffic {
            from_memory: a + b + batches * rows * columns * (self.output_bits + self.input_bits) as f64 / 8.0,
            from_l2: a * tile_columns + b * tile_rows,
            reread: if a > b { a * (tile_columns - 1.0) } else { b * (tile_rows - 1.0) },
        }
    }

    /// The bytes in a row of K.
    pub(super) fn depth_bytes(&self) -> usize {
        self.sizes[2].wrapping_mul(self.operand_bits[1]) / 8
    }

    /// Whether the rows of the caller's D, if it is dense and row-major, are whole multiples of so many bytes.
    pub(super) fn output_rows_fill(&self, bytes: usize) -> bool {
        let columns = if self.is_transposed == 1 { self.sizes[0] } else { self.sizes[1] };
        columns.wrapping_mul(self.output_bits).is_multiple_of(8 * bytes)
    }

    pub(super) fn is_narrowed(&self) -> bool {
        self.tile[1] < self.max_width
    }

    /// Whether narrowing makes its tiles start within cache lines of D.
    pub(super) fn has_straddling_stores(&self) -> bool {
        self.is_narrowed()
            && self.is_transposed == 0
            && !(self.tile[1] * self.output_bits).is_multiple_of(8 * LINE_BYTES)
    }
}

pub(super) fn real<const N: usize>(counts: [usize; N]) -> [f64; N] {
    counts.map(|count| count as f64)
}
