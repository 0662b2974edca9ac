//! The fields of a `Gemm`, as the user gave them.

use std::cmp::Reverse;

use tile_core::__private::Order;
use tile_core::{Architecture, ElementType};

use crate::plan::function::{Function, is_real, widened};
use crate::plan::{Fields, Reader};
use crate::report::Outcome;

/// What is `None` is left to the planner.
#[derive(Clone, Debug)]
pub(crate) struct GemmRequest {
    pub(crate) a: (ElementType, Order),
    pub(crate) b: (ElementType, Order),
    pub(crate) d: (ElementType, Order),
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
        let [a, b, d] = ["a", "b", "d"].map(|name| fields.required(name, Reader::matrix));
        let ends = a.and_then(|(input, _)| Ok(epilogue_types(input, d?.0)));
        let epilogue = fields.optional("epilogue", |value| ends.and_then(|[sum, d]| Function::read(value, sum, d)));
        let [threadblock_shape, warp_shape, operator_shape] =
            ["threadblock_shape", "warp_shape", "operator_shape"].map(|name| fields.optional(name, Reader::shape));
        let cluster_shape = fields.optional("cluster_shape", Reader::shape);
        let stages = fields.optional("stages", Reader::size);
        let architectures = fields.optional("architectures", Reader::architectures);
        fields.finish()?;
        Ok(Self {
            a: a?,
            b: b?,
            d: d?,
            epilogue: epilogue?.map_or_else(|| ends.map(|[sum, d]| Function::identity(sum, d)), Ok)?,
            threadblock_shape: threadblock_shape?,
            warp_shape: warp_shape?,
            operator_shape: operator_shape?,
            cluster_shape: cluster_shape?,
            stages: stages?,
            architectures: architectures?,
        })
    }

    /// The architectures to plan for, those with the most shared memory first.
    pub(super) fn architectures_by_room(&self) -> Vec<Architecture> {
        let mut architectures = self.architectures.clone().unwrap_or_else(|| Architecture::ALL.to_vec());
        architectures.sort_by_key(|architecture| Reverse(architecture.capabilities().shared_bytes));
        architectures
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

/// The sum and the output of the epilogue. `f32` stands in for an element that the checks will refuse.
fn epilogue_types(input: ElementType, output: ElementType) -> [ElementType; 2] {
    [widened(input), output].map(|element| if is_real(element) { element } else { ElementType::F32 })
}
