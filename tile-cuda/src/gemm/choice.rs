//! Which route a problem gets: the one that a simple model of the card expects to be quickest.

use super::problem::Problem;
use super::{Loads, Route};

/// A multiprocessor's multiply-adds in a cycle.
const WGMMA_RATE: f64 = 2048.0;
const MMA_RATE: f64 = 1100.0;
/// The bytes that a multiprocessor takes from L2 in a cycle.
const LOAD_RATE: f64 = 48.0;
/// The results that it stores in a cycle.
const STORE_RATE: f64 = 16.0;
/// The cycles that gathering a split of K takes, beside moving the sums.
const SPLIT_CYCLES: f64 = 1500.0;

/// The quickest route that can take the problem. Any other is quicker than one that loads elements.
pub(super) fn choose<'a>(problem: &Problem, routes: &'a [Route]) -> Option<&'a Route> {
    let able = routes.iter().filter(|route| problem.suits(route));
    able.min_by_key(|route| (route.candidate.loads == Loads::Elements, cycles(problem, route) as u64))
}

/// The time of the busiest multiprocessor.
fn cycles(problem: &Problem, route: &Route) -> f64 {
    let ([m, n, k], [rows, columns, _]) = (route.candidate.tile, problem.shape());
    let waves = problem.tile_count(&route.candidate).div_ceil(route.side_by_side) as f64;
    let stages = problem.tiles(&route.candidate)[2].div_ceil(route.splits) as f64;
    let rate = if matches!(route.candidate.loads, Loads::Boxes(_)) { WGMMA_RATE } else { MMA_RATE };
    let multiplying = (m * n * k) as f64 / rate;
    let loading = problem.bytes(((m.min(rows) + n.min(columns)) * k) as i64) as f64 / LOAD_RATE;
    let storing = (m.min(rows) * n.min(columns)) as f64 / STORE_RATE;
    let splitting = if route.splits > 1 { SPLIT_CYCLES + (m * n) as f64 / 8.0 } else { 0.0 };
    waves * (stages * multiplying.hypot(loading) + splitting) + storing
}
