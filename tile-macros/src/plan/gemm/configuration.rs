//! The choices that make one kernel of a `Gemm`, the policies that follow from them, and its budget of registers.

use std::borrow::Cow;

use tile_core::__private::{
    Capabilities, ComplexForm, MmaPlan, Operand, Operator, Scheme, Summation, TileSchedulerPlan, WARP, WeightOrder,
};
use tile_core::{ElementType, Layout, Violation};

use super::{GemmRequest, Rows};

const WARPGROUP: usize = 128;
/// What a thread needs for addresses and counters, beside its tiles. The producer needs no more.
const BOOKKEEPING_REGISTERS: usize = 40;
/// What a producer that gathers needs, with the index of each row that it copies.
const GATHERING_REGISTERS: usize = 56;
/// What a GEMV needs, with its loads in flight.
const GEMV_REGISTERS: usize = 80;
/// Registers are granted in multiples of this.
const REGISTER_GRAIN: usize = 8;

/// The parts of A and of B, 0 for high and 1 for low, whose products make one of split numbers. Low times low is too
/// small to matter.
const SPLIT_PRODUCTS: [[usize; 2]; 3] = [[1, 0], [0, 1], [0, 0]];
/// The products between promotions for split numbers. An H100's error grows in step with this, and at 48 it passes
/// that of cuBLAS's f32 product for K = 1024.
const SPLIT_INTERVAL: usize = 24;
/// The same for 8-bit floats, for which tensor cores accumulate only some 14 bits. This is one block of scales.
const FP8_INTERVAL: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Configuration {
    pub(crate) role: Role,
    /// If it uses the TMA, the schedule is the warp-specialised one, and otherwise the multistage one.
    pub(crate) mma: MmaPlan,
    pub(crate) scheme: Scheme,
    pub(crate) rows: Rows,
    /// Whether it computes the transpose of the product that the others do. A `wgmma` has rows in sixty-fours but
    /// columns in eights, so only such a tile can fit few rows of A closely.
    pub(crate) is_transposed: bool,
    /// The blocks, along m and n, of a multicast group.
    pub(crate) cluster: [usize; 2],
    pub(crate) stages: usize,
    /// The blocks among which a multiprocessor's registers are divided.
    pub(crate) resident: usize,
    /// Whether it needs the rows or columns of A and B aligned to 16 bytes.
    pub(crate) aligned: bool,
    /// Whether a block takes tile after tile, as it always does in the warp-specialised schedule.
    pub(crate) is_persistent: bool,
    /// The most multicast groups among which a launch may split K.
    pub(crate) most_splits: usize,
    /// Whether it can leave the partial sums of each slice of K in scratch memory.
    pub(crate) slices_k: bool,
    pub(crate) widths: Widths,
}

/// What a kernel does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// It multiplies tiles on tensor cores.
    Gemm,
    /// It takes the dot products of one row or one column of D. Its MMA only lays out their sums.
    Gemv,
    /// It multiplies nothing, and only adds up the partial sums of slices of K.
    Join,
}

/// The widths of tile that a kernel has instructions for: every `step` columns from `min` to its whole tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Widths {
    pub(crate) min: usize,
    pub(crate) step: usize,
}

impl Widths {
    pub(crate) fn only(width: usize) -> Self {
        Self { min: width, step: width }
    }
}

/// When the accumulators are promoted: added to a second set with proper rounding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Promotion {
    /// Only at the end of K.
    Never,
    /// After this many k-blocks, all at once.
    AfterKBlocks(usize),
    /// After this many products of a k-block, one `wgmma` tile at a time.
    AfterProducts(usize),
}

impl Configuration {
    /// What its kernel computes of the request.
    pub(crate) fn product<'a>(&self, request: &'a GemmRequest) -> Cow<'a, GemmRequest> {
        if self.is_transposed { Cow::Owned(request.transposed()) } else { Cow::Borrowed(request) }
    }

    /// Which of the kernel's operands, A (0) or B (1), is the caller's B.
    pub(crate) fn weights_side(&self) -> usize {
        usize::from(!self.is_transposed && !self.scheme.has_weights)
    }

    /// Whether the kernel's A (0) or B (1) is the caller's A, with its rows in groups.
    pub(crate) fn is_grouped(&self, side: usize) -> bool {
        self.rows != Rows::Dense && side != self.weights_side()
    }

    /// How many rows of the multiplied tile stand for one of the output's, and how many columns.
    pub(crate) fn expansion(&self) -> [usize; 2] {
        [0, 1].map(|side| if self.scheme.is_gated && side == self.weights_side() { 2 } else { self.scheme.expansion() })
    }

    /// How many rows (0) or columns (1) of one part follow each other. A thread must hold all the parts of its
    /// elements, so packing puts them close together, and gated weights that are not packed each take half of a warp's.
    pub(crate) fn stack(&self, side: usize) -> usize {
        let is_halved = self.scheme.is_gated && !self.scheme.has_weights && side == self.weights_side();
        if is_halved { self.mma.warp[side] / 2 } else { Scheme::STACK }
    }

    /// For rows and for columns, where `(line of the output, part)` lies in the multiplied tile.
    pub(crate) fn stacks(&self) -> [Layout; 2] {
        let parts = self.expansion();
        [0, 1].map(|side| Scheme::stacks(self.mma.threadblock[side] / parts[side], self.stack(side), parts[side]))
    }

    /// The fewest columns of gated weights that can be half of a warp's: a whole operator's rows, or 8 of its columns.
    pub(crate) fn least_stack(&self) -> usize {
        [self.mma.operator.shape()[0], Scheme::STACK][self.weights_side()]
    }

    /// What the promoted accumulators hold. A gated GEMM's two sums lie as the parts of a complex one do.
    pub(crate) fn sum(&self) -> ElementType {
        if self.scheme.is_gated { ElementType::ComplexF32 } else { self.scheme.sum() }
    }

    /// The threads that make whatever copies the TMA does not.
    pub(crate) fn copying_threads(&self) -> usize {
        if self.is_warp_specialised() { WARPGROUP } else { self.mma.threads() }
    }

    pub(crate) fn is_warp_specialised(&self) -> bool {
        self.mma.uses_tma
    }

    /// Aligned operands never gain from loads through registers, nor from a GEMV whose loads take only two bytes.
    pub(crate) fn is_fallback(&self) -> bool {
        !self.aligned || self.role == Role::Gemv && self.scheme.element.bits() == 16
    }

    /// The threads of a block. In the warp-specialised schedule, the producer has a warpgroup of its own.
    pub(crate) fn threads(&self) -> usize {
        self.mma.threads().saturating_add(if self.is_warp_specialised() { WARPGROUP } else { 0 })
    }

    /// The warps that multiply.
    pub(crate) fn warps(&self) -> usize {
        self.mma.threads() / WARP
    }

    pub(crate) fn scheduler(&self) -> TileSchedulerPlan {
        let ([m, n, _], Self { cluster, is_persistent, most_splits, slices_k, widths, .. }) =
            (self.mma.threadblock, *self);
        let width_step = self.narrows().then_some(widths.step);
        TileSchedulerPlan { tile: [m, n], cluster, is_persistent, most_splits, slices_k, width_step }
    }

    /// Whether a launch may make its tiles narrower, to fit the output and the GPU.
    pub(crate) fn narrows(&self) -> bool {
        self.widths.min < self.mma.threadblock[1]
    }

    /// The narrower `wgmma`s that then take the place of its own.
    pub(crate) fn narrowed_operators(&self) -> Result<Vec<Operator>, Violation> {
        let (operator, widths) =
            (self.mma.operator, (self.widths.min..self.mma.threadblock[1]).step_by(self.widths.step));
        let ([m, _, k], [format, format_of_b]) = (operator.shape(), operator.formats());
        let narrowed = |width| Ok(Operator::new([m, width, k], format)?.with_b(format_of_b));
        widths.filter(|_| self.mma.is_wgmma()).map(narrowed).collect()
    }

    /// How many products of one k-step a warp makes in a k-block.
    pub(crate) fn products(&self) -> usize {
        if self.scheme.is_split { self.mma.steps() / 2 * SPLIT_PRODUCTS.len() } else { self.mma.steps() }
    }

    /// The bytes of K that the tensor cores go through in a k-block, for each element of the tile.
    pub(crate) fn multiplied_bytes(&self) -> usize {
        let (mma, planes) = (&self.mma, self.mma.planes());
        let of_parts = if planes == 2 { 4 } else { planes };
        let of_split = if self.scheme.splits_in_registers && !self.scheme.is_split { SPLIT_PRODUCTS.len() } else { 1 };
        let steps = self.products() * mma.tiling().warps()[2] * of_parts * of_split;
        steps * mma.operator.shape()[2] * mma.operator.format().element().bits() / 8
    }

    /// The k-steps of A and of B that one of them multiplies.
    pub(crate) fn steps_of(&self, product: usize) -> [usize; 2] {
        if !self.scheme.is_split {
            return [product; 2];
        }
        let (columns, depth) = (self.scheme.packed_places(self.mma.warp[2] / 2), self.mma.operator.shape()[2]);
        let k = product / SPLIT_PRODUCTS.len() * depth;
        let parts = SPLIT_PRODUCTS[product % SPLIT_PRODUCTS.len()];
        let [of_a, of_b] = parts.map(|part| columns.offset_at(&[k, part]) / depth);
        [if self.scheme.splits_only_a() { 2 * k / depth + parts[0] } else { of_a }, of_b]
    }

    pub(crate) fn promotion(&self) -> Promotion {
        let after = |products: usize| Promotion::AfterKBlocks(products.div_ceil(self.products()));
        match self.scheme.summation {
            Summation::Whole | Summation::Bounded => Promotion::Never,
            Summation::InIntervals if self.scheme.is_split => after(SPLIT_INTERVAL),
            // A k-step adds three products to each plane, and twice that if it is complex.
            _ if self.scheme.splits_in_registers => after(SPLIT_INTERVAL / SPLIT_PRODUCTS.len() / self.mma.planes()),
            _ if self.mma.is_wgmma() => Promotion::AfterProducts(FP8_INTERVAL),
            Summation::InIntervals | Summation::BlockScaled => after(FP8_INTERVAL),
        }
    }

    /// Whether its accumulators are in named registers during the loop over K, where nothing but `wgmma` touches them.
    pub(crate) fn has_named_accumulators(&self) -> bool {
        self.mma.is_wgmma() && !matches!(self.promotion(), Promotion::AfterProducts(_))
    }

    /// The k-blocks by which the second of two warpgroups trails the first, or 0. They can hide each other's epilogue
    /// if they only issue `wgmma`, and the pipeline has stages to spare.
    pub(crate) fn ping_pong_offset(&self) -> usize {
        let only_issues = self.mma.is_wgmma() && self.promotion() == Promotion::Never && !self.scheme.has_weights;
        if only_issues && self.mma.threads() == 2 * WARPGROUP && self.stages >= 4 { 2 } else { 0 }
    }

    /// Whether `mma.sync` behind the TMA multiplies a k-block's last fragments while it loads the next one's first. The
    /// fused complex instruction has no registers for that, and gains nothing by it.
    pub(crate) fn carries_fragments(&self) -> bool {
        self.mma.complex_form != ComplexForm::Fused
    }

    /// The most ways to split K that pay, with each block leaving its partial sums in the stages of another.
    pub(crate) fn useful_splits(&self, stage_bytes: usize) -> usize {
        /// An H100 runs clusters this large on request. A launch asks the GPU before it counts on that.
        const LARGEST_CLUSTER: usize = 16;
        let fits = |&splits: &usize| {
            let blocks = self.scheduler().cluster_blocks(splits);
            Self { most_splits: splits, ..*self }.partial_sums_bytes() <= stage_bytes && blocks <= LARGEST_CLUSTER
        };
        // Adding up the partial sums of a larger tile takes longer than a smaller tile loses.
        let paying: &[usize] = match self.mma.accumulator_registers() {
            _ if !self.is_warp_specialised() || self.rows != Rows::Dense => &[],
            ..=64 => &[8, 4, 2],
            // With gated 4-bit weights, adding up so many partial sums spills.
            _ if self.scheme.is_gated && self.scheme.has_weights => &[],
            ..=96 if self.scheme.element.bits() == 16 => &[4, 2],
            _ => &[],
        };
        paying.iter().copied().find(fits).unwrap_or(1)
    }

    /// Whether slices of K can pay. A large tile's partial sums take longer to move than a quick one takes to multiply.
    pub(crate) fn suits_slices(&self) -> bool {
        let is_plain = self.rows == Rows::Dense && !self.scheme.has_weights && !self.scheme.is_gated;
        let is_quick = self.scheme.element.bits() <= 16 && self.promoted_registers() > 96;
        is_plain && !is_quick
    }

    /// Whether a multistage block has no neighbour to hide its first loads, and a loop that can run on into a new tile.
    pub(crate) fn suits_persistence(&self) -> bool {
        let is_alone = 2 * self.threads() * self.needed_registers() > Capabilities::REGISTERS;
        let has_whole_k = !self.slices_k && self.slots() == 0 && self.promotion() == Promotion::Never;
        is_alone && has_whole_k && self.aligned && self.rows == Rows::Dense && !self.scheme.has_weights
    }

    /// The slots in which warps leave partial sums: none unless K is split, among warps or among blocks.
    pub(crate) fn slots(&self) -> usize {
        let is_split = self.mma.tiling().warps()[2] > 1 || self.most_splits > 1;
        if is_split { self.warps().next_multiple_of(self.most_splits) } else { 0 }
    }

    pub(crate) fn partial_sums_bytes(&self) -> usize {
        self.slots() * WARP * self.promoted_registers() * size_of::<u32>()
    }

    /// The registers of the promoted accumulators.
    fn promoted_registers(&self) -> usize {
        let planes = self.mma.planes();
        self.mma.accumulator_registers() / planes * planes.min(2) / self.scheme.expansion()
    }

    /// The registers that a multiplying thread needs. `mma.sync` also holds the fragments of two k-steps, or of one
    /// behind the TMA: with no barrier to cross, each can be loaded as late as its registers come free. The
    /// high and the low parts of a split in registers take as much again.
    pub(crate) fn needed_registers(&self) -> usize {
        if self.role == Role::Gemv {
            return GEMV_REGISTERS;
        }
        let mma = &self.mma;
        let steps = match (mma.is_wgmma(), mma.uses_tma) {
            (true, _) => 0,
            (false, true) => 1,
            (false, false) if self.scheme.splits_in_registers => 4,
            (false, false) => 2,
        };
        let fragments = steps * (mma.step_registers(Operand::A) + mma.step_registers(Operand::B));
        let promoted = match self.promotion() {
            Promotion::Never => 0,
            Promotion::AfterKBlocks(_) => self.promoted_registers(),
            Promotion::AfterProducts(_) => mma.operator.registers(Operand::C),
        };
        let per_tile = if self.scheme.has_weights { WeightOrder::registers(mma.operator.instruction()) } else { 0 };
        let split = if self.scheme.splits_only_a() { mma.steps() * mma.operator.registers(Operand::A) } else { 0 };
        // Where each width has a loop of its own, the loops do not share all of those.
        let weights = mma.tiling().operators()[0] * ((per_tile << usize::from(self.narrows())) + split);
        mma.accumulator_registers() + promoted + fragments + weights + BOOKKEEPING_REGISTERS
    }

    /// The registers with which each thread is launched.
    pub(crate) fn launch_registers(&self) -> usize {
        // Warps are dealt to four schedulers, each with a quarter of the registers.
        let threads = self.threads().div_ceil(WARPGROUP).saturating_mul(self.resident * WARPGROUP);
        (Capabilities::REGISTERS / threads / REGISTER_GRAIN * REGISTER_GRAIN).min(Capabilities::THREAD_REGISTERS)
    }

    /// Whether one instruction fits in those, as ptxas demands.
    pub(crate) fn can_launch_operator(&self) -> bool {
        self.mma.launch_registers(self.scheme.has_weights || self.scheme.splits_only_a()) <= self.launch_registers()
    }

    /// The registers of a multiplying thread and, if it gives some of its own up for them, of the producer.
    pub(crate) fn granted_registers(&self) -> (usize, Option<usize>) {
        let each = self.launch_registers();
        if each == Capabilities::THREAD_REGISTERS || !self.is_warp_specialised() {
            return (each, None);
        }
        let consumers = self.mma.threads() / WARPGROUP;
        let producer = if self.rows == Rows::Gathered { GATHERING_REGISTERS } else { BOOKKEEPING_REGISTERS };
        ((each * (consumers + 1) - producer) / consumers / REGISTER_GRAIN * REGISTER_GRAIN, Some(producer))
    }
}
