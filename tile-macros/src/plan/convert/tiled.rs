//! Lays out a tiled copy: which thread loads what, how it transposes that, and where it then lies in shared memory.

use tile_core::__private::{MapPlan, SharedTilePlan, ThreadMapPlan, TransposePlan};
use tile_core::{ElementType, Violation};

use super::digits::{self, Digit, in_common, without};
use super::{Conversion, unsigned};

const WORD_BITS: usize = 32;
/// The digits of the 8 lanes whose vectors make one line of the cache.
const LINE_DIGITS: usize = 3;
/// The stores that a thread makes between loads from shared memory.
const STEP_ACCESSES: usize = 8;

pub(crate) struct Tiled {
    /// Over the source, in vectors.
    pub(crate) load: ThreadMapPlan,
    /// What is done to each part of a loaded fragment. Its element may stand for several that stay together.
    pub(crate) transpose: Option<TransposePlan>,
    /// Over `shared`, for the transposed fragment.
    pub(crate) scatter: ThreadMapPlan,
    /// The tile in the destination's order.
    pub(crate) shared: SharedTilePlan,
    /// Over `shared` and the destination: in vectors, in words, and in elements or bytes, as far as those differ.
    pub(crate) stores: Vec<MapPlan>,
}

impl Tiled {
    /// The tile holds whole groups and whole vectors of both orders.
    pub(super) fn new(conversion: &Conversion, tile: [usize; 2], threads: usize) -> Result<Self, Violation> {
        let Conversion { element, source, destination, .. } = *conversion;
        let elements_in = |bits: usize| (bits / element.bits()).max(1);
        let [in_vector, in_word] =
            [ThreadMapPlan::MAX_ACCESS_BITS, WORD_BITS].map(|bits| elements_in(bits).ilog2() as usize);
        let [from, to] = [source, destination].map(|order| digits::in_order(order, tile));
        let (mut held, lanes) = deal(&from, &to, [in_word, in_vector], threads.ilog2() as usize);
        let load = digits::thread_map(source, tile, &lanes, &held, in_vector)?;

        let transpose = transpose(element, &mut held, &to[..in_vector])?;
        let scatter = digits::thread_map(destination, tile, &lanes, &held, in_common(&held, &to[..in_vector]))?;

        let shape = destination.lines(tile);
        let mut widths = [ThreadMapPlan::MAX_ACCESS_BITS, WORD_BITS, 8].map(elements_in).to_vec();
        widths.dedup();
        let store = |width| {
            let plan = MapPlan::stripmined(shape, threads, width)?;
            Ok(MapPlan { steps: plan.map.accesses.count().div_ceil(STEP_ACCESSES), ..plan })
        };
        let stores = widths.into_iter().map(store).collect::<Result<Vec<_>, Violation>>()?;

        // For a few pairs of small groups no one swizzle avoids every conflict. Those only cost time.
        let plain = SharedTilePlan::lines(element, shape, shape[0])?;
        let shared = plain.swizzled_for(&[scatter, stores[0].map]).unwrap_or(plain);
        Ok(Self { load, transpose, scatter, shared, stores })
    }
}

/// Shares the digits between a thread's fragment and the number of the thread, which has `thread_digits`.
fn deal(
    from: &[Digit],
    to: &[Digit],
    [in_word, in_vector]: [usize; 2],
    thread_digits: usize,
) -> (Vec<Digit>, Vec<Digit>) {
    let (mut held, room) = (from[..in_vector].to_vec(), from.len() - thread_digits);
    // Beside a vector of the source, a thread wants a word of the destination. It may have more of the destination's
    // vector only if its neighbours then still read whole lines of the cache.
    held.extend(without(&to[..in_word], &held));
    let mut lanes = without(from, &held)[..LINE_DIGITS].to_vec();
    held.extend(without(&to[..in_vector], &held).into_iter().take_while(|digit| !lanes.contains(digit)));
    held.truncate(room);
    // The next lanes complete that vector, so that a warp's narrow stores to shared memory fill whole vectors.
    lanes.extend(without(&without(&to[..in_vector], &held), &lanes));
    lanes.extend(without(&without(from, &held), &lanes));
    held.extend(lanes.split_off(thread_digits));
    (held, lanes)
}

/// Makes `held` start with more of the digits of `vector`, if it can. Those that it already starts with move as one.
fn transpose(element: ElementType, held: &mut [Digit], vector: &[Digit]) -> Result<Option<TransposePlan>, Violation> {
    let unit = in_common(held, vector);
    let (held, wanted) = (&mut held[unit..], &vector[unit..]);
    let Some(before) = held.iter().position(|digit| Some(digit) == wanted.first()) else { return Ok(None) };
    let run = in_common(&held[before..], wanted);
    held[..before + run].rotate_left(before);
    TransposePlan::new(unsigned(element.bits() << unit).unwrap_or(element), 1 << run, 1 << before).map(Some)
}
