//! Prints tile iterators.

use tile_core::__private::{Major, Order};
use tile_core::ElementType;

use super::Writer;

/// `map` is the name of a thread map that is already printed.
pub(crate) fn tile_iterator(out: &mut Writer, name: &str, map: &str, element: ElementType, order: Order) {
    out.include("tile/tile_iterator.cuh");
    let element = out.element(element);
    out.line(format_args!("using {name} = tile::TileIterator<{map}, {element}, {}>;", order.major == Major::Row));
}
