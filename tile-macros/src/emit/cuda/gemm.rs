//! Prints a `Gemm`: for each candidate its parts, a `Plan` that gathers them, and a kernel that runs a schedule on it.

use tile_core::__private::{BoxPlan, Format, Operand, Order, Tiling, WeightOrder};
use tile_core::Architecture;

use super::epilogue::epilogue;
use super::operator::{mma_members, wgmma_members};
use super::shared_tile::shared_tile;
use super::thread_map::{matrix_load, thread_map};
use super::tile_iterator::for_factor;
use super::{Writer, function, layout};
use crate::plan::gemm::{Candidate, Feed, Fetch, Fill, GemmPlan, OperandPlan, WeightsFeed};

/// The name of a candidate's kernel. It says what the kernel is to whoever reads a profile.
pub(crate) fn entry(item: &str, candidate: &Candidate) -> String {
    let tiling = candidate.tiling();
    let [m, n, k] = tiling.threadblock;
    let schedule = if tiling.is_wgmma() {
        "wgmma"
    } else if tiling.is_fed {
        "tma_mma"
    } else if has_wide_f64(tiling) {
        "wide_mma"
    } else {
        "mma"
    };
    let alignment = if candidate.choice.aligned { "" } else { "_unaligned" };
    format!("{item}_{schedule}_{m}x{n}x{k}_{}stages{alignment}", tiling.stages)
}

/// Whether it has an f64 operator that the older cards lack. Those get a kernel of the same tile with another.
fn has_wide_f64(tiling: &Tiling) -> bool {
    let operator = tiling.whole.unwrap_or(tiling.operator);
    operator.format() == Format::F64 && !operator.runs_on(Architecture::Sm80)
}

pub(crate) fn gemm(out: &mut Writer, item: &str, plan: &GemmPlan) {
    out.structure(function_name(item), |out| function::members(out, &plan.request.epilogue));
    out.blank();
    out.comment("Define TILE_CANDIDATE to compile only the kernel of that number.");
    for (number, candidate) in plan.candidates.iter().enumerate() {
        let (tiling, entry) = (candidate.tiling(), entry(item, candidate));
        let (condition, schedule) = match tiling.is_warp_specialised() {
            true => (" && TILE_HAS_WGMMA", "warp_specialised_gemm"),
            false if has_wide_f64(tiling) => {
                (" && (!defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900)", "multistage_gemm")
            }
            false => ("", "multistage_gemm"),
        };
        out.blank();
        out.line(format_args!("#if (!defined(TILE_CANDIDATE) || TILE_CANDIDATE == {number}){condition}"));
        out.block(format_args!("namespace {entry}_parts"), |out| parts(out, item, candidate));
        let (plan, threads, blocks) = (format!("{entry}_parts::Plan"), tiling.threads(), tiling.resident);
        out.block(format_args!("TILE_KERNEL({entry}, {plan}::Parameters, {threads}, {blocks})"), |out| {
            out.line(format_args!("tile::detail::{schedule}<{plan}>(parameters);"));
        });
        out.line("#endif");
    }
    out.line(format_args!("\n#ifndef TILE_CANDIDATE\n{}#endif", super::preparation(&plan.preparation)));
}

fn function_name(item: &str) -> String {
    format!("{item}_function")
}

fn parts(out: &mut Writer, item: &str, candidate: &Candidate) {
    let tiling = candidate.tiling();
    out.structure("Plan", |out| {
        for (name, shape) in [("TILE", tiling.threadblock), ("OPERATORS", tiling.operators())] {
            ["M", "N", "K"].iter().zip(shape).for_each(|(axis, size)| out.constant(&format!("{name}_{axis}"), size));
        }
        out.constant("THREADS", tiling.threads());
        out.constant("STAGES", tiling.stages);
        out.constant("STAGE_BYTES", tiling.stage_bytes());
        out.constant("B_AT", tiling.stage_parts()[0]);
        out.flag("HAS_WEIGHTS", tiling.scheme.has_weights);
        terms(out, tiling);
        totals(out, tiling);
        match tiling.is_warp_specialised() {
            true => warp_specialised(out, candidate),
            false => multistage(out, candidate),
        }
        operand(out, "A", &candidate.a, tiling);
        operand(out, "B", &candidate.b, tiling);
        if let Some(partial) = &candidate.partial {
            out.blank();
            thread_map(out, "PartialMap", &partial.map);
            shared_tile(out, "Partial", &partial.slot, &["PartialMap"]);
        }
        let function = match tiling.scheme.is_scaled {
            true => format!("tile::detail::Rescaled<{}>", function_name(item)),
            false => function_name(item),
        };
        epilogue(out, &function, &candidate.epilogue, &candidate.budget);
    });
}

/// The steps of k that each operator of a stage takes from A and from B.
fn terms(out: &mut Writer, tiling: &Tiling) {
    out.constant("TERMS", tiling.terms());
    for (side, name) in ["a", "b"].into_iter().enumerate() {
        let steps: Vec<_> = (0..tiling.terms()).map(|term| tiling.term(term)[side].to_string()).collect();
        out.block(format_args!("static TILE_DEVICE int step_of_{name}(int term)"), |out| {
            out.line(format_args!("constexpr int STEPS[] = {{{}}};\nreturn STEPS[term];", steps.join(", ")));
        });
    }
}

fn totals(out: &mut Writer, tiling: &Tiling) {
    out.constant("PLANES", tiling.scheme.planes());
    out.constant("EXPANSION", tiling.scheme.expansion());
    out.constant("INTERVAL", tiling.interval().unwrap_or(0));
    if tiling.scheme.expansion() > 1 {
        let (real, [a, b]) = tiling.stacked_slots();
        out.layout("stacked_slot", "index", &real);
        out.constant("IMAGINARY_A", a);
        out.constant("IMAGINARY_B", b);
    }
}

fn multistage(out: &mut Writer, candidate: &Candidate) {
    out.include("tile/gemm/multistage/schedule.cuh");
    let elements = [candidate.a.shared.element, candidate.b.shared.element, candidate.epilogue.output.element()];
    let [a, b, d] = elements.map(|element| out.element(element));
    out.constant("WARPS_K", candidate.tiling().warps()[2]);
    out.flag("ALIGNED", candidate.choice.aligned);
    parameters(out, candidate, &format!("MultistageParameters<{a}, {b}, {d}>"), "tile::Matrix<const tile::u32>");
    mma_operators(out, candidate);
}

fn mma_operators(out: &mut Writer, candidate: &Candidate) {
    let operator = candidate.tiling().operator;
    let part = out.element(candidate.b.shared.element.complex_part().unwrap_or(candidate.b.shared.element));
    out.line(format_args!("using Part = {part};"));
    out.constant("A_VALUES", operator.values(Operand::A));
    out.constant("B_VALUES", operator.values(Operand::B));
    out.flag("MULTIPLIES_WHOLE", candidate.tiling().whole.is_some());
    if let Some(whole) = candidate.tiling().whole {
        out.structure("WholeOperator", |out| mma_members(out, whole));
    }
    out.structure("Operator", |out| mma_members(out, operator));
}

fn warp_specialised(out: &mut Writer, candidate: &Candidate) {
    out.include("tile/gemm/warp_specialised/schedule.cuh");
    let (tiling, output) = (candidate.tiling(), out.element(candidate.epilogue.output.element()));
    let (consumer, producer) = tiling.granted_registers();
    out.constant("BARRIERS_AT", candidate.budget.barriers_at);
    out.constant("CONSUMER_REGISTERS", consumer);
    out.constant("PRODUCER_REGISTERS", producer.unwrap_or(0));
    out.constant("TURN", tiling.turn().unwrap_or(0));
    out.constant("LAG", candidate.budget.lag);
    out.flag("DEFERS_STORES", candidate.budget.defers_stores);
    out.flag("SPLITS_K", candidate.choice.most_splits > 1);
    parameters(out, candidate, &format!("WarpSpecialisedParameters<{output}>"), "tile::detail::TensorMap");
    out.flag("FETCHES", tiling.is_fed);
    cluster(out, tiling);
    if tiling.is_fed {
        return mma_operators(out, candidate);
    }
    let transposed = [&candidate.a, &candidate.b].map(|operand| match operand.feed {
        Feed::Hardware { descriptor, .. } => Some(descriptor.transposed),
        _ => None,
    });
    out.structure("Operator", |out| wgmma_members(out, tiling.operator, transposed));
}

/// `scales` is the type in which the schedule takes those of packed weights.
fn parameters(out: &mut Writer, candidate: &Candidate, schedule: &str, scales: &str) {
    match candidate.tiling().scheme.has_weights {
        true => {
            out.line(format_args!("using Parameters = tile::detail::WithScales<tile::detail::{schedule}, {scales}>;"))
        }
        false => out.line(format_args!("using Parameters = tile::detail::{schedule};")),
    }
}

/// A block's seat in its team, and the masks of the members that share its row or its column of seats.
fn cluster(out: &mut Writer, tiling: &Tiling) {
    let seats = tiling.seats();
    out.constant("CLUSTER_M", tiling.cluster[0]);
    out.constant("CLUSTER_N", tiling.cluster[1]);
    out.places("Coordinate", "seat", "member", &seats);
    for (axis, name) in ["row", "column"].into_iter().enumerate() {
        let first: usize = (0..seats.count()).filter(|&rank| seats.at(rank)[axis] == 0).map(|rank| 1 << rank).sum();
        let shift = layout::offset(&seats.axes[axis].right_inverse(), name);
        out.function(
            format_args!("tile::u32 members_in_{name}(tile::u32 {name})"),
            format_args!("{first:#b} << ({shift})"),
        );
    }
}

fn operand(out: &mut Writer, name: &str, plan: &OperandPlan, tiling: &Tiling) {
    out.blank();
    let shared = format!("Shared{name}");
    match &plan.feed {
        Feed::Threads { copy, fetch, conjugates, group } => {
            let [copy_name, fetch_name] = ["Copy", "Fetch"].map(|part| format!("{part}{name}"));
            thread_map(out, &copy_name, copy);
            for_factor(out, &format!("Load{name}"), (&copy_name, copy), plan.shared.element, plan.order, *group);
            fragments(out, name, fetch, *conjugates);
            shared_tile(out, &shared, &plan.shared, &[&copy_name, &fetch_name]);
        }
        Feed::Fed { boxes, transposed, fetch, conjugates } => {
            print_boxes(out, name, boxes, 1, *transposed);
            fragments(out, name, fetch, *conjugates);
            shared_tile(out, &shared, &plan.shared, &[&format!("Fetch{name}")]);
        }
        Feed::Hardware { boxes, sharers, descriptor, operands } => {
            print_boxes(out, name, boxes, *sharers, descriptor.transposed);
            out.structure(format_args!("Operands{name}"), |out| {
                out.line(format_args!("static constexpr tile::u64 DESCRIPTOR = {:#018x}ull;", descriptor.encoded()));
                out.places("Place", "start", "warpgroup", &operands.threads);
                out.places("Place", "delta", "index", &operands.accesses);
            });
            shared_tile(out, &shared, &plan.shared, &[]);
        }
        Feed::Weights(feed) => weights(out, feed, tiling),
    }
}

fn print_boxes(out: &mut Writer, name: &str, boxes: &BoxPlan, sharers: usize, transposed: bool) {
    out.structure(format_args!("Boxes{name}"), |out| {
        out.constant("BOXES", boxes.origins.count());
        out.constant("SHARERS", sharers);
        out.flag("TRANSPOSED", transposed);
        out.places("Place", "origin", "box", &boxes.origins);
    });
}

/// The words take the place of A. Each block loads its own, which are few beside the activations.
fn weights(out: &mut Writer, feed: &WeightsFeed, tiling: &Tiling) {
    out.constant("BLOCK_DEPTH", WeightOrder::EXTENT[1]);
    out.constant("WORDS_PER_COLUMN", WeightOrder::WORDS / WeightOrder::EXTENT[0]);
    out.constant("LEAST_GROUP", WeightOrder::LEAST_GROUP);
    out.constant("BIAS", WeightOrder::bias(tiling.scheme.element).into());
    out.layout("register_nibble", "index", &feed.plan.register_nibbles);
    out.layout("register_scale", "index", &feed.plan.register_scales);
    out.layout("warp_depth", "warp", &feed.plan.warp_depths);
    for (name, (tile, fill)) in ["A", "Scales"].into_iter().zip(feed.tiles()) {
        let [copy_name, fetch_name, shared] = ["Copy", "Fetch", "Shared"].map(|part| format!("{part}{name}"));
        thread_map(out, &fetch_name, &tile.fetch);
        match fill {
            Fill::Threads(copy) => {
                thread_map(out, &copy_name, copy);
                for_factor(
                    out,
                    &format!("Load{name}"),
                    (&copy_name, copy),
                    tile.shared.element,
                    Order::ROW_MAJOR,
                    None,
                );
                shared_tile(out, &shared, &tile.shared, &[&copy_name, &fetch_name]);
            }
            Fill::Boxes(boxes) => {
                print_boxes(out, name, boxes, 1, true);
                shared_tile(out, &shared, &tile.shared, &[&fetch_name]);
            }
        }
    }
}

fn fragments(out: &mut Writer, name: &str, fetch: &Fetch, conjugates: bool) {
    let fetch_name = format!("Fetch{name}");
    match fetch {
        Fetch::Matrices(load) => matrix_load(out, &fetch_name, load),
        Fetch::Elements(map) => thread_map(out, &fetch_name, map),
    }
    out.flag(&format!("CONJUGATES_{name}"), conjugates);
}
