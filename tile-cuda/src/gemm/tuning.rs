//! Choosing a route by timing them all on the caller's own problem.

use std::sync::{Arc, OnceLock};

use super::inputs::Operands;
use super::problem::Problem;
use super::{LoadedGemm, Route, choice};
use crate::memory::RawMatrix;
use crate::scratch::Scratch;
use crate::stream::Queue;
use crate::{Buffer, Element, Kernel, KernelSpec, Matrix, MatrixLayout, Result, SliceMut, Stream};

const ROUNDS: usize = 5;
const LAUNCHES: usize = 6;
/// Clearing this much empties L2, and keeps the GPU busy until the host has queued a whole round.
const HEAD_START_BYTES: usize = 128 << 20;
/// No coarser alignment of an output changes a time.
const STAND_IN_PHASE_BYTES: usize = 128;

/// The route that was quickest on problems of one size.
#[derive(Clone, Copy)]
pub(super) struct Tuned {
    pub(super) sizes: [usize; 4],
    pub(super) route: usize,
}

/// Where a launch that only times leaves its finding.
pub(super) type Trial = Arc<OnceLock<Tuned>>;

/// Memory that a trial writes in place of the output, and that lies as far past an aligned address.
pub(super) struct StandIn {
    memory: Buffer<u8>,
    start: usize,
}

impl StandIn {
    pub(super) fn new<T: Element, L: MatrixLayout>(stream: &Stream, d: Matrix<'_, T, L>) -> Result<Self> {
        let start = d.raw().data as usize % STAND_IN_PHASE_BYTES;
        Ok(Self { memory: stream.zeros(start + d.plane().bytes.len())?, start })
    }

    fn as_mut_slice(&mut self) -> Result<SliceMut<'_, u8>> {
        self.memory.slice_mut(self.start..)
    }
}

impl<S: KernelSpec<Loaded = LoadedGemm>> Kernel<S> {
    /// Times the candidates on these arguments, and gives a kernel that takes the quickest for this M, N, K and count
    /// of batches. It keeps what this kernel was tuned for, so calls can be chained.
    ///
    /// `d` is left as it is. This waits for the stream, and for a moment allocates a copy of `d` and 128 MiB. The
    /// emulator has no times to compare, so there the choice stays the same.
    pub fn tune(&self, stream: &Stream, arguments: S::Arguments<'_>) -> Result<Self> {
        let trial = Trial::default();
        let timing = LoadedGemm { trial: Some(Arc::clone(&trial)), ..LoadedGemm::clone(&self.loaded) };
        S::enqueue(&timing, stream, arguments, Scratch::Pooled)?;
        let tuned = trial.get().into_iter().chain(&self.loaded.tuned).copied().collect();
        Ok(Self { loaded: Arc::new(LoadedGemm { trial: None, tuned, ..timing }) })
    }
}

impl LoadedGemm {
    /// The route that tuning found, if it suits this problem too.
    pub(super) fn tuned_route(&self, problem: &Problem) -> Option<&Route> {
        let tuned = self.tuned.iter().find(|tuned| tuned.sizes == problem.sizes())?;
        Some(&self.routes[tuned.route]).filter(|route| problem.suits(route))
    }

    /// Times the routes with a stand-in for the output, which `operands` must not lend for writing.
    pub(super) fn run_trial<'a>(
        &self,
        stream: &Stream,
        problem: &Problem,
        mut operands: Operands<'a>,
        (stand_in, trial): (&'a mut StandIn, &Trial),
    ) -> Result<()> {
        let Queue::Gpu(gpu) = &stream.queue else { return Ok(()) };
        let stand_in = stand_in.as_mut_slice()?;
        let problem = Problem { d: RawMatrix { data: stand_in.as_slice().address(), ..problem.d }, ..*problem };
        operands.extend([stand_in.into_operand("the stand-in for d")]);
        let mut times: Vec<_> =
            choice::contenders(&problem, &self.routes).map(|route| (route, f32::INFINITY)).collect();
        let (name, size) = (self.name, problem.sizes_in_words());
        for round in 1..=ROUNDS {
            log::info!("tuning {name} on {size}: round {round} of {ROUNDS}, {} routes", times.len());
            for (route, least) in &mut times {
                let _head_start = stream.zeros::<u8>(HEAD_START_BYTES)?;
                let launch = |_| self.enqueue(stream, &self.routes[*route], &problem, &operands);
                *least = least.min(gpu.milliseconds(|| (0..LAUNCHES).try_for_each(launch))?);
            }
        }
        if let Some((route, least)) = times.into_iter().min_by(|(_, left), (_, right)| left.total_cmp(right)) {
            let micros = 1e3 * least / LAUNCHES as f32;
            log::info!("tuned {name} on {size}: {} takes {micros:.1} µs", route_in_words(&self.routes[route]));
            trial.get_or_init(|| Tuned { sizes: problem.sizes(), route });
        }
        Ok(())
    }
}

/// Says which route a launch takes. With no logger listening, that is one comparison.
#[inline]
pub(super) fn log_choice(name: &str, problem: &Problem, route: &Route) {
    log::trace!("{name}: {} takes {}", problem.sizes_in_words(), route_in_words(route));
}

fn route_in_words(route: &Route) -> String {
    match route.splits {
        1 => route.candidate.entry.to_owned(),
        splits => format!("{} with K split in {splits}", route.candidate.entry),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Architecture, Device, RowMajor, u1};

    #[test]
    fn a_stand_in_holds_an_output_of_bits_wherever_that_starts() -> Result<()> {
        let stream = Device::emulator(Architecture::Sm80)?.stream()?;
        let bits = stream.zeros::<u1>(2048)?;
        for byte in [0, 1, 17, 127] {
            let d: Matrix<'_, u1, RowMajor> = bits.slice(8 * byte..)?.matrix(3, 11)?;
            let mut stand_in = StandIn::new(&stream, d)?;
            let memory = stand_in.as_mut_slice()?;
            assert_eq!((memory.len(), memory.as_slice().address() % 128), (5, d.raw().data % 128));
        }
        Ok(())
    }
}
