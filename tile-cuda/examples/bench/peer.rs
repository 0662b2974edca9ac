//! Racing a kernel against the best of cuBLAS's algorithms.

use anyhow::{Context, Result};

use crate::cublas::Algorithm;
use crate::report::Timing;
use crate::timing::{Contender, RACING, Timer};

/// The seconds spent on the heat, which all algorithms run.
const HEAT: f64 = 0.1;
/// The heat is short and runs at other clocks than the race, so more than its winner go on.
const FINALISTS: usize = 3;

/// Times `ours` beside the peer's finalists, and reports the quickest of those. `verify` sees each of them first.
pub(crate) fn race(
    timer: &Timer,
    mut ours: Contender<'_>,
    mut algorithms: Vec<Algorithm>,
    peer: &impl Fn(&Algorithm, usize) -> Result<()>,
    verify: impl Fn(&Algorithm) -> Result<()>,
    (sets, teraflops): (usize, f64),
) -> Result<Timing> {
    let contender = |&algorithm: &Algorithm| Box::new(move |set| peer(&algorithm, set)) as Contender<'_>;
    // The heuristic can offer an algorithm that then refuses to run.
    algorithms.retain(|algorithm| matches!(algorithm, Algorithm::GemmEx) || peer(algorithm, 0).is_ok());
    let heat = timer.race(&mut algorithms.iter().map(contender).collect::<Vec<_>>(), sets, HEAT);
    let finalists: Vec<_> = ranked(&algorithms, &heat.context("the peer failed")?)
        .take(FINALISTS)
        .map(|(algorithm, _)| algorithm)
        .collect();
    finalists.iter().try_for_each(verify)?;

    let mut contenders = vec![Box::new(&mut ours) as Contender<'_>];
    contenders.extend(finalists.iter().map(contender));
    let micros = timer.race(&mut contenders, sets, RACING)?;
    let (best, peer_micros) = ranked(&finalists, &micros[1..]).next().context("the peer has no algorithm")?;
    Ok(Timing { micros: micros[0], peer: best.to_string(), peer_micros, work: teraflops, rate: "TFLOP/s" })
}

fn ranked(algorithms: &[Algorithm], micros: &[f64]) -> impl Iterator<Item = (Algorithm, f64)> + use<> {
    let mut timed: Vec<_> = algorithms.iter().copied().zip(micros.iter().copied()).collect();
    timed.sort_by(|(_, left), (_, right)| left.total_cmp(right));
    timed.into_iter()
}
