//! Plans a `Convert`: chooses its tile, and the schedule that copies one.

pub(super) mod digits;
mod tiled;

use tile_core::__private::{Order, Places, ThreadMapPlan};
use tile_core::{ElementType, Violation};

pub(crate) use self::tiled::Tiled;
use super::{Fields, Reader};
use crate::check;
use crate::report::Outcome;

/// What a thread copies: enough vectors for a register transpose of 4-bit elements.
const THREAD_BITS: usize = 8 * ThreadMapPlan::MAX_ACCESS_BITS;
/// From a warp's worth to what every architecture has room for.
pub(crate) const TILE_BITS: [usize; 2] = [32 * THREAD_BITS, 512 * THREAD_BITS];
const PLANNED_TILE_BITS: usize = 256 * THREAD_BITS;
/// A line of a tile is no quicker to read, or to write, for being longer than these.
const LONG_READ_BITS: usize = 8 * 256;
const LONG_LINE_BITS: usize = 8 * 512;

/// What a copy does.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Conversion {
    pub(crate) element: ElementType,
    pub(crate) source: Order,
    pub(crate) destination: Order,
    pub(crate) conjugate: bool,
}

pub(crate) struct ConvertPlan {
    pub(crate) conversion: Conversion,
    /// The `[rows, columns]` that a block copies.
    pub(crate) tile: [usize; 2],
    pub(crate) threads: usize,
    pub(crate) schedule: Schedule,
}

#[allow(clippy::large_enum_variant)]
pub(crate) enum Schedule {
    Tiled(Tiled),
    /// Each thread copies the element at its start plus each visit, both as `[row, column]`.
    Elements {
        starts: Places,
        visits: Places,
    },
}

pub(super) fn plan(fields: &mut Fields) -> Outcome<ConvertPlan> {
    let [source, destination] = ["source", "destination"].map(|name| fields.required(name, Reader::matrix));
    let conjugate = fields.optional("conjugate", Reader::boolean);
    let tile = fields.optional("threadblock_shape", Reader::shape);
    let finished = fields.finish();
    let ((element, source), (written, destination)) = (source?, destination?);
    let conversion = Conversion { element, source, destination, conjugate: conjugate.unwrap_or(None) == Some(true) };
    fields.blame_all(check::convert::request(&conversion, written, tile.unwrap_or(None)))?;
    finished.and(conjugate)?;
    ConvertPlan::new(conversion, tile?).map_err(|violation| fields.blame(violation))
}

impl ConvertPlan {
    /// The request has passed its checks.
    pub(crate) fn new(conversion: Conversion, tile: Option<[usize; 2]>) -> Result<Self, Violation> {
        let least = conversion.least_tile();
        let tile = tile.unwrap_or_else(|| conversion.grown(least.unwrap_or([1, 1])));
        let threads = tile[0] * tile[1] * conversion.element.bits() / THREAD_BITS;
        let schedule = match least {
            Some(_) => Schedule::Tiled(Tiled::new(&conversion, tile, threads)?),
            None => {
                let digits = digits::in_order(conversion.destination, tile);
                let (starts, visits) = digits.split_at(threads.ilog2() as usize);
                Schedule::Elements {
                    starts: digits::places(starts.to_vec())?,
                    visits: digits::places(visits.to_vec())?,
                }
            }
        };
        Ok(Self { conversion, tile, threads, schedule })
    }

    /// The copy that gives lines of `element` another stride. It depends only on the element's width.
    pub(crate) fn realign(element: ElementType) -> Result<Self, Violation> {
        let element = unsigned(element.bits()).unwrap_or(element);
        Self::new(
            Conversion { element, source: Order::ROW_MAJOR, destination: Order::ROW_MAJOR, conjugate: false },
            None,
        )
    }

    /// How many blocks a multiprocessor should have registers for. More would spill, and are no quicker.
    pub(crate) fn resident_blocks(&self) -> usize {
        (768 / self.threads).min(6)
    }

    pub(crate) fn shared_bytes(&self) -> usize {
        match &self.schedule {
            Schedule::Tiled(tiled) => tiled.shared.bytes(),
            Schedule::Elements { .. } => 0,
        }
    }
}

impl Conversion {
    /// The smallest tile of whole groups and whole vectors of both orders, if a tiled copy can have one.
    pub(crate) fn least_tile(&self) -> Option<[usize; 2]> {
        let (orders, vector) = ([self.source, self.destination], ThreadMapPlan::MAX_ACCESS_BITS / self.element.bits());
        let [first, second] = orders.map(|order| order.orient([vector.div_ceil(order.interleave), order.interleave]));
        let tile = [0, 1].map(|axis| first[axis].max(second[axis]));
        let fits = tile[0] * tile[1] * self.element.bits() <= PLANNED_TILE_BITS;
        (fits && orders.iter().all(|order| order.interleave.is_power_of_two())).then_some(tile)
    }

    /// Doubles the shorter of the two orders' lines until both are long, and then the shorter side.
    fn grown(&self, mut tile: [usize; 2]) -> [usize; 2] {
        let bits = self.element.bits();
        while tile[0] * tile[1] * bits < PLANNED_TILE_BITS {
            let line_bits = |order: &Order| match order.orient(tile) {
                [along, across] if across >= order.interleave => along * order.interleave * bits,
                [_, across] => across * bits,
            };
            let reads_first = line_bits(&self.source) < LONG_READ_BITS;
            let orders = if reads_first { [self.source, self.destination] } else { [self.destination, self.source] };
            let short = orders.into_iter().min_by_key(line_bits);
            let factors = match short.filter(|order| line_bits(order) < LONG_LINE_BITS) {
                Some(order) if order.orient(tile)[1] < order.interleave => order.orient([1, 2]),
                Some(order) => order.orient([2, 1]),
                None if tile[0] < tile[1] => [2, 1],
                None => [1, 2],
            };
            tile = [tile[0] * factors[0], tile[1] * factors[1]];
        }
        tile
    }
}

pub(super) fn unsigned(bits: usize) -> Option<ElementType> {
    use ElementType::{U4, U8, U16, U32, U64};
    [U4, U8, U16, U32, U64].into_iter().find(|unsigned| unsigned.bits() == bits)
}
