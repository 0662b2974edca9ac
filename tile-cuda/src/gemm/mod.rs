//! Loads the candidate kernels of a `Gemm`, and launches the one that suits a problem.

mod choice;
mod inputs;
mod parameters;
mod problem;
mod repack;
mod route;
mod tuning;

use std::sync::Arc;
use std::thread;

pub use self::inputs::GemmInput;
use self::inputs::Operands;
use self::problem::Problem;
use self::repack::Repacker;
use self::route::Route;
use self::tuning::{STAND_IN_SLACK, Trial, Tuned};
use crate::copy::CopyKernel;
use crate::{Architecture, Device, Element, Error, ErrorKind, Kernel, KernelSpec, Matrix, MatrixLayout, MatrixMut};
use crate::{Result, Stream};

/// What the macro says of a `Gemm`.
#[allow(missing_docs)]
pub trait GemmSpec {
    const NAME: &'static str;
    const SOURCE: &'static str;
    const CANDIDATES: &'static [GemmCandidate];
    /// The source of the copy that aligns a factor, and its kernel.
    const REPACK: (&'static str, CopyKernel);
}

/// What the macro says of one kernel that it generated.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct GemmCandidate {
    pub architectures: &'static [Architecture],
    pub entry: &'static str,
    pub tile: [usize; 3],
    pub cluster: [usize; 2],
    pub most_splits: usize,
    pub threads: usize,
    pub shared_bytes: usize,
    pub loads: Loads,
}

/// How a candidate reads A and B, which decides what it can be given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loads {
    /// An element at a time where it must.
    Elements,
    /// In aligned vectors.
    Vectors,
    /// Through the TMA, in boxes of A and of B of these extents.
    Boxes([[usize; 2]; 2]),
}

/// The candidates of a `Gemm` on one device.
#[derive(Clone)]
pub struct LoadedGemm {
    name: &'static str,
    device: Device,
    routes: Vec<Route>,
    repacker: Option<Arc<Repacker>>,
    /// The latest first.
    tuned: Vec<Tuned>,
    /// If present, a launch only times the routes.
    trial: Option<Trial>,
}

impl LoadedGemm {
    /// Loads the candidates that were planned for the device.
    pub fn new<S: GemmSpec>(device: &Device) -> Result<Self> {
        thread::scope(|scope| {
            let repacker = scope.spawn(|| Repacker::new(device, S::NAME, S::REPACK));
            let loaded = Self::load(device, S::NAME, S::SOURCE, S::CANDIDATES)?;
            let repacker = repacker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            Ok(Self { repacker: Some(Arc::new(repacker)), ..loaded })
        })
    }

    /// The same from the parts of a spec, so that a test can plant a fault in `source`.
    pub fn load(device: &Device, name: &'static str, source: &str, candidates: &[GemmCandidate]) -> Result<Self> {
        let architecture = device.architecture();
        let planned =
            candidates.iter().enumerate().filter(|(_, candidate)| candidate.architectures.contains(&architecture));
        // Each takes about a second to compile, so they go side by side.
        let loaded: Result<Vec<_>> = thread::scope(|scope| {
            let load = |(number, candidate)| {
                scope.spawn(move || Route::all_of(device, name, &candidate_source(source, number), candidate))
            };
            let loading: Vec<_> = planned.map(load).collect();
            loading
                .into_iter()
                .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        });
        let routes = loaded?.concat();
        if routes.is_empty() {
            let fits =
                |other: &&Architecture| candidates.iter().any(|candidate| candidate.architectures.contains(other));
            let fitting: Vec<_> = Architecture::ALL.iter().filter(fits).map(|other| other.name()).collect();
            let message = format!(
                "{name} was planned for {}, but this device is {architecture}; put {architecture} in the spec's \
                 `architectures` to see what does not fit",
                fitting.join(", ")
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        Ok(Self { name, device: device.clone(), routes, repacker: None, tuned: Vec::new(), trial: None })
    }

    /// D = epilogue(A B, inputs). The types are those of the spec.
    pub fn launch<
        Input: Element,
        Output: Element,
        A: MatrixLayout,
        B: MatrixLayout,
        D: MatrixLayout,
        const INPUTS: usize,
    >(
        &self,
        stream: &Stream,
        a: Matrix<'_, Input, A>,
        b: Matrix<'_, Input, B>,
        mut d: MatrixMut<'_, Output, D>,
        inputs: [GemmInput<'_>; INPUTS],
    ) -> Result<()> {
        let problem = Problem::new(Input::TYPE, [(a.raw(), A::ORDER), (b.raw(), B::ORDER)], d.raw(), &inputs);
        let problem = problem.map_err(|error| error.about(self.name))?;
        let Some(chosen) = self.tuned_route(&problem).or_else(|| choice::choose(&problem, &self.routes)) else {
            let message =
                format!("{}: `d` is {}x{}, which is more tiles than a grid holds", self.name, d.rows(), d.columns());
            return Err(Error::argument(message));
        };
        let mut stand_in;
        let mut operands = Operands::new(inputs, || a.operand("a"));
        operands.extend([a.operand("a"), b.operand("b")]);
        let Some(trial) = &self.trial else {
            operands.extend([d.operand("d")]);
            return self.enqueue(stream, chosen, &problem, &operands);
        };
        stand_in = stream.zeros::<Output>(d.as_matrix().span() + STAND_IN_SLACK)?;
        operands.extend([d.as_matrix().operand("d")]);
        self.run_trial(stream, &problem, operands, (&mut stand_in, trial))
    }

    /// `route` suits the problem, and `operands` has all of the problem's memory.
    fn enqueue(&self, stream: &Stream, route: &Route, problem: &Problem, operands: &Operands<'_>) -> Result<()> {
        parameters::with_launch(&self.device, route, problem, operands.as_slice(), |launch| {
            // SAFETY: the parameters are those of this candidate's schedule, and the problem meets its demands of size
            // and alignment. The macro proved that it then touches only the arguments, which the views bound.
            unsafe { stream.enqueue(&route.function, launch) }
        })
    }
}

/// The text that compiles only one candidate of `source`.
pub fn candidate_source(source: &str, number: usize) -> String {
    format!("#define TILE_CANDIDATE {number}\n{source}")
}

/// For each candidate and each split of K, a kernel that takes it whenever the problem allows, so that a test can reach
/// them all.
pub fn each_candidate<S: KernelSpec<Loaded = LoadedGemm>>(kernel: &Kernel<S>) -> Vec<(GemmCandidate, Kernel<S>)> {
    let routes = &kernel.loaded.routes;
    let narrowed = |first: &Route| {
        let fallback = routes.iter().filter(|other| other.candidate.loads == Loads::Elements);
        let routes = [first].into_iter().chain(fallback).cloned().collect();
        let loaded = LoadedGemm { routes, repacker: None, tuned: Vec::new(), ..LoadedGemm::clone(&kernel.loaded) };
        (GemmCandidate { most_splits: first.splits, ..first.candidate }, Kernel { loaded: Arc::new(loaded) })
    };
    routes.iter().map(narrowed).collect()
}
