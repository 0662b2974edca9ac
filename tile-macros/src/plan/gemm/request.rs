//! The fields of a `Gemm`, as the user gave them.

use std::cmp::Reverse;

use tile_core::__private::{Format, Instruction, Method, Order, Scheme};
use tile_core::{Architecture, ElementType};

use super::weights;
use crate::parse::text_of;
use crate::plan::function::{Function, widened};
use crate::plan::{Fields, Reader};
use crate::report::{Outcome, closest};

pub(crate) const METHODS: &[(&str, Method)] = &[
    ("Tf32", Method::Tf32),
    ("SplitF16", Method::SplitF16),
    ("Gaussian", Method::Gaussian),
    ("FastAccumulation", Method::FastAccumulation),
    ("Wrapping", Method::Wrapping),
];

const VIEWS: [&str; 3] = ["Matrix", "PlanarMatrix", "PackedWeights"];

/// What is `None` is left to the planner.
#[derive(Clone, Debug)]
pub(crate) struct GemmRequest {
    pub(crate) a: (ElementType, Order),
    pub(crate) b: (ElementType, Order),
    pub(crate) d: (ElementType, Order),
    /// Whether A and B come as two planes, and whether they are conjugated.
    pub(crate) planar: [bool; 2],
    pub(crate) conjugate: [bool; 2],
    /// Whether B is packed weights, which stand for its element.
    pub(crate) has_weights: bool,
    pub(crate) method: Option<Method>,
    pub(crate) epilogue: Function,
    pub(crate) threadblock_shape: Option<[usize; 3]>,
    pub(crate) warp_shape: Option<[usize; 3]>,
    pub(crate) operator_shape: Option<[usize; 3]>,
    pub(crate) cluster_shape: Option<[usize; 2]>,
    pub(crate) stages: Option<usize>,
    pub(crate) architectures: Option<Vec<Architecture>>,
}

impl GemmRequest {
    pub(crate) fn read(fields: &mut Fields) -> Outcome<Self> {
        let factors = ["a", "b"].map(|name| fields.required(name, |value| factor(name, value)));
        let [a, b] = factors.map(|factor| factor.map(|(matrix, _)| matrix));
        let d = fields.required("d", Reader::matrix);
        let conjugate = fields.optional("conjugate", conjugated);
        let method = fields.optional("method", |value| value.keyword(METHODS));
        let ends = a.and_then(|(input, _)| Ok(epilogue_types(input, d?.0)));
        let epilogue = fields.optional("epilogue", |value| ends.and_then(|[sum, d]| Function::read(value, sum, d)));
        let [threadblock_shape, warp_shape, operator_shape] =
            ["threadblock_shape", "warp_shape", "operator_shape"].map(|name| fields.optional(name, Reader::shape));
        let cluster_shape = fields.optional("cluster_shape", Reader::shape);
        let stages = fields.optional("stages", Reader::size);
        let architectures = fields.optional("architectures", Reader::architectures);
        let all_read = fields.finish().and(conjugate).and(method).and(stages).and(cluster_shape);
        let all_read = all_read.and(threadblock_shape).and(warp_shape).and(operator_shape);
        let all_read = all_read.and(architectures.clone()).and(epilogue.clone());
        let request = Self {
            a: a?,
            b: b?,
            d: d?,
            planar: [factors[0]?.1, factors[1]?.1].map(|view| view == View::Planar),
            has_weights: factors[1]?.1 == View::Weights,
            conjugate: conjugate.ok().flatten().unwrap_or_default(),
            method: method?,
            // An epilogue that could not be read gives way to one that suits the output.
            epilogue: match epilogue {
                Ok(Some(function)) => function,
                Ok(None) => ends.map(|[sum, d]| Function::identity(sum, d))?,
                Err(_) => ends.map(|[_, d]| Function::identity(widened(d), d))?,
            },
            threadblock_shape: threadblock_shape.ok().flatten(),
            warp_shape: warp_shape.ok().flatten(),
            operator_shape: operator_shape.ok().flatten(),
            cluster_shape: cluster_shape.ok().flatten(),
            stages: stages.ok().flatten(),
            architectures: architectures.ok().flatten(),
        };
        if all_read.is_err() {
            // The fields that were read may hold mistakes of their own.
            for fault in crate::check::gemm::request(&request).err().unwrap_or_default() {
                fields.blame(fault);
            }
        }
        all_read.map(|_| request)
    }

    /// The architectures to plan for, those with the most shared memory first.
    pub(super) fn architectures_by_room(&self) -> Vec<Architecture> {
        let mut architectures = self.architectures.clone().unwrap_or_else(|| Architecture::ALL.to_vec());
        architectures.sort_by_key(|architecture| Reverse(architecture.capabilities().shared_bytes));
        architectures
    }

    /// Whether 4-bit factors go to the 4-bit operators: it names the one that only they have, or they are quick on all
    /// its architectures.
    pub(crate) fn keeps_four_bits(&self) -> bool {
        let are_quick = |listed: &Vec<Architecture>| listed.iter().all(|each| each.capabilities().int4);
        self.operator_shape == Format::S4.deepest(Instruction::Mma)
            || self.architectures.as_ref().is_some_and(are_quick)
    }

    /// Whether the spec fixes the size of a block's tile.
    pub(super) fn is_pinned(&self) -> bool {
        self.threadblock_shape.is_some()
            || self.warp_shape.is_some()
            || self.operator_shape.is_some_and(|[m, ..]| m == 64)
    }

    /// The same matrices, with every shape left to the planner.
    pub(super) fn unpinned(&self) -> Self {
        Self {
            threadblock_shape: None,
            warp_shape: None,
            operator_shape: None,
            cluster_shape: None,
            stages: None,
            ..self.clone()
        }
    }
}

/// The type of a factor's argument.
#[derive(Clone, Copy, PartialEq, Eq)]
enum View {
    Matrix,
    Planar,
    Weights,
}

fn factor(field: &str, value: Reader) -> Outcome<((ElementType, Order), View)> {
    if value.path().is_some_and(|path| text_of(&path.name) == "QuantisedWeights") {
        return Err(value.refuse("`QuantisedWeights` are on the host; a kernel takes their upload, `PackedWeights`"));
    }
    match value.path().and_then(|path| closest(&text_of(&path.name), VIEWS)) {
        None | Some("Matrix") => Ok((value.matrix()?, View::Matrix)),
        Some(_) if VIEWS[value.type_name(&VIEWS, "type")?] == "PlanarMatrix" => {
            Ok((value.element_and_order("PlanarMatrix<Complex<f32>, RowMajor>")?, View::Planar))
        }
        Some(_) if field == "b" => Ok(((weights::element(value)?, Order::COLUMN_MAJOR), View::Weights)),
        Some(_) => Err(value.refuse("only `b` can be packed weights; multiply the activations, as `a`, by them")),
    }
}

fn conjugated(value: Reader) -> Outcome<[bool; 2]> {
    let listed = value.list(|entry| entry.keyword(&[("a", 0), ("b", 1)]))?;
    let counts = [0, 1].map(|factor| listed.iter().filter(|&&entry| entry == factor).count());
    if counts.iter().any(|&count| count > 1) {
        return Err(value.refuse("`conjugate` names a factor twice; name each once"));
    }
    Ok(counts.map(|count| count == 1))
}

/// The sum and the output of the epilogue. `f32` stands in for the sum of a factor that the checks will refuse.
fn epilogue_types(input: ElementType, output: ElementType) -> [ElementType; 2] {
    [Scheme::new(input, None).map_or(ElementType::F32, Scheme::sum), output]
}
