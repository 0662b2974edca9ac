//! How long a product takes: a formula, and a learned correction. `examples/fit` finds a GPU's constants.

mod correction;
mod h100;
mod workload;

use bytemuck::{Pod, Zeroable};

pub use self::correction::Correction;
pub use self::h100::H100;
use self::workload::{FAMILIES, LINE_BYTES, Traffic, Waves, real};
pub use self::workload::{Family, Workload};

/// The bytes of K in one of the TMA's boxes.
const BOX_BYTES: f64 = 128.0;

/// All the constants of a GPU.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Model {
    pub formula: Formula,
    /// The first is for all families but those of f64, which meet other limits.
    pub corrections: [Correction; 2],
}

/// Times are in nanoseconds. Every constant is above 0.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Formula {
    /// What each further block of a multicast group adds to a launch.
    multicast: f64,
    /// A byte of the GPU's memory, and how much longer it takes if few multiprocessors ask.
    memory: f64,
    few: f64,
    /// The share that it grows by if a load takes only one cache line of each row.
    short_rows: f64,
    /// The share that main loops grow by if groups end within their tiles' rows, which they load whole.
    ragged: f64,
    /// What narrowing adds to a launch, and to each byte that a tile stores if that makes it straddle cache lines.
    narrowing: f64,
    straddling_store: f64,
    /// What a stored byte costs more if the rows of D straddle cache lines.
    straddling_output: f64,
    /// The same if D has bytes and the tile is transposed, so that a warp stores half a sector of each row.
    half_sector: f64,
    /// At the power limit: a byte from memory, one from L2, and one of the larger operand that is read again.
    memory_power: f64,
    l2_power: f64,
    rereading: f64,
    /// The shares that a multiprocessor's loads, and L2's, grow by if they straddle cache lines.
    straddling: f64,
    straddling_l2: f64,
    /// A byte of the epilogue that no main loop hides, and the share that a transposed tile adds to the epilogue.
    exposed: f64,
    transposed: f64,
    /// A split of K, what a busy GPU adds to that, and each partial sum.
    split: f64,
    busy_split: f64,
    split_sum: f64,
    /// The launch that joins slices, each of them, and each byte of D in each.
    join: f64,
    slice: f64,
    slice_byte: f64,
    /// A launch that copies an operand, and each byte that it writes.
    copy: f64,
    copy_byte: f64,
    /// The fields of [`Kernels`] for each family.
    families: [[f64; size_of::<Kernels>() / 8]; FAMILIES],
}

/// What a multiprocessor takes for the kernels of one [`Family`].
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
struct Kernels {
    launch: f64,
    /// Each tile, each of its elements, and each byte that it stores. The last adds to those for each accumulator.
    tile: f64,
    element: f64,
    store: f64,
    last_store: f64,
    /// A byte of K for one element of the tile, for one of its rows, and for one of its columns.
    multiply: f64,
    row: f64,
    column: f64,
    /// At the power limit, the share of those times that each multiprocessor costs all.
    power: f64,
    /// A byte loaded, and a row of a box that lies wholly past K.
    load: f64,
    empty_row: f64,
    /// The least for a k-block, and for a load, during which the other stages are used.
    k_block: f64,
    latency: f64,
    /// How long a block waits for each moment that it works. Other resident blocks can use that time.
    idle: f64,
}

impl Model {
    /// The launches of one product in a chain, with its operands in memory and not in L2.
    pub fn nanoseconds(&self, work: &Workload) -> f64 {
        self.formula.product(work) * self.correction(work) + self.formula.copying(work.copies)
    }

    /// Which of the corrections serves a family.
    pub fn correction_of(family: usize) -> usize {
        usize::from(family == Family::TmaF64 as usize || family == Family::MultistageF64 as usize)
    }

    /// The factor by which the formula's time for the product is corrected.
    pub fn correction(&self, work: &Workload) -> f64 {
        self.corrections[Self::correction_of(work.family)].logarithm(work).exp()
    }
}

impl Formula {
    /// How many of its constants, from the first on, all families share.
    pub const SHARED: usize = std::mem::offset_of!(Self, families) / size_of::<f64>();

    fn kernels(&self, family: usize) -> &Kernels {
        bytemuck::cast_ref(&self.families[family])
    }

    /// No product in slices of K takes less.
    pub(super) fn least_with_slices(&self) -> f64 {
        self.join + self.kernels(0).launch
    }

    /// Without any copies of its operands.
    pub fn product(&self, work: &Workload) -> f64 {
        let (own, [rows, columns, depth, batches]) = (self.kernels(work.family), real(work.sizes));
        let ([m, n, k], [down, across]) = (real(work.tile), real(work.cluster));
        let [splits, slices] = real([work.splits, work.slices]);
        let bytes = |bits: usize| bits as f64 / 8.0;
        let ([a_bytes, b_bytes], output_bytes) =
            (work.operand_bits.map(bytes), bytes(work.output_bits + work.input_bits));
        let more_if = |flag: usize, share: f64| 1.0 + flag as f64 * share;

        let Waves { tile_rows, tile_columns, waves, rounds, busy, k_blocks, own_k_blocks } = work.waves();
        let turns = (waves + rounds * own.idle) / (1.0 + own.idle);
        let n_inside = if work.is_ragged[1] == 1 { columns / tile_columns } else { n.min(columns) };
        let (m_inside, n) = (m.min(rows), n_inside.max(work.min_width as f64));

        let multiplying = work.multiplied_bytes as f64 * (m * n * own.multiply + m * own.row + n * own.column);
        let loading = (m_inside * a_bytes + n_inside * b_bytes) * k * more_if(work.straddles_lines, self.straddling);
        let waiting = own.k_block + own.latency / work.stages as f64;
        let Traffic { from_memory, from_l2, reread } = work.traffic([tile_rows, tile_columns]);
        // At its power limit, the GPU's time goes by the work of all its parts.
        let throttled = busy * waves * own_k_blocks * multiplying * own.power
            + from_l2 * more_if(work.straddles_lines, self.straddling_l2) * self.l2_power
            + from_memory * self.memory_power
            + reread * self.rereading;
        let short_rows = BOX_BYTES / (k * b_bytes).max(BOX_BYTES);
        let mainloops = more_if(work.is_ragged[0], self.ragged)
            * slowest([
                turns * own_k_blocks * slowest([multiplying, loading * own.load, waiting]),
                throttled,
                from_memory * self.memory * (1.0 + self.few * (1.0 - busy).max(0.0) + self.short_rows * short_rows),
            ]);

        let empty_boxes = (k_blocks * k * b_bytes / BOX_BYTES - (depth * b_bytes / BOX_BYTES).ceil()).max(0.0);
        let emptiness = empty_boxes * (m_inside + n_inside) * busy * own.empty_row / (splits * slices);
        let accumulators = m * work.max_width as f64;
        let splitting =
            if work.splits > 1 { self.split + self.busy_split * busy + m * n * self.split_sum } else { 0.0 };
        let store = own.store + if work.has_straddling_stores() { self.straddling_store } else { 0.0 };
        let per_element = output_bytes * store + bytes(work.exposed_bits) * self.exposed;
        let scattering = match work.is_transposed {
            1 if work.output_bits < 16 => self.half_sector,
            0 if !work.has_straddling_stores() && !work.output_rows_fill(LINE_BYTES) => {
                output_bytes * self.straddling_output
            }
            _ => 0.0,
        };
        let per_element = per_element * more_if(work.is_transposed, self.transposed) + scattering + own.element;
        let storing = m_inside * n_inside * per_element;
        let of_tiles = turns * (own.tile + storing + emptiness + splitting) + accumulators * own.last_store;
        let sums = slices * (self.slice + batches * rows * columns * output_bytes.max(4.0) * self.slice_byte);
        let joining = if work.slices > 1 { self.join + sums } else { 0.0 };
        let multicast = (down * across - 1.0) * self.multicast;
        let narrowing = if work.is_narrowed() { self.narrowing } else { 0.0 };
        own.launch + multicast + narrowing + mainloops + of_tiles + joining
    }

    /// So many launches, which write so many bytes.
    pub fn copying(&self, [launches, bytes]: [usize; 2]) -> f64 {
        launches as f64 * self.copy + bytes as f64 * self.copy_byte
    }
}

/// Of things that overlap, but not perfectly: a little more than the longest.
fn slowest(times: [f64; 3]) -> f64 {
    times.iter().map(|time| (time * time) * (time * time)).sum::<f64>().sqrt().sqrt()
}
