//! Items to plain values. Each kind has a file that reads its fields and fills in its defaults.

pub(crate) mod blocks;
mod constant;
pub(crate) mod convert;
mod fields;
pub(crate) mod function;
pub(crate) mod gather;
pub(crate) mod gemm;
pub(crate) mod kernel;
pub(crate) mod pack;
pub(crate) mod preparation;
mod reader;
mod scope;
mod transpose;
mod types;

use std::rc::Rc;

pub(crate) use self::fields::Fields;
pub(crate) use self::reader::Reader;
use self::scope::Scope;
pub(crate) use self::types::Assumption;
use crate::check::Proofs;
use crate::parse::{Constant, Declarations, Header};
use crate::report::{Outcome, Report};

macro_rules! kinds {
    ($($kind:ident($plan:ty) = $planner:path,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Kind {
            $($kind,)*
        }

        /// The plain value that an item resolves to.
        #[allow(clippy::large_enum_variant)]
        pub(crate) enum Plan {
            $($kind($plan),)*
        }

        impl Kind {
            const ALL: &[Self] = &[$(Self::$kind),*];

            pub(crate) fn name(self) -> &'static str {
                match self {
                    $(Self::$kind => stringify!($kind),)*
                }
            }

            fn plan(self, fields: &mut Fields) -> Outcome<Plan> {
                match self {
                    $(Self::$kind => $planner(fields).map(Plan::$kind),)*
                }
            }
        }
    };
}

kinds! {
    Gemm(gemm::GemmPlan) = gemm::plan,
    Convert(convert::ConvertPlan) = convert::plan,
    CustomKernel(kernel::KernelPlan) = kernel::plan,
    FragmentIterator(blocks::fragment_iterator::FragmentIteratorPlan) = blocks::fragment_iterator::plan,
    Operator(blocks::operator::OperatorPlan) = blocks::operator::plan,
    SharedTile(blocks::shared_tile::DeclaredTile) = blocks::shared_tile::plan,
    ThreadMap(blocks::thread_map::DeclaredMap) = blocks::thread_map::plan,
    TileIterator(blocks::tile_iterator::DeclaredIterator) = blocks::tile_iterator::plan,
    TransposeVectors(tile_core::__private::TransposePlan) = transpose::plan,
}

impl Kind {
    /// Whether it is launched. In Rust a kernel is a struct of arguments, with a lifetime; in CUDA it is no type.
    pub(crate) fn is_kernel(self) -> bool {
        matches!(self, Self::Gemm | Self::Convert | Self::CustomKernel)
    }
}

/// An item that is planned and has passed its checks.
pub(crate) struct Spec {
    pub(crate) header: Header,
    pub(crate) kind: Kind,
    pub(crate) plan: Plan,
    /// What those proved, of the block or of each kernel.
    pub(crate) proofs: Vec<Proofs>,
    /// The items that its fields refer to.
    pub(crate) dependencies: Vec<Rc<Spec>>,
    /// What it took the user's type paths to mean.
    pub(crate) assumptions: Vec<Assumption>,
}

/// Every declaration, sorted by what became of it.
#[derive(Default)]
pub(crate) struct Resolved<'a> {
    /// Each comes after its dependencies.
    pub(crate) specs: Vec<Rc<Spec>>,
    pub(crate) constants: Vec<(&'a Header, &'a Constant)>,
    pub(crate) failed_items: Vec<(&'a Header, Option<Kind>)>,
    pub(crate) failed_constants: Vec<&'a Header>,
}

/// Plans and checks every declaration. An item is checked before anything that refers to it is planned.
pub(crate) fn resolve<'a>(declarations: &'a Declarations, report: &'a Report) -> Resolved<'a> {
    Scope::new(declarations, report).resolve_all()
}
