//! Prints a `Gemm`: for each candidate its parts and its policies, and a kernel that runs a schedule on them.

mod epilogue;
mod operands;
mod row_loaders;

use tile_core::__private::{Format, GroupedSchedulerPlan};
use tile_core::{Architecture, proven};

use super::parameters::gemm_parameters;
use super::shared_tile::shared_tile;
use super::thread_map::thread_map;
use super::{Writer, function, parts};
use crate::plan::gemm::{Candidate, Configuration, GemmPlan, Promotion, Role, Rows, SplitLayout};

/// The name of a candidate's kernel. It says what the kernel is to whoever reads a profile.
pub(crate) fn entry(item: &str, Candidate { config, .. }: &Candidate) -> String {
    let [m, n, k] = config.mma.threadblock;
    let wide = if has_wide_f64(config) { "wide_" } else { "" };
    match config.role {
        Role::Gemm => {}
        Role::Gemv => return format!("{item}_{wide}gemv"),
        Role::Join => return format!("{item}_{wide}join"),
    }
    let schedule = if config.scheme.splits_only_a() {
        "splitting_wgmma"
    } else if config.mma.is_wgmma() {
        "wgmma"
    } else if config.scheme.splits_in_registers {
        "splitting_mma"
    } else if config.mma.uses_tma {
        "tma_mma"
    } else if has_wide_f64(config) {
        "wide_mma"
    } else {
        "mma"
    };
    let alignment = if config.aligned { "" } else { "_unaligned" };
    let transposition = if config.is_transposed { "_transposed" } else { "" };
    let residence = match config.cluster {
        // The same tile may have room to be persistent on only some architectures.
        [1, 1] if config.is_persistent && !config.is_warp_specialised() => "_persistent".to_owned(),
        [1, 1] => String::new(),
        [down, across] => format!("_cluster{down}x{across}"),
    };
    format!("{item}_{schedule}_{m}x{n}x{k}_{}stages{residence}{alignment}{transposition}", config.stages)
}

/// Whether it has an f64 operator that the older GPUs lack. Those get a kernel of the same tile with another.
fn has_wide_f64(config: &Configuration) -> bool {
    let operator = config.mma.issued();
    operator.format() == Format::F64 && !operator.runs_on(Architecture::Sm80)
}

pub(crate) fn gemm(out: &mut Writer, item: &str, plan: &GemmPlan) {
    out.structure(function_name(item), |out| function::members(out, &plan.request.epilogue, plan.request.has_weights));
    out.blank();
    out.comment("Define TILE_CANDIDATE to compile only the kernel of that number.");
    for (number, candidate) in plan.candidates.iter().enumerate() {
        let (config, entry) = (&candidate.config, entry(item, candidate));
        let by_threads = match config.role {
            Role::Gemm if config.is_persistent => "persistent_multistage_gemm",
            Role::Gemm => "multistage_gemm",
            Role::Gemv => "gemv",
            Role::Join => "join_slices",
        };
        let (condition, schedule) = match config.is_warp_specialised() {
            true => (" && TILE_HAS_WGMMA", "warp_specialised_gemm"),
            false if has_wide_f64(config) => (" && TILE_HAS_WIDE_F64", by_threads),
            false => ("", by_threads),
        };
        out.blank();
        out.line(format_args!("#if (!defined(TILE_CANDIDATE) || TILE_CANDIDATE == {number}){condition}"));
        let kernel = format!("{entry}_parts");
        out.structure(&kernel, |out| members(out, item, candidate));
        let (threads, blocks) = (config.threads(), config.resident);
        out.block(format_args!("TILE_KERNEL({entry}, {kernel}::Parameters, {threads}, {blocks})"), |out| {
            out.line(format_args!("tile::detail::{schedule}<{kernel}>(parameters);"));
        });
        out.line("#endif");
    }
    out.line(format_args!("\n#ifndef TILE_CANDIDATE\n{}#endif", super::preparation(&plan.preparation)));
}

fn function_name(item: &str) -> String {
    format!("{item}_function")
}

/// What a schedule reads of its `Kernel`.
fn members(out: &mut Writer, item: &str, candidate: &Candidate) {
    let Candidate { config, memory, .. } = candidate;
    gemm_parameters(out, candidate);
    if config.rows == Rows::Dense {
        parts::tile_scheduler(out, "Scheduler", &config.scheduler());
    } else {
        let plan = GroupedSchedulerPlan { dense: config.scheduler(), is_transposed: config.is_grouped(1) };
        parts::grouped_scheduler(out, "Scheduler", "GroupParameters", &plan);
    }
    parts::pipeline(out, "Pipeline", &memory.pipeline);
    out.constant("STAGES_AT", memory.stages.offset);
    out.blank();
    operands::operands(out, candidate);
    row_loaders::row_loaders(out, candidate);
    out.blank();
    promotion(out, candidate);
    split_k(out, candidate);
    slices(out, candidate);
    out.blank();
    let function = match function_name(item) {
        name if config.scheme.is_scaled => format!("tile::detail::Rescaled<{name}>"),
        name if config.scheme.is_gated => format!("tile::detail::Gated<{name}>"),
        name => name,
    };
    epilogue::epilogue(out, &function, candidate);
    out.blank();
    if config.is_warp_specialised() {
        warp_specialised(out, candidate);
    } else if config.is_persistent {
        out.include("tile/gemm/multistage/persistent.cuh");
    } else {
        out.include("tile/gemm/multistage/schedule.cuh");
    }
    if config.role == Role::Gemv {
        out.include("tile/gemm/gemv.cuh");
    }
}

fn promotion(out: &mut Writer, Candidate { config, accumulators, .. }: &Candidate) {
    let interval = if let Promotion::AfterKBlocks(interval) = config.promotion() { interval } else { 0 };
    let Some(slots) = &accumulators.stacked else {
        return out.line(format_args!("using Promotion = tile::detail::Promotion<Mma, {interval}>;"));
    };
    let template = if config.scheme.is_gated { "GatedPromotion" } else { "StackedPromotion" };
    parts::part(out, "Promotion", ("tile/gemm/promotion.cuh", template), &format!(", Mma, {interval}"), |out| {
        out.layout("first", "value", &slots.first);
        out.constant("SECOND_OF_A", slots.second[0]);
        out.constant("SECOND_OF_B", slots.second[1]);
    });
}

fn split_k(out: &mut Writer, Candidate { config, split_k, scales, memory, .. }: &Candidate) {
    let Some(plan) = split_k else { return out.line("using SplitK = tile::detail::NoSplitK;") };
    out.structure("SplitKPlan", |out| {
        out.constant("AT", memory.partial_sums.offset);
        out.constant("BARRIERS_AT", memory.split_barriers.offset);
        thread_map(out, "Map", &plan.map);
        shared_tile(out, "Slot", &plan.slot, &["Map"]);
        out.flag("THREADS_USE_STAGES", !scales.is_empty() || !config.mma.is_wgmma());
        out.constant("COLUMNS_IN_RUN", plan.columns_in_run.unwrap_or(0));
        out.constant("SPLITS", plan.warps_along_k);
        out.constant("OWNERS", config.warps() / plan.warps_along_k);
        out.layout("slot", "warp", &plan.warp_slots);
        for (name, SplitLayout { within, across }) in [("owner", plan.owners), ("first_slot", plan.first_slots)] {
            let offset = format_args!("(warp & (splits - 1)) * {within} + (warp & ~(splits - 1)) * {across}");
            out.function(format_args!("tile::u32 {name}(tile::u32 warp, tile::u32 splits)"), offset);
        }
    });
    let policy = if plan.warps_along_k > 1 { "WarpSplitK<SplitKPlan>" } else { "ClusterSplitK<SplitKPlan, Scheduler>" };
    out.line(format_args!("using SplitK = tile::detail::{policy};"));
}

fn slices(out: &mut Writer, Candidate { config, accumulators, .. }: &Candidate) {
    if !config.slices_k && config.role != Role::Join {
        return out.line("using Slices = tile::detail::NoSlices;");
    }
    parts::part(out, "Slices", ("tile/gemm/slices.cuh", "Slices"), "", |out| {
        parts::register_layout(out, "Layout", &proven(accumulators.of_warp()));
        out.flag("IS_TRANSPOSED", config.is_transposed);
    });
}

fn warp_specialised(out: &mut Writer, Candidate { config, epilogue, memory, .. }: &Candidate) {
    out.include("tile/gemm/warp_specialised/schedule.cuh");
    let (consumer, producer) = config.granted_registers();
    out.constant("BARRIERS_AT", memory.barriers.offset);
    out.constant("CONSUMER_REGISTERS", consumer);
    out.constant("PRODUCER_REGISTERS", producer.unwrap_or(0));
    out.structure("Widths", |out| {
        out.constant("MIN", config.widths.min * config.mma.warp[1] / config.mma.threadblock[1]);
        out.constant("STEP", config.widths.step);
        out.constant("MAX", config.mma.warp[1]);
    });
    let base = format!("tile::detail::Consumer<KBlock, Pipeline, Scheduler, {}>", config.rows == Rows::Gathered);
    let mainloop = match config.promotion() {
        _ if !config.mma.is_wgmma() => format!("MmaSyncMainloop<{base}, {}>", config.carries_fragments()),
        _ if config.scheme.has_weights => {
            format!("RegisterWgmmaMainloop<{base}, tile::detail::DequantisedSteps<KBlock>>")
        }
        _ if config.scheme.splits_only_a() => {
            format!("RegisterWgmmaMainloop<{base}, tile::detail::SplitSteps<KBlock>>")
        }
        Promotion::AfterProducts(interval) => format!("PromotingWgmmaMainloop<{base}, {interval}, Scales>"),
        Promotion::Never | Promotion::AfterKBlocks(_) => format!("WgmmaMainloop<{base}>"),
    };
    let (offset, stages, barrier) = (config.ping_pong_offset(), config.stages, memory.ping_pong.offset);
    out.line(format_args!("using Mainloop = tile::detail::{mainloop};"));
    out.line(format_args!("using PingPong = tile::detail::PingPong<{offset}, {stages}, {barrier}>;"));
    out.line(format_args!("using Stores = tile::detail::Stores<Epilogue, Mma::N, {}>;", epilogue.defers_stores));
}
