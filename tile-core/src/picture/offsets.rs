//! The figure of a layout: the offset of each coordinate.

use core::fmt::{self, Write};

use super::figure::{Axis, Cell, Figure, HUES, Legend};
use crate::{Layout, Swizzle};

#[derive(Clone, Debug)]
pub(super) struct Offsets {
    pub(super) layout: Layout,
    pub(super) swizzle: Swizzle,
}

impl Offsets {
    fn rows(&self) -> usize {
        if self.layout.rank() == 1 { 1 } else { self.layout.mode(0).size() }
    }

    fn index(&self, [row, column]: [usize; 2]) -> usize {
        row + self.rows() * column
    }
}

impl Figure for Offsets {
    fn axes(&self) -> [Axis; 2] {
        let [down, across] = match self.layout.rank() {
            1 => ["", "index"],
            2 => ["mode 0", "mode 1"],
            _ => ["mode 0", "other modes"],
        };
        let (rows, columns) = (self.rows(), self.layout.size() / self.rows());
        [Axis { name: down, cells: rows, unit: 1 }, Axis { name: across, cells: columns, unit: 1 }]
    }

    fn cell(&self, at: [usize; 2]) -> Cell {
        let offset = self.swizzle.apply(self.layout.offset(self.index(at)));
        Cell::new(offset, offset / self.legend().span)
    }

    fn caption(&self, out: &mut dyn Write) -> fmt::Result {
        write!(out, "{}", self.layout)?;
        if self.swizzle == Swizzle::NONE { Ok(()) } else { write!(out, ", then {}", self.swizzle) }
    }

    fn summary(&self, out: &mut dyn Write) -> fmt::Result {
        write!(out, "size {}, with offsets below {}", self.layout.size(), self.legend().count)
    }

    fn key(&self, out: &mut dyn Write) -> fmt::Result {
        out.write_str("Each cell shows its offset.")
    }

    fn detail(&self, at: [usize; 2], out: &mut dyn Write) -> fmt::Result {
        write!(out, "index {}: offset {}", self.index(at), self.cell(at).number)
    }

    fn legend(&self) -> Legend {
        let offsets = self.swizzle.capacity(&self.layout);
        Legend { is_ramp: true, ..Legend::new("offset", offsets, offsets.div_ceil(HUES)) }
    }
}
