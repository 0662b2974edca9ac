//! Timing launches against each other, as replays of CUDA graphs.

use std::sync::Arc;

use anyhow::{Context, Result};
use cudarc::driver::sys::{CUdevice_attribute, CUevent_flags, CUgraphInstantiate_flags, CUstreamCaptureMode};
use cudarc::driver::{CudaEvent, CudaGraph, CudaStream};

/// The seconds spent on racing a kernel against its peer.
pub(crate) const RACING: f64 = 0.8;
/// How long a replay lasts at least: long beside the gap between two, short beside a change of the GPU's clock.
const REPLAY_MICROS: f64 = 2000.0;
const MIN_ROUNDS: usize = 5;
/// Shapes too small to overflow L2 with this many sets of inputs are bound by the launch anyway.
const MAX_SETS: usize = 1024;

/// Queues one launch on the set of inputs with the given number.
pub(crate) type Contender<'a> = Box<dyn FnMut(usize) -> Result<()> + 'a>;

pub(crate) struct Timer {
    stream: Arc<CudaStream>,
    l2_bytes: usize,
}

impl Timer {
    pub(crate) fn new(stream: Arc<CudaStream>) -> Result<Self> {
        let l2_bytes = stream.context().attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)? as usize;
        Ok(Self { stream, l2_bytes })
    }

    pub(crate) fn stream(&self) -> &Arc<CudaStream> {
        &self.stream
    }

    /// How many sets of arguments, of `bytes` each, to take turns with so that none is still in L2 on its next turn.
    pub(crate) fn sets(&self, bytes: usize) -> usize {
        (3 * self.l2_bytes).div_ceil(bytes).clamp(1, MAX_SETS)
    }

    /// The median microseconds of a launch of each contender, measured for about `seconds` in all.
    ///
    /// They take short turns, in an order that is reversed each round, so all meet the same heat and power limit.
    pub(crate) fn race(&self, contenders: &mut [Contender<'_>], sets: usize, seconds: f64) -> Result<Vec<f64>> {
        let estimates: Vec<_> = contenders.iter_mut().map(|launch| self.estimate(launch)).collect::<Result<_>>()?;
        let fastest = estimates.iter().copied().fold(f64::INFINITY, f64::min);
        let launches = ((REPLAY_MICROS / fastest).ceil() as usize).next_multiple_of(sets);
        let round_micros = estimates.iter().sum::<f64>() * launches as f64;
        let rounds = MIN_ROUNDS.max((seconds * 1e6 / round_micros) as usize);
        let graphs: Vec<_> =
            contenders.iter_mut().map(|launch| self.capture(launch, launches, sets)).collect::<Result<_>>()?;

        // Nothing waits until all is queued, so the GPU is never idle between two events.
        graphs.iter().try_for_each(CudaGraph::launch)?;
        let mut order: Vec<_> = (0..graphs.len()).collect();
        let (mut turns, mut events) = (Vec::new(), vec![self.now()?]);
        for _ in 0..rounds {
            for &contender in &order {
                graphs[contender].launch()?;
                turns.push(contender);
                events.push(self.now()?);
            }
            order.reverse();
        }
        self.stream.synchronize()?;

        let mut samples = vec![Vec::new(); graphs.len()];
        for (contender, events) in turns.into_iter().zip(events.windows(2)) {
            samples[contender].push(micros(&events[0], &events[1])? / launches as f64);
        }
        Ok(samples.into_iter().map(median).collect())
    }

    /// Roughly how long a launch takes. A first one lets a library load its code, which it cannot while captured.
    pub(crate) fn estimate(&self, launch: &mut Contender<'_>) -> Result<f64> {
        launch(0)?;
        let start = self.now()?;
        launch(0)?;
        Ok(micros(&start, &self.now()?)?.max(1.0))
    }

    fn capture(&self, launch: &mut Contender<'_>, launches: usize, sets: usize) -> Result<CudaGraph> {
        self.stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
        let launched = (0..launches).try_for_each(|index| launch(index % sets));
        // The capture must end even after a failure, or the stream is of no more use.
        let graph = self.stream.end_capture(CUgraphInstantiate_flags(0));
        launched?;
        graph?.context("the capture gave no graph")
    }

    fn now(&self) -> Result<CudaEvent> {
        Ok(self.stream.record_event(Some(CUevent_flags::CU_EVENT_DEFAULT))?)
    }
}

fn micros(start: &CudaEvent, end: &CudaEvent) -> Result<f64> {
    Ok(f64::from(start.elapsed_ms(end)?) * 1e3)
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}
