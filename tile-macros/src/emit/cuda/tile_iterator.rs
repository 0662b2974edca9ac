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

/// An iterator whose tiles may lie anywhere.
pub(super) fn print(out: &mut Writer, name: &str, map_name: &str, plan: &TileIteratorPlan) {
    define(out, name, map_name, plan, false);
}

fn define(out: &mut Writer, name: &str, map: &str, plan: &TileIteratorPlan, forward: bool) {
    out.include("tile/tile_iterator.cuh");
    let (element, [rows, columns], mask_count) = (out.element(plan.element), plan.shape(), plan.mask_count);
    let (lines_are_rows, interleave, tensor) = (plan.order.major == Major::Row, plan.order.interleave, plan.tensor);
    let window = match interleave == 1 && plan.element.bits() >= 8 && !tensor {
        true => format!("LineWindow<{map}, {element}, {lines_are_rows}, {forward}>"),
        false => format!("GroupWindow<{map}, {element}, {lines_are_rows}, {interleave}, {tensor}>"),
    };
    out.line(format_args!(
        "using {name} = tile::detail::TileIterator<{map}, {element}, {rows}, {columns}, {mask_count},\n    \
         tile::detail::{window}>;"
    ));
}
