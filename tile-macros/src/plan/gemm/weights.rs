//! What is particular to a `Gemm` whose `b` is packed weights.
//!
//! Only an operator's A can come from registers, so the kernels compute the transposed product.

use std::borrow::Cow;

use tile_core::__private::{BoxPlan, Order, Places, ThreadMapPlan, Tiling, WeightTile, WeightsPlan};
use tile_core::{ElementType, Violation};

use super::GemmRequest;
use crate::plan::Reader;
use crate::plan::function::Source;
use crate::report::Outcome;

/// The way of the weights from global memory to the tensor cores.
pub(crate) struct WeightsFeed {
    pub(crate) plan: WeightsPlan,
    /// How the words and the scales reach a stage.
    pub(crate) fills: [Fill; 2],
}

#[allow(clippy::large_enum_variant)]
pub(crate) enum Fill {
    Threads(ThreadMapPlan),
    Boxes(BoxPlan),
}

impl WeightsFeed {
    /// `warps` has the `[m, k]` at which each warp, or warpgroup, starts.
    pub(super) fn new(tiling: &Tiling, warps: &Places) -> Result<Self, Violation> {
        let plan = WeightsPlan::new(tiling, warps)?;
        let fill = |WeightTile { shared, .. }: WeightTile| {
            if tiling.is_warp_specialised() {
                return BoxPlan::plain(&shared).map(Fill::Boxes);
            }
            let (shape, per_access) = (shared.shape(), ThreadMapPlan::MAX_ACCESS_BITS / shared.element.bits());
            let panel = 1 << shape[0].trailing_zeros().min((tiling.threads() * per_access).ilog2());
            ThreadMapPlan::panelled(shape, panel, tiling.threads(), per_access).map(Fill::Threads)
        };
        Ok(Self { plan, fills: [fill(plan.words)?, fill(plan.scales)?] })
    }

    /// The words and the scales, each with its fill.
    pub(crate) fn tiles(&self) -> impl Iterator<Item = (&WeightTile, &Fill)> {
        [&self.plan.words, &self.plan.scales].into_iter().zip(&self.fills)
    }
}

/// Reads `PackedWeights<u4, element>`, and gives the element.
pub(super) fn element(value: Reader) -> Outcome<ElementType> {
    let [level, weight] = value.arguments("PackedWeights<u4, bf16>")?;
    let levels = level.element().and_then(|element| match element {
        ElementType::U4 => Ok(()),
        _ => Err(level.refuse(format!("weights cannot be packed as {element}; use `u4`, with a zero point if signed"))),
    });
    let element = weight.element()?;
    if !matches!(element, ElementType::F16 | ElementType::Bf16) {
        return Err(weight.refuse(format!("packed weights cannot stand for {element}; use `f16` or `bf16`")));
    }
    levels.map(|()| element)
}

/// The product that the kernels compute.
pub(super) fn multiplied(request: &GemmRequest) -> Cow<'_, GemmRequest> {
    if !request.has_weights {
        return Cow::Borrowed(request);
    }
    let transposed = |(element, order): (ElementType, Order)| (element, order.transposed());
    let mut product =
        GemmRequest { a: transposed(request.b), b: transposed(request.a), d: transposed(request.d), ..request.clone() };
    for input in &mut product.epilogue.inputs {
        input.source = match input.source {
            Source::PerRow => Source::PerColumn,
            Source::PerColumn => Source::PerRow,
            Source::Matrix(order) => Source::Matrix(order.transposed()),
            Source::Scalar | Source::Old => input.source,
        };
    }
    Cow::Owned(product)
}
