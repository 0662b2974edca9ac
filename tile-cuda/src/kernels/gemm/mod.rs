//! Loads the candidate kernels of a `Gemm`, and launches the one that suits a problem.

mod choice;
mod configuration;
mod forced;
mod groups;
mod inputs;
mod memo;
mod model;
mod operand;
mod ozaki;
mod parameters;
mod preparation;
mod problem;
mod slices;
mod spec;
mod tuning;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::thread;

use self::choice::Selector;
use self::configuration::Configuration;
pub use self::forced::{each_candidate, each_contender, each_narrowing, each_slicing};
pub use self::inputs::GemmInput;
use self::inputs::MemoryList;
pub use self::model::{Correction, Family, Formula, H100, Model, Workload};
pub use self::operand::GemmOperand;
use self::operand::NAMES;
use self::ozaki::Ozaki;
pub use self::ozaki::{OzakiSpec, through_residues};
use self::preparation::{LaunchPlan, Preparer};
use self::problem::Problem;
pub use self::spec::{GemmCandidate, GemmSpec, Loads, PackKernel, Preparation};
use crate::kernels::entry::EntryPoint;
use crate::kernels::explanation::Entries;
use crate::kernels::kernel::Seal;
use crate::runtime::loading::{joined, load_each};
use crate::runtime::scratch::Scratch;
use crate::{Architecture, Device, Element, Error, ErrorKind, MatrixLayout, MatrixMut};
use crate::{Result, SliceMut, Stream};

/// The candidates of a `Gemm` on one device.
#[derive(Clone)]
pub struct LoadedGemm {
    name: &'static str,
    device: Device,
    selector: Selector,
    preparer: Preparer,
    ozaki: Option<Ozaki>,
}

impl LoadedGemm {
    /// Loads the candidates that were planned for the device, and the kernels that prepare their operands.
    pub fn new<S: GemmSpec>(device: &Device, seal: Seal) -> Result<Self> {
        thread::scope(|scope| {
            let preparing = scope.spawn(|| Preparer::load(device, S::NAME, S::PREPARATION));
            let ozaki = S::OZAKI.map(|spec| scope.spawn(move || Ozaki::load(device, S::NAME, spec, &seal)));
            let loaded = Self::load(device, S::NAME, S::SOURCE, S::CANDIDATES)?;
            Ok(Self { preparer: joined(preparing)?, ozaki: ozaki.map(joined).transpose()?, ..loaded })
        })
    }

    /// Only the candidates of `source`, which then read their operands in place.
    pub fn load(device: &Device, name: &'static str, source: &str, candidates: &[GemmCandidate]) -> Result<Self> {
        let architecture = device.architecture();
        let is_planned = |(_, candidate): &(usize, &GemmCandidate)| candidate.architectures.contains(&architecture);
        let mut planned: Vec<_> = candidates.iter().enumerate().filter(is_planned).collect();
        // They compile side by side, but wait for processors and for NVRTC's parser. So the slowest go first.
        planned.sort_by_key(|(_, it)| Reverse((it.family == Family::Unaligned, it.tile[0] * it.tile[1])));
        let load = |(number, candidate)| {
            Ok((number, Configuration::all_of(device, name, &candidate_source(source, number), candidate)?))
        };
        let in_order = BTreeMap::from_iter(load_each(planned, load)?);
        let configurations: Vec<_> = in_order.into_values().flatten().collect();
        if configurations.is_empty() {
            return Err(unplanned(name, architecture, candidates));
        }
        let (mut selector, preparer) =
            (Selector::new(configurations), Preparer::load(device, name, Preparation::None)?);
        selector.demote_fallbacks();
        Ok(Self { name, device: device.clone(), selector, preparer, ozaki: None })
    }

    /// The scratch memory that a launch wants. Arguments that it refuses want none.
    pub fn scratch_bytes<Output: Element, D: MatrixLayout>(
        &self,
        operands: [GemmOperand<'_>; 2],
        d: &MatrixMut<'_, Output, D>,
    ) -> usize {
        let problem = Problem::new(&operands, d, &[]);
        if let Some((ozaki, problem)) = self.ozaki.as_ref().zip(problem.as_ref().ok())
            && ozaki.takes(problem, &Scratch::Pooled)
        {
            return ozaki.scratch_bytes(problem);
        }
        problem.map_or(0, |problem| self.preparer.wanted_bytes(&self.selector, &problem, &operands))
    }

    /// D = epilogue(A B, inputs). The types are those of the spec.
    pub fn launch<Output: Element, D: MatrixLayout, const INPUTS: usize>(
        &self,
        stream: &Stream,
        scratch: Scratch<'_>,
        operands: [GemmOperand<'_>; 2],
        mut d: MatrixMut<'_, Output, D>,
        inputs: [GemmInput<'_>; INPUTS],
    ) -> Result<()> {
        let problem = Problem::new(&operands, &d, &inputs).map_err(|error| error.about(self.name))?;
        if let Some(ozaki) = &self.ozaki
            && !self.selector.is_tuning()
            && ozaki.takes(&problem, &scratch)
        {
            return ozaki.launch((stream, scratch), (&problem, &operands), d, inputs);
        }
        let multiply = |plan: &LaunchPlan<'_>, scratch: Option<SliceMut<'_, u8>>, partial_sums| {
            let mut memory = MemoryList::new(inputs, || operands[0].planes[0].bytes.operand(NAMES[0]));
            for (which, operand) in operands.iter().enumerate() {
                memory.extend(operand.read_by_candidate(which, plan.reads_in_place(which)));
            }
            memory.extend(scratch.map(|scratch| scratch.into_operand("scratch")));
            if self.selector.is_tuning() {
                return self.time_configurations(stream, &plan.problem, memory, d.as_matrix());
            }
            let LaunchPlan { problem, choice, .. } = plan;
            log::trace!("{}: {} takes {choice}", self.name, problem.sizes_in_words());
            memory.extend([d.operand("d")]);
            // SAFETY: the selector made this choice for the problem, whose views and scratch are all listed.
            unsafe { parameters::launch((&self.device, stream), (*choice, partial_sums), problem, memory.as_slice()) }
        };
        self.preparer.prepare((self.name, &self.selector), (stream, scratch), (&problem, &operands), multiply)
    }
}

impl Entries for LoadedGemm {
    fn entry(&self, name: &str) -> Option<&EntryPoint> {
        let candidate =
            self.selector.configurations.iter().chain(&self.selector.join).find(|each| each.candidate.entry == name);
        let copy = || self.preparer.kernels.iter().flatten().find_map(|copy| copy.entry(name));
        candidate.map(|configuration| &configuration.entry).or_else(copy)
    }
}

fn unplanned(name: &str, architecture: Architecture, candidates: &[GemmCandidate]) -> Error {
    let fits = |other: &Architecture| candidates.iter().any(|candidate| candidate.architectures.contains(other));
    let fitting: Vec<_> = Architecture::ALL.iter().copied().filter(fits).collect();
    let names: Vec<_> =
        fitting.iter().filter(|other| !other.is_implied_by(&fitting)).map(|other| other.name()).collect();
    let message = format!(
        "{name} was planned for {}, but this device is {architecture}; put {architecture} in the spec's \
         `architectures` to see what does not fit",
        names.join(", ")
    );
    Error::new(ErrorKind::Unsupported, message)
}

/// The text that compiles only one candidate of `source`.
pub fn candidate_source(source: &str, number: usize) -> String {
    format!("#define TILE_CANDIDATE {number}\n{source}")
}
