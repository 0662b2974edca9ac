//! The tiles that a spec gets when it gives no shapes, largest first. Large tiles load the least for each product, and
//! small ones fill the GPU on small problems. Depths are for elements of 16 bits, and take as many bytes of others.

use tile_core::__private::{Format, Instruction, Products, Scheme, Summation, WeightOrder};

use crate::plan::gemm::{GemmRequest, Rows};

/// A tile that performs well, with the most stages that suit it.
pub(super) struct Preset {
    pub(super) threadblock: [usize; 3],
    /// The least n that a launch may narrow it to.
    pub(super) min_width: usize,
    pub(super) stages: usize,
    pub(super) cluster: [usize; 2],
    /// Whether it is a tile of the transposed product, whose n counts the rows of A.
    pub(super) is_transposed: bool,
    /// How many warps share the depth of a stage.
    pub(super) warps_k: usize,
    /// How many blocks should fit a multiprocessor.
    pub(super) resident: usize,
    /// The `mma.sync` operator, if the TMA loads for one.
    pub(super) tma_mma: Option<[usize; 3]>,
}

impl Preset {
    pub(super) const fn new(threadblock: [usize; 3], stages: usize) -> Self {
        let (min_width, cluster) = (threadblock[1], [1, 1]);
        Self { threadblock, min_width, stages, cluster, is_transposed: false, warps_k: 1, resident: 1, tma_mma: None }
    }

    const fn down_to(self, min_width: usize) -> Self {
        Self { min_width, ..self }
    }

    const fn in_cluster(self, cluster: [usize; 2]) -> Self {
        Self { cluster, ..self }
    }

    const fn transposed(self) -> Self {
        Self { is_transposed: true, ..self }
    }

    const fn tma_mma(threadblock: [usize; 3], stages: usize, operator: [usize; 3]) -> Self {
        Self { tma_mma: Some(operator), ..Self::new(threadblock, stages) }
    }

    /// With a depth of as many bytes of the scheme's elements, and of whole blocks of a split or of scales.
    pub(super) fn fitted(&self, scheme: Scheme, instruction: Instruction) -> Self {
        let [m, n, k] = self.threadblock;
        let depth = k * 16 / scheme.stored().bits();
        let depth = match scheme.summation {
            _ if scheme.is_split => depth.max(2 * scheme.split_depth()),
            _ if scheme.has_weights => depth.max(WeightOrder::EXTENT[1]),
            Summation::BlockScaled if instruction == Instruction::Mma => self.warps_k * Scheme::SCALE_BLOCK,
            _ => depth,
        };
        Self { threadblock: [m, n, depth], ..*self }
    }

    /// A group's last tile is seldom full, so a multicast group shares the rows of A and does not lie along them. Rows
    /// that threads gather cannot be shared at all.
    pub(super) fn for_rows(self, rows: Rows, scheme: Scheme) -> Self {
        let blocks = self.cluster[0] * self.cluster[1];
        let cluster = match rows {
            Rows::Dense => self.cluster,
            Rows::Grouped if self.is_transposed || scheme.has_weights => [blocks, 1],
            Rows::Grouped => [1, blocks],
            Rows::Gathered => [1, 1],
        };
        Self { cluster, ..self }
    }
}

/// The presets of a family of instructions, where the planner `may_use_tma` for the large tiles of f64.
pub(super) fn of(
    request: &GemmRequest,
    scheme: Scheme,
    instruction: Instruction,
    may_use_tma: bool,
) -> &'static [Preset] {
    let (&GemmRequest { a, b, rows, .. }, may_transpose) = (request, request.may_transpose());
    let has_plain_bytes = [a, b].iter().all(|(element, order)| element.bits() == 8 && order.interleave == 1);
    match (instruction, scheme.format, scheme.products) {
        (Instruction::Wgmma, ..) if scheme.has_weights => WEIGHTS_WGMMA,
        (Instruction::Mma, ..) if scheme.has_weights => WEIGHTS_MMA,
        (Instruction::Wgmma, ..) if may_transpose && rows != Rows::Dense && scheme.is_gated => GROUPED_GATED_WGMMA,
        (Instruction::Wgmma, ..) if may_transpose && rows != Rows::Dense => GROUPED_WGMMA,
        (Instruction::Wgmma, ..) if may_transpose && scheme.is_gated => GATED_WGMMA,
        (Instruction::Wgmma, ..) if may_transpose && scheme.summation == Summation::BlockScaled => SCALED_WGMMA,
        (Instruction::Wgmma, ..) if scheme.element.bits() == 16 && may_transpose => match request.d.0.bits() {
            ..=16 => WGMMA_16_BITS,
            _ => WGMMA_WIDE_OUTPUT,
        },
        (Instruction::Wgmma, ..) if has_plain_bytes && may_transpose => match scheme.summation {
            Summation::InIntervals => PROMOTING_WGMMA_BYTES,
            _ => WGMMA_BYTES,
        },
        (Instruction::Wgmma, ..) => WGMMA,
        (_, Format::F64, Products::Real) if may_use_tma => TMA_F64,
        (_, Format::F64, Products::Gaussian) if may_use_tma => TMA_GAUSSIAN,
        (_, Format::F64, _) if may_use_tma => TMA_COMPLEX_F64,
        (_, Format::F64, Products::Real) => F64,
        (_, Format::F64, Products::Gaussian) => GAUSSIAN,
        (_, Format::F64, _) => COMPLEX_F64,
        _ if scheme.summation == Summation::BlockScaled => SCALED_MMA,
        _ if scheme.element.bits() == 16 && rows == Rows::Dense && !scheme.is_gated => MMA_16_BITS,
        _ => MMA,
    }
}

const WGMMA: &[Preset] = &[
    Preset::new([128, 256, 64], 4).in_cluster([2, 1]),
    Preset::new([128, 192, 64], 5).in_cluster([2, 1]),
    Preset::new([128, 128, 64], 6).in_cluster([2, 1]),
    Preset::new([128, 64, 64], 8).in_cluster([1, 2]),
    Preset::new([64, 64, 128], 6),
];

/// For 16-bit operands, whose A has any number of rows in a server. Most matter only where they fill the GPU in one
/// wave. There L2 limits small tiles, most of all on rows that straddle cache lines, so some come in clusters of four.
/// Other tiles that were timed each gained at most 0.3% as a mean, and each one more would lengthen a load.
const WGMMA_16_BITS: &[Preset] = &[
    Preset::new([128, 256, 64], 4).in_cluster([2, 1]).down_to(200),
    Preset::new([128, 192, 64], 5).in_cluster([2, 1]).down_to(136),
    Preset::new([128, 128, 64], 6).down_to(72),
    Preset::new([64, 128, 64], 9).in_cluster([2, 1]).down_to(72),
    Preset::new([64, 128, 64], 9).in_cluster([4, 1]).down_to(64),
    Preset::new([128, 64, 64], 8).in_cluster([1, 2]).down_to(32),
    Preset::new([64, 64, 128], 6).in_cluster([2, 2]).down_to(24),
    Preset::new([64, 64, 128], 6).down_to(24),
    Preset::new([256, 160, 64], 4).in_cluster([1, 2]).transposed().down_to(128),
    Preset::new([192, 192, 64], 4).in_cluster([2, 1]).transposed().down_to(136),
    Preset::new([192, 128, 64], 5).in_cluster([1, 2]).transposed().down_to(72),
    Preset::new([128, 256, 64], 4).in_cluster([2, 1]).transposed().down_to(200),
    Preset::new([128, 192, 64], 5).in_cluster([1, 2]).transposed().down_to(136),
    Preset::new([128, 192, 64], 5).in_cluster([2, 1]).transposed().down_to(136),
    Preset::new([128, 192, 64], 5).in_cluster([4, 1]).transposed().down_to(136),
    Preset::new([128, 128, 64], 6).in_cluster([1, 2]).transposed().down_to(72),
    Preset::new([64, 16, 256], 5).transposed(),
    Preset::new([64, 192, 64], 7).in_cluster([4, 1]).transposed().down_to(136),
];

/// The last has one warpgroup to store a large tile, and was timed only with a D of 16 bits.
const WGMMA_WIDE_OUTPUT: &[Preset] = WGMMA_16_BITS.split_at(WGMMA_16_BITS.len() - 1).0;

/// For 8-bit operands, whose stages hold the same bytes.
const WGMMA_BYTES: &[Preset] = &[
    Preset::new([128, 256, 64], 4).in_cluster([2, 1]).down_to(208),
    Preset::new([128, 192, 64], 5).in_cluster([2, 1]).down_to(144),
    Preset::new([128, 128, 64], 6).down_to(80),
    Preset::new([128, 128, 64], 6).in_cluster([1, 4]).down_to(80),
    Preset::new([64, 128, 64], 9).in_cluster([2, 1]).down_to(80),
    Preset::new([64, 128, 64], 9).in_cluster([4, 1]).down_to(64),
    Preset::new([64, 128, 64], 9).in_cluster([2, 2]).down_to(64),
    Preset::new([128, 64, 64], 8).in_cluster([1, 2]).down_to(32),
    Preset::new([64, 64, 128], 6).in_cluster([2, 2]).down_to(32),
    Preset::new([64, 64, 128], 6).down_to(32),
    Preset::new([192, 192, 64], 4).in_cluster([2, 1]).transposed().down_to(144),
    Preset::new([256, 176, 64], 4).in_cluster([2, 1]).transposed().down_to(128),
    Preset::new([192, 128, 64], 5).in_cluster([1, 4]).transposed().down_to(80),
    Preset::new([128, 192, 64], 5).in_cluster([1, 2]).transposed().down_to(144),
    Preset::new([128, 192, 64], 5).in_cluster([4, 1]).transposed().down_to(144),
    Preset::new([128, 128, 64], 6).in_cluster([1, 2]).transposed().down_to(80),
    Preset::new([64, 16, 256], 5).transposed(),
];

/// Where sums are promoted, the widest takes two `wgmma`s and waits for each, which is slower than one of 192.
const PROMOTING_WGMMA_BYTES: &[Preset] = WGMMA_BYTES.split_at(1).1;

/// Half of a tile's weights are the gate's. Transposed, each half is a whole `wgmma` of the same warpgroup.
const GATED_WGMMA: &[Preset] = &[
    Preset::new([128, 256, 64], 4).in_cluster([2, 1]),
    Preset::new([128, 192, 64], 5).in_cluster([2, 1]),
    Preset::new([128, 128, 64], 6),
    Preset::new([64, 64, 128], 6),
    Preset::new([256, 160, 64], 4).in_cluster([2, 1]).transposed().down_to(104),
    Preset::new([128, 16, 128], 5).transposed(),
];

const SCALED_WGMMA: &[Preset] = &[
    Preset::new([128, 256, 64], 4).in_cluster([2, 1]),
    Preset::new([128, 192, 64], 5).in_cluster([2, 1]),
    Preset::new([128, 128, 64], 6),
    Preset::new([64, 64, 128], 6),
    Preset::new([64, 16, 256], 5).transposed(),
];

/// An expert has anything from one row to thousands, which a transposed tile narrows to fit.
const GROUPED_WGMMA: &[Preset] = &[
    Preset::new([128, 256, 64], 4).in_cluster([1, 2]),
    Preset::new([128, 128, 64], 6),
    Preset::new([256, 160, 64], 4).in_cluster([2, 1]).transposed().down_to(64),
    Preset::new([128, 64, 64], 8).transposed(),
    Preset::new([64, 16, 256], 5).transposed(),
];
const GROUPED_GATED_WGMMA: &[Preset] = &[
    Preset::new([128, 256, 64], 4).in_cluster([1, 2]),
    Preset::new([128, 128, 64], 6),
    Preset::new([256, 160, 64], 4).in_cluster([2, 1]).transposed().down_to(104),
    Preset::new([128, 64, 64], 8).transposed(),
    Preset::new([128, 16, 128], 5).transposed(),
];

/// With packed weights m counts their columns, and n the rows of the activations. Several narrow tiles fit a
/// multiprocessor, so that one dequantises while the other waits.
const WEIGHTS_WGMMA: &[Preset] = &[
    Preset::new([128, 256, 64], 5).in_cluster([2, 1]).down_to(200),
    Preset::new([128, 192, 64], 7).in_cluster([2, 1]).down_to(136),
    Preset::new([128, 128, 128], 5).in_cluster([2, 1]).down_to(72),
    Preset::new([256, 64, 128], 5).in_cluster([2, 1]),
    Preset::new([128, 64, 128], 7).down_to(40),
    Preset { resident: 2, ..Preset::new([128, 32, 128], 5).in_cluster([2, 1]) },
    Preset { resident: 2, ..Preset::new([64, 16, 256], 5) },
    Preset { resident: 2, ..Preset::new([128, 8, 256], 4) },
    Preset { resident: 3, ..Preset::new([64, 8, 256], 5) },
];
const WEIGHTS_MMA: &[Preset] = &[
    Preset::new([128, 128, 64], 4),
    Preset::new([64, 64, 128], 4),
    Preset { warps_k: 4, ..Preset::new([32, 16, 256], 4) },
];

const F64: &[Preset] = &[Preset::new([128, 128, 64], 4), Preset::new([64, 64, 64], 3), SMALL_F64];
/// An f64 tile takes so long that even an output of 512 by 512 is worth spreading over the whole GPU.
const SMALL_F64: Preset = Preset { warps_k: 2, ..Preset::new([32, 64, 128], 3) };
/// Two of the larger tiles fit a multiprocessor, so that one multiplies while the other waits at its barrier.
const COMPLEX_F64: &[Preset] = &[Preset::new([64, 64, 128], 3), Preset::new([32, 32, 64], 4)];
const GAUSSIAN: &[Preset] = &[Preset::new([64, 32, 128], 4), Preset::new([32, 32, 64], 4)];

/// The tensor cores limit these, so what counts is how evenly the tiles fill the GPU. Small ones share their loads,
/// since L2 would limit them first.
const TMA_F64: &[Preset] = &[
    Preset::tma_mma([128, 128, 128], 3, [16, 8, 4]),
    Preset::tma_mma([128, 64, 128], 4, [16, 8, 4]).down_to(8).in_cluster([1, 2]),
    Preset::tma_mma([64, 96, 128], 5, [16, 8, 4]),
    Preset::tma_mma([64, 64, 128], 6, [16, 8, 4]).in_cluster([2, 1]),
    Preset::tma_mma([64, 32, 128], 8, [16, 8, 4]).in_cluster([1, 2]),
    Preset::tma_mma([64, 16, 128], 8, [16, 8, 4]),
    Preset::tma_mma([16, 64, 128], 8, [16, 8, 4]),
    Preset::tma_mma([256, 64, 64], 5, [16, 8, 4]).transposed().down_to(24),
    Preset::tma_mma([128, 112, 64], 7, [16, 8, 4]).transposed().down_to(72),
    Preset::tma_mma([128, 64, 128], 4, [16, 8, 4]).transposed().down_to(8),
];
const TMA_COMPLEX_F64: &[Preset] = &[
    Preset::tma_mma([128, 64, 128], 4, [8, 8, 4]),
    Preset::tma_mma([128, 48, 128], 4, [8, 8, 4]).down_to(8),
    Preset::tma_mma([64, 32, 128], 8, [8, 8, 4]).down_to(8),
    Preset::tma_mma([32, 16, 128], 8, [8, 8, 4]),
    Preset::tma_mma([128, 48, 128], 4, [8, 8, 4]).transposed().down_to(8),
    Preset::tma_mma([192, 32, 128], 3, [8, 8, 4]).transposed().down_to(24),
    Preset::tma_mma([64, 64, 128], 6, [8, 8, 4]).transposed().down_to(40),
    Preset::tma_mma([64, 32, 128], 8, [8, 8, 4]).transposed().down_to(8),
    Preset::new([32, 32, 64], 4),
];
/// Three planes of a larger tile would leave no registers for the fragments.
const TMA_GAUSSIAN: &[Preset] = &[
    Preset::tma_mma([128, 48, 128], 4, [16, 8, 4]),
    Preset::tma_mma([64, 64, 128], 4, [16, 8, 8]),
    Preset::new([32, 32, 64], 4),
];

const MMA: &[Preset] = &[Preset::new([128, 256, 64], 3), Preset::new([128, 128, 32], 3), Preset::new([64, 64, 32], 4)];

/// These tiles cannot narrow, so it takes more sizes to fill a last wave. Further ones gain little.
const MMA_16_BITS: &[Preset] = &[
    Preset::new([128, 256, 64], 3),
    Preset::new([128, 128, 32], 3),
    Preset::new([96, 128, 64], 3),
    Preset::new([64, 128, 64], 4),
    Preset::new([64, 64, 32], 4),
];

/// A larger tile has no registers left for its scales.
const SCALED_MMA: &[Preset] = &[Preset::new([128, 64, 64], 3), Preset::new([64, 64, 64], 4)];

/// For f32 that is split in registers, real and complex, in a product that is too small or too thin to repay packing.
pub(super) const SPLITTING: [&[Preset]; 2] = [
    &[Preset::new([64, 64, 64], 4), Preset::new([32, 64, 64], 3), Preset::new([64, 16, 32], 3), SKINNY, TINY],
    &[Preset::new([64, 32, 64], 3), Preset::new([16, 64, 64], 3), Preset::new([64, 16, 64], 2), SKINNY, TINY],
];
const TINY: Preset = Preset { warps_k: 4, ..Preset::new([16, 16, 256], 3) };

/// The same for an A of few rows, which is packed, by a B that is too large to.
pub(super) const SPLITTING_WGMMA: &[Preset] = &[
    Preset::new([128, 128, 128], 4).transposed().down_to(48),
    Preset::new([128, 32, 128], 9).transposed().down_to(16),
];

/// A block that adds up slices of K has so many warps, and a tile of so many rows of so many bytes of sums.
pub(super) const JOINING_WARPS: usize = 4;
pub(super) const JOINED: [usize; 2] = [16, 128];

/// Beside `wgmma`, for interleaved operands in a product that is too small to repay packing them.
pub(super) const IN_PLACE: &[Preset] = MMA.split_at(1).1;

/// Beside `wgmma`, for a long, thin D with a short K. A warp-specialised block takes longer to finish such a tile than
/// memory does, while several of these share a multiprocessor.
pub(super) const THIN: &[Preset] = &[Preset::new([256, 32, 32], 2), Preset::new([32, 256, 32], 2)];
/// Hopper emulates the fp8 `mma.sync`, with no registers for a deeper tile.
pub(super) const THIN_FP8: &[Preset] = &[Preset::new([256, 32, 16], 2), Preset::new([32, 256, 16], 2)];

/// For a few rows of A, where the time goes on reading B once.
pub(super) const SKINNY: Preset = Preset { warps_k: 4, ..Preset::new([16, 32, 256], 4) };

/// For one row or column of D. Each warp takes two dot products.
pub(super) const GEMV: Preset = Preset { warps_k: 8, resident: 3, ..Preset::new([16, 16, 256], 2) };

/// Loads that are not asynchronous gain nothing from stages, and hide behind other warps instead.
pub(super) const UNALIGNED: Preset = Preset::new([128, 64, 32], 2);
/// For a few rows of A or columns of B, where copying the other would take longer than the product. Many small blocks
/// keep enough of its bytes in flight.
pub(super) const UNALIGNED_SKINNY: &[Preset] = &[
    Preset { warps_k: 4, resident: 4, ..Preset::new([16, 64, 64], 2) },
    Preset { warps_k: 4, resident: 4, ..Preset::new([64, 16, 64], 2) },
];
/// What takes the place of `UNALIGNED` for narrow elements. Hopper emulates the fp8 `mma.sync`, with no registers for a
/// larger tile.
pub(super) const NARROW_FALLBACK: Preset = Preset::new([64, 64, 32], 2);
