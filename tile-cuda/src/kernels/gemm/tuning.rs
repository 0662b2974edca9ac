//! Chooses a configuration by timing them all on the caller's own problem.

use std::sync::Arc;
use std::time::Duration;

use tile_core::__private::RawMatrix;

use super::inputs::MemoryList;
use super::problem::Problem;
use super::{LoadedGemm, parameters};
use crate::runtime::scratch::Scratch;
use crate::runtime::stream::Queue;
use crate::{Buffer, Element, Kernel, KernelSpec, Matrix, MatrixLayout, Result, SliceMut, Stream};

const ROUNDS: usize = 5;
const LAUNCHES: usize = 6;
/// Clearing this much empties L2, and keeps the GPU busy until the host has queued a whole round.
const HEAD_START_BYTES: usize = 128 << 20;
/// No coarser alignment of an output changes a time.
const STAND_IN_PHASE_BYTES: usize = 128;

/// Memory that tuning writes in place of the output, and that lies as far past an aligned address.
struct StandIn {
    memory: Buffer<u8>,
    start: usize,
}

impl StandIn {
    fn new<T: Element, L: MatrixLayout>(stream: &Stream, d: Matrix<'_, T, L>) -> Result<Self> {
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
        stream.refuse_capture("tuning")?;
        let mut loaded = LoadedGemm::clone(&self.loaded);
        let finding = Arc::clone(loaded.selector.finding.insert(Arc::default()));
        S::enqueue(&loaded, stream, arguments, Scratch::Pooled)?;
        loaded.selector.finding = None;
        loaded.selector.tuned.splice(..0, finding.get().copied());
        Ok(Self { loaded: Arc::new(loaded) })
    }
}

impl LoadedGemm {
    /// Times the configurations with a stand-in for the output. `memory` has all of the problem's but that.
    pub(super) fn time_configurations<T: Element, L: MatrixLayout>(
        &self,
        stream: &Stream,
        problem: &Problem,
        memory: MemoryList<'_>,
        d: Matrix<'_, T, L>,
    ) -> Result<()> {
        let mut stand_in = StandIn::new(stream, d)?;
        let (Queue::Gpu(_), Some(finding)) = (&stream.queue, &self.selector.finding) else { return Ok(()) };
        // Bound anew, the list can take borrows that end here.
        let (stand_in, mut memory) = (stand_in.as_mut_slice()?, memory);
        let problem = Problem { d: RawMatrix { data: stand_in.as_slice().address(), ..problem.d }, ..*problem };
        let mut times: Vec<_> =
            self.selector.contenders(&problem).into_iter().map(|way| (way, Duration::MAX)).collect();
        let most_bytes = times.iter().map(|((_, choice), _)| choice.scratch_bytes(&problem)).max();
        let mut partial_sums = stream.zeros::<u8>(most_bytes.unwrap_or(0))?;
        let address = partial_sums.as_slice().address();
        memory.extend([d.operand("d"), stand_in.into_operand("the stand-in for d")]);
        memory.extend([partial_sums.as_mut_slice().into_operand("scratch")]);
        let (name, size) = (self.name, problem.sizes_in_words());
        for round in 1..=ROUNDS {
            log::info!("tuning {name} on {size}: round {round} of {ROUNDS}, {} configurations", times.len());
            for ((_, choice), least) in &mut times {
                let (_head_start, way) = (stream.zeros::<u8>(HEAD_START_BYTES)?, (*choice, address));
                // SAFETY: a contender suits the problem, the stand-in is as long as the output that it replaces, and
                // the partial sums have room for any contender's.
                let launch =
                    |_| unsafe { parameters::launch((&self.device, stream), way, &problem, memory.as_slice()) };
                let start = stream.record()?;
                (0..LAUNCHES).try_for_each(launch)?;
                *least = stream.record()?.duration_since(&start)?.min(*least);
            }
        }
        if let Some(((tuned, choice), least)) = times.into_iter().min_by_key(|&(_, least)| least) {
            let micros = 1e6 * least.as_secs_f32() / LAUNCHES as f32;
            log::info!("tuned {name} on {size}: {choice} takes {micros:.1} µs");
            finding.get_or_init(|| tuned);
        }
        Ok(())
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
