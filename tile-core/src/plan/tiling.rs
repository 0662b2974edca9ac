//! How a product is cut up among blocks, warps and instructions, and whether that fits a GPU.

use super::{FragmentPlan, Places, Products, Scheme, Summation, WeightOrder};
use crate::architecture::Capabilities;
use crate::operator::{Instruction, Operand, Operator};
use crate::violation::{attempt, proven, require};
use crate::{Architecture, Layout, Violation};

/// What a thread needs for addresses and counters, beside its fragments.
const BOOKKEEPING_REGISTERS: usize = 40;
/// Registers are granted in multiples of this.
const REGISTER_GRAIN: usize = 8;
const WARPGROUP: usize = 128;

/// The parts of A and of B, 0 for high and 1 for low, whose products make a split one. Low times low is too small to
/// matter.
const SPLIT_TERMS: [[usize; 2]; 3] = [[1, 0], [0, 1], [0, 0]];
/// An H100's error grows in step with this. At 48 it passes that of cuBLAS's f32 product for K = 1024.
const SPLIT_TERMS_PER_INTERVAL: usize = 24;
/// Tensor cores keep only some 14 bits of a sum of 8-bit floats. This is 128 steps of K.
const FP8_TERMS_PER_INTERVAL: usize = 4;

/// The shapes of one GEMM kernel, each `[m, n, k]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tiling {
    /// What a block computes from one stage.
    pub threadblock: [usize; 3],
    /// The share of the threads that issue an operator together: a warp, or four of them for `wgmma`.
    pub warp: [usize; 3],
    /// What is multiplied.
    pub scheme: Scheme,
    /// The instruction.
    pub operator: Operator,
    /// The instruction that is issued in its place, once for all four products of a complex element's parts.
    pub whole: Option<Operator>,
    /// Whether the TMA feeds `mma.sync`, in the warp-specialised schedule. `wgmma` always has that schedule.
    pub is_fed: bool,
    /// The blocks, along m and n, that share their loads.
    pub cluster: [usize; 2],
    /// The tiles of A and B that shared memory holds at once.
    pub stages: usize,
    /// The blocks among which a multiprocessor's registers are divided.
    pub resident: usize,
}

impl Tiling {
    /// The most blocks in a cluster on every card that has clusters.
    pub const MAX_CLUSTER: usize = 8;
    /// The elements in a line of the boxes that feed `mma.sync`.
    pub const FED_PANEL: usize = 8;

    /// Proves that along `axis` the operator divides the warp, and the warp the block.
    pub const fn check_divides(&self, axis: usize) -> Result<(), Violation> {
        let (block, warp, operator) = (self.threadblock[axis], self.warp[axis], self.operator.shape()[axis]);
        attempt!(Self::check_multiple(axis, ("warp_shape", warp), ("operator_shape", operator)));
        if axis == 2 && self.is_warp_specialised() {
            attempt!(Self::check_same_depth(block, warp));
        }
        Self::check_multiple(axis, ("threadblock_shape", block), ("warp_shape", warp))
    }

    /// Proves that a warp's k is the block's.
    pub const fn check_same_depth(block: usize, warp: usize) -> Result<(), Violation> {
        require!(
            warp == block,
            "warp_shape",
            "warp_shape k = {} differs from threadblock_shape k = {}, but each warp takes the block's whole depth; \
             use {}",
            warp,
            block,
            block
        );
        Ok(())
    }

    /// Proves that along `axis` one field's size is a multiple of a finer field's.
    pub const fn check_multiple(
        axis: usize,
        (field, size): (&'static str, usize),
        (finer, unit): (&'static str, usize),
    ) -> Result<(), Violation> {
        if size.is_multiple_of(unit) {
            return Ok(());
        }
        macro_rules! template {
            ($way_out:literal) => {
                match (field.as_bytes(), finer.as_bytes()) {
                    (b"warp_shape", _) => template!("warp_shape", "operator_shape", $way_out),
                    (_, b"warp_shape") => template!("threadblock_shape", "warp_shape", $way_out),
                    _ => template!("threadblock_shape", "operator_shape", $way_out),
                }
            };
            ($field:literal, $finer:literal, $way_out:literal) => {
                concat!($field, " {name} = {} is not a multiple of ", $finer, " {name} = {}; use ", $way_out)
            };
        }
        let below = size / unit * unit;
        let violation = match below {
            0 => Violation::new(field, template!("{}"), &[size, unit, unit]),
            _ => Violation::new(field, template!("{} or {}"), &[size, unit, below, below + unit]),
        };
        Err(violation.naming(["m", "n", "k"][axis]))
    }

    /// How many operators a warp issues along each side.
    pub const fn operators(&self) -> [usize; 3] {
        let shape = self.operator.shape();
        [self.warp[0] / shape[0], self.warp[1] / shape[1], self.warp[2] / shape[2]]
    }

    /// How many warps, or warpgroups, lie along each side.
    pub const fn warps(&self) -> [usize; 3] {
        let (block, warp) = (self.threadblock, self.warp);
        [block[0] / warp[0], block[1] / warp[1], block[2] / warp[2]]
    }

    /// The `[row, column]` in its cluster of the block of each rank.
    pub const fn seats(&self) -> Places {
        proven(Places::new(&[(self.cluster[0], [1, 0]), (self.cluster[1], [0, 1])]))
    }

    /// The threads that multiply.
    pub const fn multiplying_threads(&self) -> usize {
        let [down, across, deep] = self.warps();
        (down * across * deep).saturating_mul(self.operator.threads())
    }

    /// The threads of a block. In the warp-specialised schedule, one more warpgroup loads.
    pub const fn threads(&self) -> usize {
        self.multiplying_threads() + if self.is_warp_specialised() { WARPGROUP } else { 0 }
    }

    /// Whether it has the warp-specialised schedule.
    pub const fn is_warp_specialised(&self) -> bool {
        self.is_wgmma() || self.is_fed
    }

    /// Whether its operator reads shared memory itself.
    pub const fn is_wgmma(&self) -> bool {
        matches!(self.operator.instruction(), Instruction::Wgmma)
    }

    /// The registers in which a thread holds its sums.
    pub const fn accumulator_registers(&self) -> usize {
        self.scheme.planes() * self.operators()[0] * self.operators()[1] * self.operator.registers(Operand::C)
    }

    /// The registers of the totals that those come to.
    pub const fn total_registers(&self) -> usize {
        match self.scheme.products {
            Products::Gaussian => self.accumulator_registers() / 3 * 2,
            _ => self.accumulator_registers() / self.scheme.expansion(),
        }
    }

    /// How many operators along k a warp issues in a stage.
    pub const fn terms(&self) -> usize {
        if self.scheme.is_split { self.operators()[2] / 2 * SPLIT_TERMS.len() } else { self.operators()[2] }
    }

    /// The steps of k, in A and in B, that a term multiplies.
    pub const fn term(&self, term: usize) -> [usize; 2] {
        if !self.scheme.is_split {
            return [term; 2];
        }
        let (places, depth) = (self.scheme.packed_places(self.warp[2] / 2), self.operator.shape()[2]);
        let (k, [a, b]) = (term / SPLIT_TERMS.len() * depth, SPLIT_TERMS[term % SPLIT_TERMS.len()]);
        [places.offset_at(&[k, a]) / depth, places.offset_at(&[k, b]) / depth]
    }

    /// The step of k in a stage that the operators take for each of theirs. Any order serves that A and B share. The
    /// TMA's swizzles are fixed, so where it feeds `mma.sync`, this order keeps the four lanes of a row off the banks
    /// of the next rows, whether lines of [`FED_PANEL`](Self::FED_PANEL) elements run along k or across it.
    pub const fn depth_order(&self) -> Result<Layout, Violation> {
        let panels = (self.threadblock[2] / Self::FED_PANEL, Self::FED_PANEL);
        match (self.is_fed, self.scheme.products) {
            (false, _) => Layout::new(&[(self.threadblock[2], 1)]),
            (true, Products::Real) => Layout::new(&[(2, 1), (2, 4), (2, 2), panels]),
            (true, _) => Layout::new(&[(4, 2), (2, 1), panels]),
        }
    }

    /// The stages after which the sums are added to the totals, if they are before the end.
    pub const fn interval(&self) -> Option<usize> {
        match self.scheme.summation {
            Summation::InIntervals if self.scheme.is_split => Some(SPLIT_TERMS_PER_INTERVAL.div_ceil(self.terms())),
            Summation::InIntervals if self.turn().is_none() => Some(FP8_TERMS_PER_INTERVAL.div_ceil(self.terms())),
            _ => None,
        }
    }

    /// Where an interval is no longer than a stage, `wgmma` tiles take turns at one tile's worth of short sums, which
    /// leaves the other registers for totals. These are the terms of a turn.
    pub const fn turn(&self) -> Option<usize> {
        let is_short = matches!(self.scheme.summation, Summation::InIntervals) && !self.scheme.is_split;
        if is_short && self.is_warp_specialised() { Some(FP8_TERMS_PER_INTERVAL) } else { None }
    }

    /// Under a stacked scheme: the slot of each product of two real parts, and how much further on lie the products
    /// with the imaginary part of A and of B, which is a stack further down or across.
    pub const fn stacked_slots(&self) -> (Layout, [usize; 2]) {
        let (pair, tile) = (FragmentPlan::ELEMENTS_PER_ACCESS, 2 * FragmentPlan::ELEMENTS_PER_ACCESS);
        (proven(Layout::new(&[(pair, 1), (self.accumulator_registers() / (2 * tile), 2 * tile)])), [pair, tile])
    }

    /// Proves that a warp's share holds all the parts of each element that it has any part of.
    pub const fn check_whole_elements(&self) -> Result<(), Violation> {
        let (width, depth) = (self.scheme.expansion() * Scheme::STACK, 2 * self.scheme.split_depth());
        require!(
            !matches!(self.scheme.products, Products::Stacked) || self.warp[1].is_multiple_of(width),
            "warp_shape",
            "a warp's n = {} would part real columns from their imaginary ones; use a multiple of {}",
            self.warp[1],
            width
        );
        require!(
            !self.scheme.is_split || self.warp[2].is_multiple_of(depth),
            "warp_shape",
            "a warp's k = {} would part the high parts of a split from the low ones; use a multiple of {}",
            self.warp[2],
            depth
        );
        if self.scheme.has_weights { WeightOrder::check_shapes(self) } else { Ok(()) }
    }

    /// The registers that a multiplying thread needs. `mma.sync` also holds the fragments of two steps, or of one where
    /// it is fed: with no barrier to cross, each can be fetched as late as its registers come free.
    pub const fn needed_registers(&self) -> usize {
        let ([m, n, _], operator) = (self.operators(), self.operator);
        let fragments = m * operator.registers(Operand::A) + n * operator.registers(Operand::B);
        let parts = self.scheme.stored().bits() / self.operator.format().element().bits();
        let steps = if self.is_warp_specialised() { self.is_fed as usize } else { 2 };
        let fragments = steps * parts * fragments;
        let totals = if self.interval().is_some() { self.total_registers() } else { 0 };
        let turn = if self.turn().is_some() { operator.registers(Operand::C) } else { 0 };
        let weights = if self.scheme.has_weights { m * WeightOrder::registers(operator.instruction()) } else { 0 };
        self.accumulator_registers() + totals + turn + fragments + weights + BOOKKEEPING_REGISTERS
    }

    /// The registers of a multiplying thread and, if it gives some of its own up for them, of a loading one.
    pub const fn granted_registers(&self) -> (usize, Option<usize>) {
        // Warps are dealt to four schedulers, each with a quarter of the registers.
        let threads = self.resident * self.threads().next_multiple_of(WARPGROUP);
        let even = Capabilities::REGISTERS / threads / REGISTER_GRAIN * REGISTER_GRAIN;
        if even >= Capabilities::THREAD_REGISTERS {
            return (Capabilities::THREAD_REGISTERS, None);
        }
        if !self.is_warp_specialised() {
            return (even, None);
        }
        let (groups, loading) = (self.multiplying_threads() / WARPGROUP, BOOKKEEPING_REGISTERS);
        ((even * (groups + 1) - loading) / groups / REGISTER_GRAIN * REGISTER_GRAIN, Some(loading))
    }

    /// Proves that a block's threads, and then its registers, fit. The shapes divide.
    pub const fn check_threads(&self) -> Result<(), Violation> {
        let ([down, across, deep], threads) = (self.warps(), self.threads());
        require!(
            threads <= Capabilities::THREADS,
            "threadblock_shape",
            "{} by {} by {} {name} make a block of {} threads, but at most {} fit; use a smaller threadblock_shape \
             or a larger warp_shape",
            down, across, deep, threads, Capabilities::THREADS;
            if self.is_warp_specialised() { "warpgroups and one that loads" } else { "warps" }
        );
        let (needed, granted) = (self.needed_registers(), self.granted_registers().0);
        require!(
            needed <= granted,
            "warp_shape",
            "a warp_shape of {} by {} needs {} registers a thread, {} of them accumulators, but in a block of {} \
             threads each has {}; use a smaller {name}",
            self.warp[0], self.warp[1], needed, self.accumulator_registers(), threads, granted;
            if needed > Capabilities::THREAD_REGISTERS { "warp_shape" } else { "threadblock_shape" }
        );
        Ok(())
    }

    /// Proves that there is a stage to fill while another is read.
    pub const fn check_stages(stages: usize) -> Result<(), Violation> {
        require!(stages >= 2, "stages", "{} stage cannot be filled while it is read; use 2 or more", stages);
        Ok(())
    }

    /// Proves that the schedule has clusters of this size.
    pub const fn check_cluster(cluster: [usize; 2], instruction: Instruction) -> Result<(), Violation> {
        let ([m, n], most) = (cluster, Self::MAX_CLUSTER);
        require!(
            m * n == 1 || matches!(instruction, Instruction::Wgmma),
            "cluster_shape",
            "a cluster of {} by {} needs wgmma, but operator_shape selects mma.sync; leave one of the two out",
            m,
            n
        );
        require!(
            m * n <= most,
            "cluster_shape",
            "a cluster of {} by {} has {} blocks; use at most {}",
            m,
            n,
            m * n,
            most
        );
        Ok(())
    }

    /// Proves that `architecture` has the operator, and room for the stages and `other_bytes`.
    pub const fn check_fits(&self, architecture: Architecture, other_bytes: usize) -> Result<(), Violation> {
        let [m, n, k] = self.operator.shape();
        require!(
            self.operator.runs_on(architecture),
            "operator_shape",
            "{name} has no operator of shape [{}, {}, {}]; use an mma.sync shape, or take it out of `architectures`",
            m, n, k; architecture.name()
        );
        let (stage, limit) = (self.stage_bytes(), architecture.capabilities().shared_bytes);
        let (needed, most) =
            (stage.saturating_mul(self.stages) + other_bytes, limit.saturating_sub(other_bytes) / stage);
        require!(
            most >= 2,
            "threadblock_shape",
            "even 2 stages of {} bytes need {} bytes of shared memory, but {name} has {}; use a smaller \
             threadblock_shape",
            stage, 2 * stage + other_bytes, limit; architecture.name()
        );
        require!(
            needed <= limit,
            "stages",
            "{} stages of {} bytes need {} bytes of shared memory, but {name} has {}; use at most {} stages",
            self.stages, stage, needed, limit, most; architecture.name()
        );
        Ok(())
    }

    /// Where B starts in a stage, and the size of a stage. Each tile starts in phase with the widest swizzle.
    pub const fn stage_parts(&self) -> [usize; 2] {
        const SWIZZLE_PERIOD_BYTES: usize = 1024;
        let ([m, n, k], bits) = (self.threadblock, self.scheme.stored().bits());
        let [words, scales] = WeightOrder::shapes([m, k]);
        let a_bits =
            if self.scheme.has_weights { 32 * (words[0] * words[1] + scales[0] * scales[1]) } else { m * k * bits };
        let a = (a_bits / 8).next_multiple_of(SWIZZLE_PERIOD_BYTES);
        [a, a + (n * k * bits / 8).next_multiple_of(SWIZZLE_PERIOD_BYTES)]
    }

    /// The size of a stage.
    pub const fn stage_bytes(&self) -> usize {
        self.stage_parts()[1]
    }
}
