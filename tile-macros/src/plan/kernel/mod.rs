//! Plans a `CustomKernel`: a user's own CUDA body, with typed arguments and the items that it uses.

mod argument;
mod code;
mod shared;

use std::rc::Rc;

use tile_core::__private::Capabilities;
use tile_core::Architecture;

pub(crate) use self::argument::{Argument, ArgumentType};
pub(crate) use self::code::{Code, Text};
pub(crate) use self::shared::{Contents, Shared};
use super::{Fields, Kind, Plan, Reader, Spec};
use crate::check;
use crate::parse::text_of;
use crate::report::Outcome;

pub(crate) struct KernelPlan {
    pub(crate) uses: Vec<Rc<Spec>>,
    pub(crate) threads: usize,
    pub(crate) arguments: Vec<Argument>,
    pub(crate) shared: Vec<Shared>,
    pub(crate) helpers: Option<Code>,
    pub(crate) body: Code,
    /// The ones that the spec names, all of which it must fit.
    pub(crate) required: Option<Vec<Architecture>>,
}

/// What an item asks of a kernel that uses it.
#[derive(Default)]
pub(crate) struct Needs {
    /// The threads that work on it together.
    pub(crate) threads: Option<usize>,
    /// The shared memory that it lies in.
    pub(crate) shared_bytes: Option<usize>,
    /// The architectures that lack its instruction.
    pub(crate) unsupported: Vec<Architecture>,
}

impl Plan {
    pub(crate) fn needs(&self) -> Needs {
        let of_threads = |threads| Needs { threads: Some(threads), ..Needs::default() };
        match self {
            Self::Gemm(_) | Self::Convert(_) | Self::CustomKernel(_) => Needs::default(),
            Self::FragmentIterator(_) | Self::TransposeVectors(_) => Needs::default(),
            Self::ThreadMap(map) => of_threads(map.plan.map.threads.count()),
            Self::TileIterator(iterator) => of_threads(iterator.plan.map.map.threads.count()),
            Self::SharedTile(tile) => Needs { shared_bytes: Some(tile.plan.bytes()), ..Needs::default() },
            Self::Operator(multiply) => {
                let lacks = |&architecture: &Architecture| !multiply.plan.operator.runs_on(architecture);
                let unsupported = Architecture::ALL.iter().copied().filter(lacks).collect();
                Needs { unsupported, ..of_threads(multiply.plan.threads()) }
            }
        }
    }
}

pub(super) fn plan(fields: &mut Fields) -> Outcome<KernelPlan> {
    let uses = fields.optional("uses", |list| list.list(building_block));
    let threads = fields.required("threads", |value| value.integer_in(1..=Capabilities::THREADS));
    let arguments = fields.required("arguments", argument::read_all);
    let shared = fields.optional("shared", shared::read_all);
    let helpers = code::read(fields, "helpers", "helpers_file");
    let body = match fields.has("body_file") {
        true => code::read(fields, "body", "body_file").map(|code| code.expect("one of the two is given")),
        false => fields.optional("body_file", Code::file).and(fields.required("body", Code::inline)),
    };
    let required = fields.optional("architectures", Reader::architectures);
    let failures = [uses.as_ref().err(), arguments.as_ref().err(), shared.as_ref().err(), required.as_ref().err()];
    let failures = failures.into_iter().chain([threads.as_ref().err(), helpers.as_ref().err(), body.as_ref().err()]);
    let failed = fields.finish().err().or(failures.flatten().next().copied());

    // A field that failed is taken to ask for nothing, so that the others can still be checked.
    let plan = KernelPlan {
        uses: threads.and(uses).ok().flatten().unwrap_or_default(),
        threads: threads.unwrap_or_default(),
        arguments: arguments.unwrap_or_default(),
        shared: shared.ok().flatten().unwrap_or_default(),
        helpers: helpers.ok().flatten(),
        body: body.unwrap_or_default(),
        required: required.ok().flatten(),
    };
    let Some(failed) = failed else { return Ok(plan) };
    Err(fields.blame_all(check::kernel::faults(&plan, &mut check::Prover::default())).err().unwrap_or(failed))
}

fn building_block(value: Reader) -> Outcome<Rc<Spec>> {
    value.item(&Kind::ALL.iter().copied().filter(|kind| !kind.is_kernel()).collect::<Vec<_>>())
}

impl KernelPlan {
    pub(crate) fn shared_bytes(&self) -> usize {
        self.shared.last().map_or(0, Shared::end)
    }

    /// Whether its struct has a lifetime.
    pub(crate) fn borrows(&self) -> bool {
        self.arguments.iter().any(|argument| argument.ty != ArgumentType::Scalar)
    }

    /// Where it can be loaded.
    pub(crate) fn architectures(&self) -> Vec<Architecture> {
        let fits = |&architecture: &Architecture| {
            self.shared_bytes() <= architecture.capabilities().shared_bytes && self.lacking(architecture).is_none()
        };
        self.required.as_deref().unwrap_or(Architecture::ALL).iter().copied().filter(fits).collect()
    }

    /// A used item that the architecture cannot run.
    pub(crate) fn lacking(&self, architecture: Architecture) -> Option<&Spec> {
        self.uses.iter().map(Rc::as_ref).find(|spec| spec.plan.needs().unsupported.contains(&architecture))
    }

    /// A name that is both an argument's and a piece of shared memory's.
    pub(crate) fn repeated_name(&self) -> Option<&str> {
        let is_argument = |name: &&str| self.arguments.iter().any(|argument| text_of(&argument.name) == *name);
        self.shared.iter().map(|shared| shared.name.as_str()).find(is_argument)
    }
}
