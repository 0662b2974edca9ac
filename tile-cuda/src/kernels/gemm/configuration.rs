//! A kernel configuration: a candidate on a device, with one split of K.

use std::fmt;

use tile_core::__private::{GroupedSchedulerPlan, TileGrid, TileSchedulerPlan};
use tile_core::__private::{MultistageParameters, Parameter, WarpSpecialisedParameters};

use super::model::{Family, Workload};
use super::problem::Problem;
use super::spec::{GemmCandidate, Loads};
use crate::kernels::entry::{EntryPoint, EntrySource, Grid, load_entry};
use crate::{Device, Error, ErrorKind, Result};

#[derive(Clone)]
pub(super) struct Configuration {
    pub(super) candidate: GemmCandidate,
    pub(super) entry: EntryPoint,
    /// Among how many blocks K is split.
    pub(super) splits: usize,
    /// How many of its clusters, or lone blocks, the device runs at once.
    pub(super) resident: usize,
    /// How many of those have multiprocessors of their own, of which the device has that many.
    pub(super) side_by_side: usize,
    pub(super) multiprocessors: usize,
    /// It is taken only where none of a lower tier can be, however quick the model finds it.
    pub(super) tier: u8,
}

/// Whether a rule, and not the model, decides for or against a configuration. The best comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Preference {
    Preferred,
    Modelled,
    Avoided,
}

impl Configuration {
    /// Loads a candidate from `text`, and gives a configuration for each split of K that the device has room for.
    pub(super) fn all_of(device: &Device, name: &str, text: &str, candidate: &GemmCandidate) -> Result<Vec<Self>> {
        let GemmCandidate { entry, threads, shared_bytes, loads, .. } = *candidate;
        let parameter_bytes = match loads {
            Loads::Boxes(_) => WarpSpecialisedParameters::FOOTPRINT.size,
            _ => MultistageParameters::FOOTPRINT.size,
        };
        let source = EntrySource { name, text, entry, threads, shared_bytes, parameter_bytes, dependent_launch: true };
        let (loaded, tier) = (load_entry(device, &source)?, u8::from(candidate.is_fallback));
        let mut configurations = Vec::new();
        for splits in (0..=candidate.most_splits.ilog2()).map(|power| 1 << power) {
            let blocks = scheduler(candidate).cluster_blocks(splits);
            let resident = loaded.resident_clusters(blocks)?;
            if resident > 0 {
                let (candidate, entry, multiprocessors) = (*candidate, loaded.clone(), device.multiprocessors());
                // A cluster stays within one GPC, so fewer fit than the count of multiprocessors suggests.
                let blocks_per_multiprocessor = (resident * blocks).div_ceil(multiprocessors);
                let side_by_side = (resident / blocks_per_multiprocessor).max(1);
                configurations.push(Self { candidate, entry, splits, resident, side_by_side, multiprocessors, tier });
            } else if splits == 1 {
                let message = format!("{name}: this device has no room for a cluster of {blocks} blocks of {entry}");
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
        }
        Ok(configurations)
    }

    /// The sizes of the product that its kernel computes, and which side of that has the rows of the caller's A.
    fn sizes(&self, problem: &Problem) -> ([usize; 4], usize) {
        let ([m, n, k, batches], side) = (problem.sizes(), problem.rows_side());
        if self.candidate.is_transposed { ([n, m, k, batches], 1 - side) } else { ([m, n, k, batches], side) }
    }

    /// Whether it is a tile of `mma.sync` for a long, thin D.
    pub(super) fn is_thin(&self) -> bool {
        let GemmCandidate { tile: [m, n, _], family, .. } = self.candidate;
        family == Family::Multistage && m.max(n) >= 8 * m.min(n)
    }

    /// The model is not fitted to thin tiles. They win where they fill half the GPU, and both K and D's other side are
    /// short.
    pub(super) fn preference(&self, problem: &Problem) -> Preference {
        if !self.is_thin() {
            return Preference::Modelled;
        }
        let (sizes, tile) = (problem.sizes(), self.candidate.tile);
        let long = usize::from(tile[1] > tile[0]);
        let [across, k_blocks] = [1 - long, 2].map(|axis| sizes[axis].div_ceil(tile[axis]));
        let is_short = match [across, k_blocks] {
            [..=2, ..=1] => true,
            // Only fp8 has so shallow a tile. Hopper emulates its `mma.sync`, which loses to `wgmma` on more work.
            _ if self.candidate.multiplied_bytes < 64 => false,
            [..=1, ..=4] | [..=3, ..=1] => true,
            _ => false,
        };
        let fills = (sizes[long] / tile[long]).saturating_mul(sizes[3]) >= self.multiprocessors.div_ceil(2);
        if is_short && fills { Preference::Preferred } else { Preference::Avoided }
    }

    /// The widths of tile that are worth comparing: the least that take the fewest tiles, the fewest waves, and one
    /// wave more. Only the device knows how wide a group's tiles are.
    pub(super) fn widths(&self, problem: &Problem) -> impl Iterator<Item = usize> {
        let GemmCandidate { tile: [m, n, _], cluster: [down, across], min_width, width_step, .. } = self.candidate;
        let ([rows, columns, _, batches], side) = self.sizes(problem);
        let mut widths = [Some(n), None, None];
        if min_width < n && (problem.groups.is_none() || side == 0) {
            let (height, fewest) =
                (rows.div_ceil(m * down).saturating_mul(batches).max(1), columns.div_ceil(n * across));
            let waves = height.saturating_mul(fewest).div_ceil(self.side_by_side);
            let filling = |waves: usize| (waves.saturating_mul(self.side_by_side) / height).max(fewest);
            let width =
                |tiles: usize| columns.div_ceil(tiles.max(1) * across).next_multiple_of(width_step).max(min_width);
            let [first, second, third] = [fewest, filling(waves), filling(waves + 1)].map(width);
            widths = [Some(first), (second < first).then_some(second), (third < second).then_some(third)];
        }
        widths.into_iter().flatten()
    }

    /// In tiles of that width, and with K in that many slices. Groups are taken to be about even.
    pub(super) fn workload(&self, problem: &Problem, width: usize, slices: usize) -> Workload {
        let Self { candidate, splits, resident, side_by_side, multiprocessors, .. } = self;
        let ((mut sizes, side), mut is_ragged) = (self.sizes(problem), [0; 2]);
        if problem.groups.is_some() {
            let busy = sizes[3].min(sizes[side]).max(1);
            (sizes[side], sizes[3], is_ragged[side]) = (sizes[side].div_ceil(busy), busy, 1);
        }
        let bits = problem.element.bits();
        Workload {
            family: candidate.family as usize,
            sizes,
            is_ragged,
            operand_bits: [
                if problem.weights.is_some() { 4 } else { bits >> usize::from(problem.unpacked.is_some()) },
                bits,
            ],
            output_bits: problem.output_bits,
            tile: [candidate.tile[0], width, candidate.tile[2]],
            min_width: candidate.min_width,
            multiplied_bytes: candidate.multiplied_bytes,
            cluster: candidate.cluster,
            splits: *splits,
            slices,
            resident: *resident,
            side_by_side: *side_by_side,
            multiprocessors: *multiprocessors,
            straddles_lines: usize::from(problem.straddles_lines()),
            is_transposed: usize::from(candidate.is_transposed),
            copies: [0; 2],
            input_bits: candidate.input_bits,
            exposed_bits: candidate.exposed_bits,
            max_width: candidate.tile[1],
            stages: candidate.stages,
        }
    }

    /// What its tile scheduler is told, and its blocks, for tiles of that width. `None` if the problem is too large, or
    /// if it cannot be split so.
    pub(super) fn grid(&self, problem: &Problem, width: usize) -> Option<(TileGrid, Grid)> {
        let (sizes @ [m, n, k, batches], side) = self.sizes(problem);
        let dense = TileSchedulerPlan { tile: [self.candidate.tile[0], width], ..scheduler(&self.candidate) };
        let k_blocks = k.div_ceil(self.candidate.tile[2]);
        let (tiles, blocks) = match problem.groups {
            _ if batches == 0 => dense.launch([0; 3], [k_blocks, self.splits], self.resident),
            None => dense.launch([batches, m, n], [k_blocks, self.splits], self.resident),
            Some(_) => {
                let grouped = GroupedSchedulerPlan { dense, is_transposed: side == 1 };
                grouped.launch([batches, sizes[side], sizes[1 - side]], k_blocks, self.resident)
            }
        }?;
        Some((tiles, Grid { blocks: blocks.map(|count| count as usize), cluster: dense.cluster_blocks(self.splits) }))
    }

    /// Whether its kernel is correct on the problem, in tiles of one of its widths.
    pub(super) fn suits(&self, problem: &Problem, width: usize) -> bool {
        problem.can_be_loaded_by(&self.candidate) && self.grid(problem, width).is_some()
    }
}

impl fmt::Display for Configuration {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.candidate.entry)?;
        if self.splits > 1 { write!(formatter, " with K split in {}", self.splits) } else { Ok(()) }
    }
}

fn scheduler(candidate: &GemmCandidate) -> TileSchedulerPlan {
    let GemmCandidate { tile: [m, n, _], min_width, width_step, cluster, most_splits, is_persistent, slices_k, .. } =
        *candidate;
    let width_step = (min_width < n).then_some(width_step);
    TileSchedulerPlan { tile: [m, n], cluster, is_persistent, most_splits, slices_k, width_step }
}
