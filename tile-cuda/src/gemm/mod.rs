//! Loads the candidate kernels of a `Gemm`, and launches the one that suits a problem.

mod choice;
mod entries;
mod gather;
mod inputs;
mod packed;
mod packer;
mod parameters;
mod problem;
mod repack;
mod route;
mod tuning;
mod weights;

use std::sync::Arc;
use std::thread;

use tile_core::__private::Scheme;

use self::gather::Gatherer;
pub use self::inputs::GemmInput;
use self::inputs::Operands;
use self::packed::Packer;
pub use self::packer::{GemmFactor, PackKernel};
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
    const PREPARATION: Preparation;
}

/// What runs on the factors before a candidate does.
#[derive(Clone, Copy, Debug)]
pub enum Preparation {
    /// Nothing.
    None,
    /// Where it pays, the copy that aligns a factor: its source and its kernel.
    Repack(&'static str, CopyKernel),
    /// The copy of activations for packed weights: its source and its kernel.
    Gather(&'static str, CopyKernel),
    /// The kernels that pack A and B, as far as each needs one.
    Pack(Scheme, [Option<PackKernel>; 2]),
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
    /// The interleave in which it can read A, and B, beside plain lines.
    pub groups: [usize; 2],
}

/// How a candidate reads A and B, which decides what it can be given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loads {
    /// An element at a time where it must.
    Elements,
    /// In aligned vectors.
    Vectors,
    /// Through the TMA, in these boxes: of A, of B, and of the scales of packed weights.
    Boxes(&'static [BoxShape]),
}

/// A box of the TMA.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BoxShape {
    /// As `[contiguous, strided]`.
    pub extent: [usize; 2],
    /// The bytes in one line of each of a stage's boxes.
    pub bytes_per_line: usize,
    /// 16 for none.
    pub swizzle_bytes: usize,
}

/// The candidates of a `Gemm` on one device.
#[derive(Clone)]
pub struct LoadedGemm {
    name: &'static str,
    device: Device,
    routes: Vec<Route>,
    repacker: Option<Arc<Repacker>>,
    packer: Option<Arc<Packer>>,
    gatherer: Option<Arc<Gatherer>>,
    /// Whether the first route is taken whenever it suits.
    prefers_first: bool,
    /// The latest first.
    tuned: Vec<Tuned>,
    /// If present, a launch only times the routes.
    trial: Option<Trial>,
}

impl LoadedGemm {
    /// Loads the candidates that were planned for the device.
    pub fn new<S: GemmSpec>(device: &Device) -> Result<Self> {
        let prepare = || -> Result<_> {
            let (mut repacker, mut packer, mut gatherer) = (None, None, None);
            match S::PREPARATION {
                Preparation::None => {}
                Preparation::Repack(text, kernel) => repacker = Some(Repacker::new(device, S::NAME, (text, kernel))?),
                Preparation::Gather(text, kernel) => gatherer = Some(Gatherer::new(device, S::NAME, (text, kernel))?),
                Preparation::Pack(scheme, kernels) => packer = Some(Packer::new(device, S::NAME, scheme, kernels)?),
            }
            Ok((repacker.map(Arc::new), packer.map(Arc::new), gatherer.map(Arc::new)))
        };
        thread::scope(|scope| {
            let preparing = scope.spawn(prepare);
            let loaded = Self::load(device, S::NAME, S::SOURCE, S::CANDIDATES)?;
            let (repacker, packer, gatherer) =
                preparing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            Ok(Self { repacker, packer, gatherer, ..loaded })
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
            repacker: None,
            packer: None,
            gatherer: None,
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
            let (name, [m, n, k, batches]) = (self.name, problem.sizes());
            let product = format!("`a` times `b` is {m}x{n}x{k} in {batches} batches");
            Error::argument(format!("{name}: {product}, which is more than 2^31 tiles, or stages of K"))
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
        stand_in = stream.zeros::<Output>(d.as_matrix().span() + STAND_IN_SLACK)?;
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
        let loaded = LoadedGemm {
            routes,
            repacker: None,
            prefers_first: true,
            tuned: Vec::new(),
            ..LoadedGemm::clone(&kernel.loaded)
        };
        (GemmCandidate { most_splits: first.splits, ..first.candidate }, Kernel { loaded: Arc::new(loaded) })
    };
    routes.iter().map(narrowed).collect()
}
