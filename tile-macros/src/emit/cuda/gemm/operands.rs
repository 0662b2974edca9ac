//! Prints a candidate's MMA, and the loaders and the sources of its operands.

use tile_core::__private::{MapPlan, Order, SharedRegion, SharedTilePlan, WeightOrder, WeightsPlan};
use tile_core::proven;

use super::row_loaders::RowSource;
use crate::emit::cuda::instruction::WgmmaForms;
use crate::emit::cuda::shared_tile::shared_tile;
use crate::emit::cuda::thread_map::{self, thread_map};
use crate::emit::cuda::tile_iterator::for_operand;
use crate::emit::cuda::{Writer, parts};
use crate::plan::gemm::{Candidate, Configuration, Halves, OperandPlan, OperandSource, TileCopy, Unpacked};

/// Prints `Mma`, `Loaders` and `KBlock`.
pub(super) fn operands(out: &mut Writer, Candidate { config, a, b, memory, .. }: &Candidate) {
    let shared = [a, b].map(|operand| match &operand.source {
        OperandSource::Shared(shared, _) | OperandSource::Gated(shared, _) => Some(shared),
        OperandSource::Weights(..) | OperandSource::Unpacked(_) => None,
    });
    let narrowed = config.narrowed_operators().expect("the candidate has passed its check");
    let slots = proven(config.mma.tile_slots());
    let named_tiles = if config.has_named_accumulators() { slots.size() } else { 0 };
    let named_slots: Vec<_> = (0..named_tiles).map(|tile| slots.offset(tile)).collect();
    parts::mma_in_forms(
        out,
        "Mma",
        (&config.mma, WgmmaForms { narrowed: &narrowed, named_slots: &named_slots }),
        shared,
    );
    let (of_a, of_b) = memory.tiles.split_at(a.tiles().len());
    let loaders = [operand(out, 0, a, config, of_a), operand(out, 1, b, config, of_b)].concat();
    let copier = if config.is_warp_specialised() { "Tma" } else { "Thread" };
    let loaders: Vec<_> = loaders.iter().map(|loader| format!("tile::detail::{copier}{loader}")).collect();
    out.line(format_args!("using Loaders = tile::detail::{copier}Loaders<{}>;", loaders.join(", ")));
    let sources = [a, b].map(|operand| match operand.source {
        OperandSource::Shared(..) | OperandSource::Gated(..) => "SharedSource",
        OperandSource::Weights(..) => "PackedWeightsSource",
        OperandSource::Unpacked(_) => "SplittingSource",
    });
    let k_block = match config.scheme.splits_in_registers && !config.scheme.is_split {
        true => ("tile/gemm/splitting.cuh", "SplittingKBlock"),
        false => ("tile/gemm/sources.cuh", "KBlock"),
    };
    parts::part(out, "KBlock", k_block, ", Mma", |out| {
        out.constant("PRODUCTS", config.products());
        for (side, (name, source)) in ["A", "B"].into_iter().zip(sources).enumerate() {
            out.line(format_args!("using Source{name} = tile::detail::{source}<Mma, Operand{name}>;"));
            let steps: Vec<_> = (0..config.products()).map(|each| config.steps_of(each)[side].to_string()).collect();
            out.block(format_args!("static TILE_DEVICE int step_of_{}(int product)", name.to_lowercase()), |out| {
                out.line(format_args!("constexpr int STEPS[] = {{{}}};\nreturn STEPS[product];", steps.join(", ")));
            });
        }
    });
}

/// Prints the plan of A (0) or B (1). Returns each of its loaders, less the start of that template's name.
fn operand(
    out: &mut Writer,
    side: usize,
    plan: &OperandPlan,
    config: &Configuration,
    regions: &[SharedRegion],
) -> Vec<String> {
    let (letter, at) = (["A", "B"][side], regions[0].offset);
    let (name, read) = (format!("Operand{letter}"), format!("Mma::Read{letter}"));
    let lines = |out: &mut Writer, parts: usize, is_up: bool| {
        out.flag("IS_A", side == 0);
        out.flag("IS_UP", is_up);
        out.flag("IS_WEIGHTS", side == config.weights_side());
        out.flag("IS_GROUPED", config.is_grouped(side));
        out.flag("NARROWS", side == 1 && config.narrows());
        out.constant("PARTS", if matches!(plan.source, OperandSource::Unpacked(_)) { 2 } else { 1 });
        out.constant("SIDE", config.mma.threadblock[side] / parts);
    };
    out.blank();
    match &plan.source {
        OperandSource::Shared(shared, TileCopy::Threads(copy)) if plan.is_gathered => {
            let (field, order, is_aligned) = ("groups.source", Order::ROW_MAJOR, config.aligned);
            let rows = RowSource { field, order, spacing: 1, block: [1, 1], gathers: true, is_aligned };
            out.structure(&name, |out| {
                lines(out, 1, false);
                out.constant("AT", at);
                rows.members(out, (&shared.tile, &copy.map), &read);
            });
            Vec::new()
        }
        OperandSource::Shared(shared, copy) => {
            out.structure(&name, |out| {
                lines(out, 1, false);
                let tile = StageTile { tile: &shared.tile, copy, at, is_k_major: !shared.transposed };
                tile.members(out, Some(&read), plan, config);
            });
            vec![format!("Loader<Mma, {name}>")]
        }
        OperandSource::Gated(shared, Halves { tile, copy, second_at, .. }) => {
            out.structure(&name, |out| {
                out.flag("IS_A", side == 0);
                out.constant("AT", at);
                shared_tile(out, "Tile", &shared.tile, &[&read]);
            });
            let halves = [("Gate", at), ("Up", at + second_at)].map(|(half, at)| {
                out.structure(half, |out| {
                    lines(out, 2, half == "Up");
                    StageTile { tile, copy, at, is_k_major: !shared.transposed }.members(out, None, plan, config);
                });
                format!("Loader<Mma, {half}>")
            });
            halves.into()
        }
        OperandSource::Unpacked(Unpacked { tile, read, conjugates, copy }) => {
            out.structure(&name, |out| {
                lines(out, config.expansion()[0], false);
                out.flag("CONJUGATES", *conjugates);
                thread_map::print(out, "Read", &MapPlan { steps: config.mma.steps() / 2, ..MapPlan::of(*read) });
                StageTile { tile, copy, at, is_k_major: true }.members(out, Some("Read"), plan, config);
            });
            vec![format!("Loader<Mma, {name}>")]
        }
        OperandSource::Weights(weights, copies) => {
            out.structure(&name, |out| {
                weights_members(out, weights, config);
                let tiles = [("Words", &weights.words), ("Scales", &weights.scales)];
                for ((name, tile), (copy, region)) in tiles.into_iter().zip(copies.iter().zip(regions)) {
                    out.structure(name, |out| {
                        thread_map(out, "Read", &tile.read);
                        let tile = StageTile { tile: &tile.shared, copy, at: region.offset, is_k_major: false };
                        tile.members(out, Some("Read"), plan, config);
                    });
                }
            });
            vec![format!("WeightsLoader<Mma, {name}>")]
        }
    }
}

fn weights_members(out: &mut Writer, plan: &WeightsPlan, config: &Configuration) {
    out.constant("BLOCK_DEPTH", WeightOrder::EXTENT[1]);
    out.constant("WORDS_PER_COLUMN", WeightOrder::WORDS / WeightOrder::EXTENT[0]);
    out.constant("MIN_GROUP", WeightOrder::MIN_GROUP);
    out.constant("BIAS", WeightOrder::bias(config.scheme.element).into());
    out.layout("register_nibble", "index", &plan.register_nibbles);
    out.layout("register_scale", "index", &plan.register_scales);
    out.layout("warp_depth", "warp", &plan.warp_depths);
}

struct StageTile<'a> {
    tile: &'a SharedTilePlan,
    copy: &'a TileCopy,
    /// In bytes, from the start of a stage.
    at: usize,
    is_k_major: bool,
}

impl StageTile<'_> {
    /// `read` names the access, already printed, by which the tile is read, if it is.
    fn members(&self, out: &mut Writer, read: Option<&str>, operand: &OperandPlan, config: &Configuration) {
        out.constant("AT", self.at);
        match self.copy {
            TileCopy::Threads(copy) => {
                out.flag("IS_ALIGNED", config.aligned);
                parts::thread_copy(out, "Copy", copy);
                for_operand(out, "Iterator", ("Copy::Map", &copy.map), self.tile.element, operand.order, operand.group);
                shared_tile(out, "Tile", self.tile, &[&["Copy::Map"], read.as_slice()].concat());
            }
            TileCopy::Tma(boxes) => {
                out.flag("IS_K_MAJOR", self.is_k_major);
                shared_tile(out, "Tile", self.tile, read.as_slice());
                parts::tma_copy(out, "Copy", boxes, ("Tile", self.tile.element));
            }
        }
    }
}
