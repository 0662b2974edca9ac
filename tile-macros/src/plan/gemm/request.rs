//! The fields of a `Gemm`, as the user gave them.

use std::borrow::Cow;
use std::cmp::Reverse;

use tile_core::__private::{Format, Instruction, Method, Order};
use tile_core::{Architecture, ElementType};

use crate::plan::function::{Function, Source};

pub(crate) const METHODS: &[(&str, Method)] = &[
    ("Tf32", Method::Tf32),
    ("SplitF16", Method::SplitF16),
    ("Gaussian", Method::Gaussian),
    ("FastAccumulation", Method::FastAccumulation),
    ("Wrapping", Method::Wrapping),
    ("Ozaki", Method::Ozaki(None)),
];

/// How the rows of D are made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Rows {
    /// Each from the same row of A, and from the one B of its batch.
    #[default]
    Dense,
    /// Offsets on the device cut them into groups, each of which has its own B.
    Grouped,
    /// The same, and each is made from the row of A that an index names.
    Gathered,
}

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
    /// Whether B is two sets of weights.
    pub(crate) is_gated: bool,
    pub(crate) rows: Rows,
    /// The orders of the block scales of A and of B. These, and `rows`, are not transposed with the product.
    pub(crate) scales: Option<[Order; 2]>,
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
    /// The architectures to plan for, those with the most shared memory first.
    pub(crate) fn architectures_by_room(&self) -> Vec<Architecture> {
        let listed = self.architectures.as_deref().unwrap_or(Architecture::ALL);
        let mut architectures: Vec<_> = Architecture::covered_by(listed).collect();
        architectures.sort_by_key(|architecture| Reverse(architecture.capabilities().shared_bytes));
        architectures
    }

    /// Whether 4-bit operands go to the 4-bit operators: it names the one that only they have, or they are quick on all
    /// its architectures.
    pub(crate) fn keeps_four_bits(&self) -> bool {
        let are_quick = |listed: &Vec<Architecture>| listed.iter().all(|each| each.capabilities().int4);
        self.operator_shape == Format::S4.deepest(Instruction::Mma)
            || self.architectures.as_ref().is_some_and(are_quick)
    }

    /// Whether the spec fixes the size of a block's tile.
    pub(crate) fn is_pinned(&self) -> bool {
        self.threadblock_shape.is_some()
            || self.warp_shape.is_some()
            || self.operator_shape.is_some_and(|[m, ..]| m == 64)
    }

    /// Whether the planner may give it tiles of the transposed product.
    pub(crate) fn may_transpose(&self) -> bool {
        self.cluster_shape.is_none() && self.d.1.interleave == 1 && self.d.0.bits() >= 8
    }

    /// Whether the epilogue reads any matrix, such as D's old values.
    pub(crate) fn has_input_matrices(&self) -> bool {
        self.epilogue.inputs.iter().any(|input| matches!(input.source, Source::Matrix(_) | Source::Old))
    }

    /// D and each input matrix, which the epilogue stages.
    pub(crate) fn staged(&self) -> impl Iterator<Item = (ElementType, Order)> {
        let inputs = self.epilogue.inputs.iter().filter_map(|input| match input.source {
            Source::Matrix(order) => Some((input.element, order)),
            _ => None,
        });
        inputs.chain([self.d])
    }

    /// The same matrices, with every shape left to the planner.
    pub(crate) fn unpinned(&self) -> Self {
        Self {
            threadblock_shape: None,
            warp_shape: None,
            operator_shape: None,
            cluster_shape: None,
            stages: None,
            ..self.clone()
        }
    }

    /// The product that the kernels compute. Only A can come from registers, so with packed weights it is transposed.
    pub(crate) fn multiplied(&self) -> Cow<'_, GemmRequest> {
        if self.has_weights { Cow::Owned(self.transposed()) } else { Cow::Borrowed(self) }
    }

    /// Bᵀ times Aᵀ.
    pub(crate) fn transposed(&self) -> Self {
        let transposed = |(element, order): (ElementType, Order)| (element, order.transposed());
        let mut product =
            GemmRequest { a: transposed(self.b), b: transposed(self.a), d: transposed(self.d), ..self.clone() };
        product.planar.reverse();
        product.conjugate.reverse();
        for input in &mut product.epilogue.inputs {
            input.source = match input.source {
                Source::PerRow => Source::PerColumn,
                Source::PerColumn => Source::PerRow,
                Source::Matrix(order) => Source::Matrix(order.transposed()),
                other => other,
            };
        }
        product
    }
}
