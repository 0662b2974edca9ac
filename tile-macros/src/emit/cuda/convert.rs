//! Prints a copy between two orders: a `Plan` of its parts, and a kernel that runs a schedule on it.

use tile_core::__private::{Major, MapPlan, Order, Places, TileIteratorPlan};

use super::shared_tile::shared_tile;
use super::{Writer, guarded, thread_map, tile_iterator, transpose};
use crate::plan::convert::{Conversion, ConvertPlan, Schedule, Tiled};

/// The name and the whole source of the copy that aligns a `Gemm`'s factors. Specs whose factors are of one width have
/// the same text, and so compile it once.
pub(crate) fn realign(plan: &ConvertPlan) -> (String, String) {
    let (entry, mut out) = (realign_entry(plan), Writer::default());
    kernel(&mut out, &entry, plan);
    let text = guarded(&entry, &out.finish());
    (entry, text)
}

pub(crate) fn realign_entry(plan: &ConvertPlan) -> String {
    format!("tile_realign_{}bits", plan.conversion.element.bits())
}

/// Prints the kernel called `entry`.
pub(super) fn kernel(out: &mut Writer, entry: &str, plan: &ConvertPlan) {
    let (conversion, parts) = (&plan.conversion, format!("{entry}_parts::Plan"));
    out.include("tile/copy/schedule.cuh");
    out.block(format_args!("namespace {entry}_parts"), |out| {
        out.structure("Plan", |out| {
            out.constant("ROWS", plan.tile[0]);
            out.constant("COLUMNS", plan.tile[1]);
            out.flag("LINES_ARE_ROWS", conversion.destination.major == Major::Row);
            out.flag("CONJUGATES", conversion.conjugate);
            match &plan.schedule {
                Schedule::Tiled(tiled) => tiled_parts(out, conversion, tiled),
                Schedule::Elements { starts, visits } => element_parts(out, conversion, starts, visits),
            }
        });
    });
    let schedule = match &plan.schedule {
        Schedule::Tiled(tiled) => {
            let stores: String = tiled.stores.iter().map(|map| format!(", Plan::Store{}", width(map))).collect();
            format!("tiled_copy<Plan{stores}>")
        }
        Schedule::Elements { .. } => "element_copy<Plan>".to_owned(),
    };
    let (element, threads, blocks) = (out.element(conversion.element), plan.threads, plan.resident_blocks());
    out.block(
        format_args!("TILE_KERNEL({entry}, tile::detail::CopyParameters<{element}>, {threads}, {blocks})"),
        |out| {
            out.line(format_args!("using Plan = {parts};"));
            out.line(format_args!("tile::detail::{schedule}(parameters);"));
        },
    );
}

fn width(plan: &MapPlan) -> usize {
    plan.map.elements_per_access
}

fn tiled_parts(out: &mut Writer, conversion: &Conversion, tiled: &Tiled) {
    let iterator = |out: &mut Writer, name: &str, map_name: &str, map: MapPlan, order| {
        out.blank();
        thread_map::print(out, map_name, &map);
        tile_iterator::for_copy(out, name, map_name, &TileIteratorPlan::new(map, conversion.element, order));
    };
    out.flag("TRANSPOSES", tiled.transpose.is_some());
    iterator(out, "Load", "Read", MapPlan::of(tiled.load), conversion.source);
    if let Some(plan) = &tiled.transpose {
        transpose::print(out, "Transpose", plan);
    }
    thread_map::thread_map(out, "Scatter", &tiled.scatter);
    let gathers: Vec<_> = tiled.stores.iter().map(|map| format!("Gather{}", width(map))).collect();
    for (map, gather) in tiled.stores.iter().zip(&gathers) {
        iterator(out, &format!("Store{}", width(map)), gather, *map, conversion.destination);
    }
    let accesses: Vec<_> = gathers.iter().map(String::as_str).chain(["Scatter"]).collect();
    shared_tile(out, "Shared", &tiled.shared, &accesses);
}

fn element_parts(out: &mut Writer, conversion: &Conversion, starts: &Places, visits: &Places) {
    out.constant("VISITS", visits.count());
    out.places("Coordinate", "start", "thread", starts);
    out.places("Coordinate", "delta", "visit", visits);
    out.structure("Single", |out| {
        out.constant("ELEMENTS_PER_ACCESS", 1);
        out.places("Place", "delta", "access", &Places::ORIGIN);
    });
    let element = out.element(conversion.element);
    for (name, Order { major, interleave }) in [("Source", conversion.source), ("Destination", conversion.destination)]
    {
        let lines_are_rows = major == Major::Row;
        out.line(format_args!(
            "using {name} = tile::detail::GroupWindow<Single, {element}, {lines_are_rows}, {interleave}, false>;"
        ));
    }
}
