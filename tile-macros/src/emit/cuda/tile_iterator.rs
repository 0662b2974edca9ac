//! Prints tile iterators.

use tile_core::__private::{Major, MapPlan, Order, ThreadMapPlan, TileIteratorPlan};
use tile_core::ElementType;

use super::Writer;

/// An iterator of a schedule, whose tiles never start before the matrix. Its map is already printed under that name.
pub(crate) fn tile_iterator(
    out: &mut Writer,
    name: &str,
    (map_name, map): (&str, &ThreadMapPlan),
    element: ElementType,
    order: Order,
) {
    define(out, name, map_name, &TileIteratorPlan::new(MapPlan::of(*map), element, order), true);
}

/// The same over a factor. Its lines start and end on whole bytes whatever the element, and may be cut into groups.
pub(super) fn for_factor(
    out: &mut Writer,
    name: &str,
    (map_name, map): (&str, &ThreadMapPlan),
    element: ElementType,
    order: Order,
    group: Option<usize>,
) {
    let lines = format!("{map_name}, {}, {}", out.element(element), order.major == Major::Row);
    let window = match group {
        Some(group) => format!("GappedWindow<{lines}, {group}>"),
        None => format!("LineWindow<{lines}, true>"),
    };
    with_window(out, name, map_name, &TileIteratorPlan::new(MapPlan::of(*map), element, order), &window);
}

/// An iterator whose tiles may lie anywhere.
pub(super) fn print(out: &mut Writer, name: &str, map_name: &str, plan: &TileIteratorPlan) {
    define(out, name, map_name, plan, false);
}

fn define(out: &mut Writer, name: &str, map: &str, plan: &TileIteratorPlan, forward: bool) {
    let element = out.element(plan.element);
    let (lines_are_rows, interleave, tensor) = (plan.order.major == Major::Row, plan.order.interleave, plan.tensor);
    let window = match interleave == 1 && plan.element.bits() >= 8 && !tensor {
        true => format!("LineWindow<{map}, {element}, {lines_are_rows}, {forward}>"),
        false => format!("GroupWindow<{map}, {element}, {lines_are_rows}, {interleave}, {tensor}>"),
    };
    with_window(out, name, map, plan, &window);
}

/// An iterator of a tiled copy, whose tile lies at a multiple of its size.
pub(super) fn for_copy(out: &mut Writer, name: &str, map: &str, plan: &TileIteratorPlan) {
    let (element, lines_are_rows) = (out.element(plan.element), plan.order.major == Major::Row);
    with_window(
        out,
        name,
        map,
        plan,
        &format!("CopyWindow<{map}, {element}, {lines_are_rows}, {}>", plan.order.interleave),
    );
}

fn with_window(out: &mut Writer, name: &str, map: &str, plan: &TileIteratorPlan, window: &str) {
    out.include("tile/tile_iterator.cuh");
    let (element, [rows, columns], mask_count) = (out.element(plan.element), plan.shape(), plan.mask_count);
    out.line(format_args!(
        "using {name} = tile::detail::TileIterator<{map}, {element}, {rows}, {columns}, {mask_count},\n    \
         tile::detail::{window}>;"
    ));
}
