//! How long a product takes. `examples/fit` finds a GPU's constants.

use bytemuck::{Pod, Zeroable};

/// The bytes of K in one of the TMA's boxes.
const BOX_BYTES: f64 = 128.0;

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

impl Workload {
    /// Whether its `family` is one.
    pub fn has_family(&self) -> bool {
        self.family < H100.families.len()
    }
}

/// Times are in nanoseconds.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Model {
    /// What a multicast group adds to a launch.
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
    /// At the power limit: a byte from memory, and one from L2.
    memory_power: f64,
    l2_power: f64,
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
    families: [[f64; size_of::<Kernels>() / 8]; 10],
}

/// What a multiprocessor takes for the kernels of one [`Family`].
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
struct Kernels {
    launch: f64,
    /// Each tile, and each byte that it stores. The last adds to those for each of its accumulators.
    tile: f64,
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

/// Fitted to the samples with seeds 1 and 4, among other shapes.
pub const H100: Model = Model {
    multicast: 52.2,
    memory: 0.000255,
    few: 0.53,
    short_rows: 0.194,
    ragged: 0.0917,
    narrowing: 63.0,
    straddling_store: 0.00771,
    memory_power: 1.87e-5,
    l2_power: 7.28e-5,
    straddling: 0.288,
    straddling_l2: 1.06,
    exposed: 0.00166,
    transposed: 7.09,
    split: 385.0,
    busy_split: 440.0,
    split_sum: 0.14,
    join: 1550.0,
    slice: 53.3,
    slice_byte: 0.000937,
    copy: 3230.0,
    copy_byte: 0.000542,
    families: [
        [257.0, 946.0, 0.00229, 0.0302, 0.000128, 0.00293, 4.79e-6, 0.000755, 0.00769, 5.53, 17.0, 926.0, 0.5],
        [83.0, 1310.0, 0.00154, 0.0238, 3.62e-5, 2.5e-5, 0.0148, 0.233, 0.00736, 13.1, 38.2, 781.0, 0.5],
        [40.8, 2100.0, 6.25e-5, 3.9e-5, 0.000104, 0.00614, 1.08e-6, 0.00121, 0.011, 2.0, 44.4, 1880.0, 1.19],
        [1.53, 1240.0, 3.43e-6, 0.0768, 4.72e-5, 0.00574, 8.15e-5, 0.00468, 0.0198, 0.00781, 283.0, 2080.0, 0.5],
        [826.0, 450.0, 2.12e-5, 0.102, 0.000497, 0.00121, 0.00351, 0.333, 0.00934, 0.0681, 115.0, 656.0, 0.5],
        [316.0, 1150.0, 0.0204, 0.0249, 6.27e-5, 0.0436, 0.0049, 0.000586, 0.0154, 2.93, 313.0, 177.0, 2.93],
        [1440.0, 640.0, 6.25e-5, 0.00125, 0.00075, 0.00322, 0.00578, 0.00156, 0.00287, 7.63, 180.0, 534.0, 2.36],
        [440.0, 1110.0, 0.0969, 0.091, 0.000662, 6.24e-5, 6.02e-6, 0.00313, 0.0369, 4.61, 232.0, 1140.0, 1.27],
        [1500.0, 1010.0, 0.01, 0.16, 0.0002, 0.004, 0.004, 0.25, 0.0338, 0.1, 1600.0, 70.7, 333.0],
        [551.0, 958.0, 0.005, 0.01, 1e-5, 0.0001, 0.0001, 0.01, 0.005, 0.05, 87.8, 200.0, 20.8],
    ],
};

impl Model {
    fn kernels(&self, family: usize) -> &Kernels {
        bytemuck::cast_ref(&self.families[family])
    }

    /// No product in slices of K takes less.
    pub(super) fn least_with_slices(&self) -> f64 {
        self.join + self.kernels(0).launch
    }

    /// The launches of one product in a chain, with its operands in memory and not in L2.
    pub fn nanoseconds(&self, work: &Workload) -> f64 {
        let (own, [rows, columns, depth, batches]) = (self.kernels(work.family), real(work.sizes));
        let ([m, n, k], [down, across]) = (real(work.tile), real(work.cluster));
        let [splits, slices, resident, side_by_side] =
            real([work.splits, work.slices, work.resident, work.side_by_side]);
        let bytes = |bits: usize| bits as f64 / 8.0;
        let ([a_bytes, b_bytes], output_bytes) =
            (work.operand_bits.map(bytes), bytes(work.output_bits + work.input_bits));
        let more_if = |flag: usize, share: f64| 1.0 + flag as f64 * share;

        // A group's last tile is half full.
        let count = |exact: f64, is_ragged: usize| if is_ragged == 1 { (exact + 0.5).max(1.0) } else { exact.ceil() };
        let tile_rows = count(rows / (m * down), work.is_ragged[0]);
        let tile_columns = count(columns / (n * across), work.is_ragged[1]);
        let (tiles, k_blocks) = (batches * tile_rows * tile_columns * slices, (depth / k).ceil());
        let (waves, rounds) = ((tiles / side_by_side).ceil().max(1.0), (tiles / resident).ceil().max(1.0));
        let turns = (waves + rounds * own.idle) / (1.0 + own.idle);
        let busy = tiles * down * across * splits / (waves * work.multiprocessors as f64);
        let n_inside = if work.is_ragged[1] == 1 { columns / tile_columns } else { n.min(columns) };
        let (m_inside, n) = (m.min(rows), n_inside.max(work.min_width as f64));

        let multiplying = work.multiplied_bytes as f64 * (m * n * own.multiply + m * own.row + n * own.column);
        let loading = (m_inside * a_bytes + n_inside * b_bytes) * k * more_if(work.straddles_lines, self.straddling);
        let waiting = own.k_block + own.latency / work.stages as f64;
        let own_k_blocks = (k_blocks / (splits * slices)).ceil();
        let from_l2 = batches * depth * (rows * a_bytes * tile_columns + columns * b_bytes * tile_rows);
        let from_memory = batches * (depth * (rows * a_bytes + columns * b_bytes) + rows * columns * output_bytes);
        // At its power limit, the GPU's time goes by the work of all its parts.
        let throttled = busy * waves * own_k_blocks * multiplying * own.power
            + from_l2 * more_if(work.straddles_lines, self.straddling_l2) * self.l2_power
            + from_memory * self.memory_power;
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
            if work.splits > 1 { self.split + self.busy_split * busy + accumulators * self.split_sum } else { 0.0 };
        let is_narrowed = work.tile[1] < work.max_width;
        let straddles =
            is_narrowed && work.is_transposed == 0 && !(work.tile[1] * work.output_bits).is_multiple_of(1024);
        let store = own.store + if straddles { self.straddling_store } else { 0.0 };
        let per_element = output_bytes * store + bytes(work.exposed_bits) * self.exposed;
        let storing = m_inside * n_inside * per_element * more_if(work.is_transposed, self.transposed);
        let of_tiles = turns * (own.tile + storing + emptiness + splitting) + accumulators * own.last_store;
        let sums = slices * (self.slice + batches * rows * columns * output_bytes.max(4.0) * self.slice_byte);
        let joining = if work.slices > 1 { self.join + sums } else { 0.0 };
        let multicast = if down * across > 1.0 { self.multicast } else { 0.0 };
        let narrowing = if is_narrowed { self.narrowing } else { 0.0 };
        own.launch + multicast + narrowing + mainloops + of_tiles + joining + self.copying(work.copies)
    }

    /// So many launches, which write so many bytes.
    pub(super) fn copying(&self, [launches, bytes]: [usize; 2]) -> f64 {
        launches as f64 * self.copy + bytes as f64 * self.copy_byte
    }
}

fn real<const N: usize>(counts: [usize; N]) -> [f64; N] {
    counts.map(|count| count as f64)
}

/// Of things that overlap, but not perfectly: a little more than the longest.
fn slowest(times: [f64; 3]) -> f64 {
    times.iter().map(|time| (time * time) * (time * time)).sum::<f64>().sqrt().sqrt()
}
