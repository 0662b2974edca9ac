//! Where a kernel's parts lie in shared memory.

use tile_core::__private::{PipelinePlan, SharedRegion, SharedTilePlan, Signal, Summation, WeightOrder};

use super::{Configuration, EpiloguePlan, ScalePlan};

/// The phases of a block.
const MAINLOOP: usize = 0;
const EPILOGUE: usize = 1;
/// The alignment of the widest access by a thread, and of a TMA box that has no swizzle.
pub(super) const ACCESS_ALIGNMENT: usize = 16;
const BOX_ALIGNMENT: usize = 128;

pub(crate) struct MemoryPlan {
    pub(crate) pipeline: PipelinePlan,
    /// In a stage: the tile of A, or the words and the scales of packed weights; the tile of B; any block scales.
    pub(crate) tiles: Vec<SharedRegion>,
    pub(crate) stages: SharedRegion,
    pub(crate) partial_sums: SharedRegion,
    /// That of every warp's epilogue.
    pub(crate) scratch: SharedRegion,
    pub(crate) barriers: SharedRegion,
    pub(crate) ping_pong: SharedRegion,
    /// Where each warp waits for the partial sums of other blocks.
    pub(crate) split_barriers: SharedRegion,
}

impl MemoryPlan {
    pub(crate) fn new(config: &Configuration, epilogue: &EpiloguePlan) -> Self {
        let (pipeline, tiles) = Self::pipeline(config);
        let scratch = SharedRegion::new(epilogue.chunks.warps.count() * epilogue.scratch_bytes(), ACCESS_ALIGNMENT);
        let mut regions = [
            pipeline.stages_region().during(MAINLOOP, MAINLOOP),
            SharedRegion::new(config.partial_sums_bytes(), ACCESS_ALIGNMENT).during(EPILOGUE, EPILOGUE),
            // The next tile is loaded during the epilogue, unless K is split and there is none.
            if config.is_persistent { scratch } else { scratch.during(EPILOGUE, EPILOGUE) },
            pipeline.barriers_region(),
            SharedRegion::barriers(usize::from(config.ping_pong_offset() > 0)),
            SharedRegion::barriers(if config.most_splits > 1 { config.warps() } else { 0 }),
        ];
        SharedRegion::allocate(&mut regions);
        let [stages, partial_sums, scratch, barriers, ping_pong, split_barriers] = regions;
        Self { pipeline, tiles, stages, partial_sums, scratch, barriers, ping_pong, split_barriers }
    }

    /// It follows from the shapes alone, so that a search need not lay the tiles out.
    pub(crate) fn pipeline(config: &Configuration) -> (PipelinePlan, Vec<SharedRegion>) {
        let [m, n, k] = config.mma.threadblock;
        let dense = |side| SharedRegion::new(side * k * config.scheme.stored().bits() / 8, SharedTilePlan::ALIGNMENT);
        let of_words = |[length, rows]: [usize; 2]| SharedRegion::new(length * rows * size_of::<u32>(), BOX_ALIGNMENT);
        let of_a = dense(if config.scheme.splits_only_a() { m / 2 } else { m });
        let mut tiles =
            if config.scheme.has_weights { WeightOrder::shapes([m, k]).map(of_words).to_vec() } else { vec![of_a] };
        tiles.push(dense(n));
        if config.scheme.summation == Summation::BlockScaled {
            let bytes = |side| size_of::<f32>() * ScalePlan::shape(config, side).iter().product::<usize>();
            tiles.extend(
                [0, 1].map(|side| SharedRegion::new(bytes(side).next_multiple_of(ACCESS_ALIGNMENT), BOX_ALIGNMENT)),
            );
        }
        let signal = if config.is_warp_specialised() { Signal::Barriers } else { Signal::CommitGroups };
        (PipelinePlan::new(config.stages, &mut tiles, signal), tiles)
    }

    pub(crate) fn regions(&self) -> [SharedRegion; 6] {
        [self.stages, self.partial_sums, self.scratch, self.barriers, self.ping_pong, self.split_barriers]
    }

    pub(crate) fn bytes(&self) -> usize {
        SharedRegion::total_bytes(&self.regions())
    }
}
