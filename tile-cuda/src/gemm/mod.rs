//! Loads the candidate kernels of a `Gemm`, and launches the one that suits a problem.

mod choice;
mod inputs;
mod parameters;
mod preparation;
mod problem;
mod route;
mod spec;
mod tuning;
mod weights;

use std::sync::Arc;
use std::thread;

pub use self::inputs::GemmInput;
use self::inputs::Operands;
use self::preparation::Preparer;
pub use self::preparation::{GemmFactor, PackKernel};
use self::problem::Problem;
use self::route::Route;
pub use self::spec::{BoxShape, GemmCandidate, GemmSpec, Loads, Preparation};
use self::tuning::{StandIn, Trial, Tuned};
use crate::explanation::{Entries, Entry};
use crate::{Architecture, Device, Element, Error, ErrorKind, Kernel, KernelSpec, Matrix, MatrixLayout, MatrixMut};
use crate::{Result, Stream};

/// The candidates of a `Gemm` on one device.
#[derive(Clone)]
pub struct LoadedGemm {
    name: &'static str,
    device: Device,
    routes: Vec<Route>,
    preparer: Arc<Preparer>,
    /// Whether the first route is taken whenever it suits, with no realigning.
    prefers_first: bool,
    /// The latest first.
    tuned: Vec<Tuned>,
    /// If present, a launch only times the routes.
    trial: Option<Trial>,
}

impl LoadedGemm {
    /// Loads the candidates that were planned for the device.
    pub fn new<S: GemmSpec>(device: &Device) -> Result<Self> {
        thread::scope(|scope| {
            let preparing = scope.spawn(|| Preparer::load(device, S::NAME, S::PREPARATION));
            let loaded = Self::load(device, S::NAME, S::SOURCE, S::CANDIDATES)?;
            let preparer = preparing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            Ok(Self { preparer: Arc::new(preparer), ..loaded })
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
        Ok(Self {
            name,
            device: device.clone(),
            routes,
            preparer: Arc::new(Preparer::None),
            prefers_first: false,
            tuned: Vec::new(),
            trial: None,
        })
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
        d: MatrixMut<'_, Output, D>,
        inputs: [GemmInput<'_>; INPUTS],
    ) -> Result<()> {
        let problem = Problem::new(Input::TYPE, [(a.raw(), A::ORDER), (b.raw(), B::ORDER)], d.raw(), &inputs);
        let problem = problem.map_err(|error| error.about(self.name))?;
        let mut operands = Operands::new(inputs, || a.operand("a"));
        operands.extend([a.operand("a"), b.operand("b")]);
        self.multiply(stream, self.route(&problem)?, &problem, operands, d)
    }

    fn route(&self, problem: &Problem) -> Result<&Route> {
        let first = self.routes.first().filter(|route| self.prefers_first && problem.suits(route));
        first.or_else(|| self.tuned_route(problem)).or_else(|| choice::choose(problem, &self.routes)).ok_or_else(|| {
            let (name, sizes) = (self.name, problem.sizes_in_words());
            Error::argument(format!("{name}: `a` times `b` is {sizes}, which is more than 2^31 tiles, or stages of K"))
        })
    }

    /// Takes `route`, or in a trial times them all. `operands` has all of the problem's memory but `d`.
    fn multiply<Output: Element, D: MatrixLayout>(
        &self,
        stream: &Stream,
        route: &Route,
        problem: &Problem,
        operands: Operands<'_>,
        mut d: MatrixMut<'_, Output, D>,
    ) -> Result<()> {
        let mut stand_in;
        // Bound anew, it can take borrows that end here.
        let mut operands = operands;
        let Some(trial) = &self.trial else {
            tuning::log_choice(self.name, problem, route);
            operands.extend([d.operand("d")]);
            return self.enqueue(stream, route, problem, &operands);
        };
        stand_in = StandIn::new(stream, d.as_matrix())?;
        operands.extend([d.as_matrix().operand("d")]);
        self.run_trial(stream, problem, operands, (&mut stand_in, trial))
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

impl Entries for LoadedGemm {
    fn entry(&self, name: &str) -> Option<Entry<'_>> {
        let route = self.routes.iter().find(|route| route.candidate.entry == name);
        let prepares = || self.preparer.kernels().into_iter().find_map(|copy| copy.entry(name));
        route.map(|route| Entry(&route.function)).or_else(prepares)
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
        let routes = [first].into_iter().chain(routes).cloned().collect();
        let loaded = LoadedGemm { routes, prefers_first: true, tuned: Vec::new(), ..LoadedGemm::clone(&kernel.loaded) };
        (GemmCandidate { most_splits: first.splits, ..first.candidate }, Kernel { loaded: Arc::new(loaded) })
    };
    routes.iter().map(narrowed).collect()
}
