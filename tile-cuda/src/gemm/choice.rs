//! Which route a problem gets: the one that a simple model of the card expects to be quickest.

use super::problem::Problem;
use super::{Loads, Route};
use crate::ElementType;

// The rates are an H100's, for a cycle. They were fitted to the times of every route on 31 shapes.

/// A multiprocessor's multiply-adds of 16-bit elements.
const WGMMA_RATE: f64 = 2048.0;
const MMA_RATE: f64 = 1100.0;
/// Where the TMA loads for `mma.sync`, no warp stops to copy or to meet the others.
const FED_MMA_RATE: f64 = 1130.0;
/// The packed weights that it makes into fragments.
const DEQUANTISING_RATE: f64 = 34.0;
/// The bytes that a multiprocessor loads.
const TMA_RATE: f64 = 72.0;
const COPY_RATE: f64 = 64.0;
/// The bytes that L2 gives the whole card under a split of K, where neighbouring blocks want different ones.
const SPLIT_L2_RATE: f64 = 2000.0;
/// The same without a split.
const L2_RATE: f64 = 6000.0;
/// The bytes that the whole card packs, and the cycles that a launch to do so adds.
const PACK_RATE: f64 = 750.0;
const PACK_CYCLES: f64 = 2500.0;
/// The results that a multiprocessor stores, and the partial sums that it joins.
const STORE_RATE: f64 = 32.0;
const JOIN_RATE: f64 = 2.0;
/// The cycles that a split of K takes, beside moving the sums.
const SPLIT_CYCLES: f64 = 3000.0;
/// A route that the model finds this many times slower than the best is not worth timing.
const HOPELESS: f64 = 4.0;

/// The quickest route that can take the problem. Any other is quicker than one that loads elements.
pub(super) fn choose<'a>(problem: &Problem, routes: &'a [Route]) -> Option<&'a Route> {
    let able = routes.iter().filter(|route| problem.suits(route));
    able.min_by_key(|route| (route.candidate.loads == Loads::Elements, cycles(problem, route) as u64))
}

/// The positions of the routes that are worth timing.
pub(super) fn contenders(problem: &Problem, routes: &[Route]) -> impl Iterator<Item = usize> {
    let most = choose(problem, routes).map_or(0.0, |route| HOPELESS * cycles(problem, route));
    (0..routes.len()).filter(move |&index| problem.suits(&routes[index]) && cycles(problem, &routes[index]) <= most)
}

/// The time of writing a packed copy of so many bytes.
pub(super) fn packing_cycles(bytes: usize) -> f64 {
    PACK_CYCLES + bytes as f64 / PACK_RATE
}

/// The time of the busiest multiprocessor.
pub(super) fn cycles(problem: &Problem, route: &Route) -> f64 {
    let (candidate, [rows, columns, depth]) = (&route.candidate, problem.shape());
    let ([m, n, k], tiles) = (candidate.tile, problem.tile_count(candidate));
    let bytes = |lines: usize, length: usize| lines as f64 * problem.bytes(length as i64) as f64;
    let slowdown = match problem.input {
        ElementType::F64 => 8.0,
        ElementType::ComplexF64 => 32.0,
        element => element.bits() as f64 / 16.0,
    };
    let work = (m * n * k) as f64 * slowdown;
    let is_double = matches!(problem.input, ElementType::F64 | ElementType::ComplexF64);
    let (multiplying, loading_rate) = match candidate.loads {
        Loads::Boxes(_) if is_double => (work / FED_MMA_RATE, TMA_RATE),
        Loads::Boxes(_) => (work / WGMMA_RATE, TMA_RATE),
        _ => (work / MMA_RATE, COPY_RATE),
    };
    // A row of packed weights is a quarter as long.
    let (dequantising, shrink) = problem.weights.map_or((0.0, 1), |_| ((m * k) as f64 / DEQUANTISING_RATE, 4));
    let (multiplying, loading) =
        (multiplying.hypot(dequantising), bytes(m.min(rows) / shrink + n.min(columns), k) / loading_rate);
    let waves = tiles.div_ceil(route.side_by_side) as f64;
    let summing = problem.tiles(candidate)[2].div_ceil(route.splits) as f64 * multiplying.hypot(loading);
    let storing = (m.min(rows) * n.min(columns)) as f64 / STORE_RATE;
    let lines = (m * candidate.cluster[0]).min(rows) / shrink + (n * candidate.cluster[1]).min(columns);
    let from_l2 = tiles as f64 * bytes(lines, depth);
    if route.splits == 1 {
        return (waves * summing).max(from_l2 / L2_RATE) + storing;
    }
    let joining = SPLIT_CYCLES + (m * n) as f64 / JOIN_RATE;
    // With packed weights most of those bytes are the activations, which all blocks share.
    let l2_rate = if problem.weights.is_some() { L2_RATE } else { SPLIT_L2_RATE };
    (waves * (summing + joining)).max(from_l2 / l2_rate + joining) + storing
}
