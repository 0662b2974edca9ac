//! Racing a kernel against the best of cuBLAS's algorithms.

use anyhow::{Context, Result};

use crate::cublas::Algorithm;
use crate::report::Timing;
use crate::timing::{Contender, RACING, Timer};

/// The seconds spent on the heat, which all algorithms run.
const HEAT: f64 = 0.1;
/// The heat is short and runs at other clocks than the race, so more than its winner go on.
const FINALISTS: usize = 3;
/// A launch this long is timed well enough by itself, and a heat of such launches would take seconds.
const LONG_MICROS: f64 = 2000.0;
/// Fewer finalists race where one launch of each would take longer than this in all.
const ROUND_MICROS: f64 = 30_000.0;

/// Times `ours` beside the peer's finalists, and reports the quickest of those. `verify` sees each of them first, and
/// may give its error.
pub(crate) fn race(
    timer: &Timer,
    mut ours: Contender<'_>,
    algorithms: Vec<Algorithm>,
    peer: &impl Fn(&Algorithm, usize) -> Result<()>,
    verify: impl Fn(&Algorithm) -> Result<Option<f64>>,
    (sets, teraflops): (usize, f64),
) -> Result<Timing> {
    let contender = |&algorithm: &Algorithm| Box::new(move |set| peer(&algorithm, set)) as Contender<'_>;
    let mut field = Vec::new();
    for algorithm in algorithms {
        match timer.estimate(&mut contender(&algorithm)) {
            Ok(micros) => field.push((algorithm, micros)),
            // The heuristic can offer an algorithm that then refuses to run.
            Err(_) if matches!(algorithm, Algorithm::Lt { .. }) => {}
            Err(error) => return Err(error.context("the peer failed")),
        }
    }
    let quickest = field.iter().map(|&(_, micros)| micros).reduce(f64::min).context("the peer has no algorithm")?;
    if quickest < LONG_MICROS {
        let mut contenders: Vec<_> = field.iter().map(|(algorithm, _)| contender(algorithm)).collect();
        let heat = timer.race(&mut contenders, sets, HEAT).context("the peer failed")?;
        field.iter_mut().zip(heat).for_each(|((_, micros), timed)| *micros = timed);
    }
    field.sort_by(|(_, left), (_, right)| left.total_cmp(right));
    field.truncate(((ROUND_MICROS / quickest) as usize).clamp(1, FINALISTS));
    let verified = |(algorithm, _): &(Algorithm, f64)| verify(algorithm).with_context(|| format!("with {algorithm}"));
    let errors: Vec<_> = field.iter().map(verified).collect::<Result<_>>()?;

    let mut contenders = vec![Box::new(&mut ours) as Contender<'_>];
    contenders.extend(field.iter().map(|(algorithm, _)| contender(algorithm)));
    let timed = timer.race(&mut contenders, sets, RACING)?;
    let (micros, theirs) = (timed[0], &timed[1..]);
    let best = (0..field.len()).fold(0, |best, next| if theirs[next] < theirs[best] { next } else { best });
    let (peer, peer_micros, peer_error) = (field[best].0.to_string(), theirs[best], errors[best]);
    Ok(Timing { micros, peer, peer_micros, peer_error, work: teraflops, rate: "TFLOP/s" })
}
