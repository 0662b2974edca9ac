//! Lays out one kernel of a `Gemm`.

use tile_core::__private::{
    BoxPlan, DescriptorPlan, Major, MatrixLoadPlan, Operand, Order, Places, SharedTilePlan, ThreadMapPlan, Tiling,
};
use tile_core::{Architecture, ElementType, Violation};

use super::tilings::Choice;
use super::{Budget, EpiloguePlan, GemmRequest, PartialPlan, WeightsFeed};

pub(crate) struct Candidate {
    pub(crate) architectures: Vec<Architecture>,
    pub(crate) choice: Choice,
    pub(crate) a: OperandPlan,
    pub(crate) b: OperandPlan,
    /// Present if K can be split, among warps or among blocks.
    pub(crate) partial: Option<PartialPlan>,
    pub(crate) epilogue: EpiloguePlan,
    pub(crate) budget: Budget,
}

/// The way of A or B from global memory to the tensor cores.
pub(crate) struct OperandPlan {
    pub(crate) order: Order,
    pub(crate) shared: SharedTilePlan,
    pub(crate) feed: Feed,
}

#[allow(clippy::large_enum_variant)]
pub(crate) enum Feed {
    /// Threads copy the tile in, and fetch fragments from it. Beside plain lines, they can copy from a factor that is
    /// interleaved along K by `group`.
    Threads { copy: ThreadMapPlan, fetch: Fetch, conjugates: bool, group: Option<usize> },
    /// The TMA copies it in, and threads fetch fragments from it.
    Fed { boxes: BoxPlan, transposed: bool, fetch: Fetch, conjugates: bool },
    /// The TMA copies it in, and `wgmma` reads it where it lies: `operands` has a warpgroup for a thread, and an
    /// operator for an access.
    Hardware { boxes: BoxPlan, sharers: usize, descriptor: DescriptorPlan, operands: ThreadMapPlan },
    /// The tile holds the words of packed weights, and their scales follow it.
    Weights(WeightsFeed),
}

/// How a warp's fragments leave a shared tile, by operator tile and then by step of k.
pub(crate) enum Fetch {
    Matrices(MatrixLoadPlan),
    /// An access for each element, which is too wide for `ldmatrix`.
    Elements(ThreadMapPlan),
}

impl Fetch {
    pub(crate) fn map(&self) -> &ThreadMapPlan {
        match self {
            Self::Matrices(load) => &load.lines,
            Self::Elements(map) => map,
        }
    }
}

impl Candidate {
    pub(super) fn new(request: &GemmRequest, choice: Choice, architecture: Architecture) -> Result<Self, Violation> {
        let tiling = &choice.tiling;
        let mut epilogue = EpiloguePlan::new(tiling, request)?;
        epilogue.swizzle();
        let splits_k = tiling.warps()[2] > 1 || choice.most_splits > 1;
        Ok(Self {
            architectures: vec![architecture],
            choice,
            a: OperandPlan::new(tiling, Operand::A, request)?,
            b: OperandPlan::new(tiling, Operand::B, request)?,
            partial: splits_k.then(|| PartialPlan::new(tiling)).transpose()?,
            budget: Budget::new(tiling, &epilogue),
            epilogue,
        })
    }

    pub(crate) fn tiling(&self) -> &Tiling {
        &self.choice.tiling
    }
}

/// Where each warp's, or warpgroup's, `share` of the block's tile starts, as `[m, n]`.
pub(super) fn warp_origins(tiling: &Tiling, share: [usize; 2]) -> Result<Places, Violation> {
    let [down, across, _] = tiling.warps();
    Places::new(&[(down, [share[0], 0]), (across, [0, share[1]])])
}

/// The widest line of a swizzle mode, in elements, that divides `length`.
pub(super) fn panel_dividing(length: usize, element: ElementType) -> usize {
    const WIDEST_BITS: usize = 1024;
    (1 << length.trailing_zeros()).min(WIDEST_BITS / element.bits())
}

/// The interleave of A (0) or B (1), if it groups steps of K in whole vectors, and a stage holds whole groups.
pub(super) fn readable_group(tiling: &Tiling, side: usize, request: &GemmRequest) -> Option<usize> {
    let (scheme, Order { major, interleave }) = (tiling.scheme.of_factor(side), [request.a.1, request.b.1][side]);
    let is_readable = scheme.is_narrow()
        && !scheme.widens()
        && !tiling.is_warp_specialised()
        && major == [Major::Column, Major::Row][side]
        && interleave * scheme.element.bits() >= ThreadMapPlan::MAX_ACCESS_BITS
        && tiling.threadblock[2].is_multiple_of(interleave);
    is_readable.then_some(interleave)
}

/// Gives further panels to those of the `threads` that one narrow panel leaves idle.
fn spread_over_panels(copy: ThreadMapPlan, panel: usize, threads: usize) -> Result<ThreadMapPlan, Violation> {
    let ([length, lines], down) = (copy.shape, copy.threads.axes[1].cosize());
    let at_once = 1 << (threads / copy.threads.count()).ilog2().min((length / panel).trailing_zeros());
    Ok(ThreadMapPlan {
        threads: copy.threads.then(&Places::new(&[(at_once, [panel, 0])])?)?,
        accesses: Places::new(&[(lines / down, [0, down]), (length / panel / at_once, [panel * at_once, 0])])?,
        ..copy
    })
}

impl OperandPlan {
    fn new(tiling: &Tiling, operand: Operand, request: &GemmRequest) -> Result<Self, Violation> {
        // Until they are oriented as in memory, pairs are [m or n, k].
        let side = usize::from(operand == Operand::B);
        let (element, is_packed) = (tiling.scheme.stored(), tiling.scheme.is_packed());
        let order = if is_packed { [Order::ROW_MAJOR, Order::COLUMN_MAJOR] } else { [request.a.1, request.b.1] }[side];
        let transposed = (order.major == Major::Row) == (operand == Operand::B);
        let orient = |[mn, k]: [usize; 2]| if transposed { [mn, k] } else { [k, mn] };
        let [block, warp] = [tiling.threadblock, tiling.warp].map(|shape| [shape[side], shape[2]]);
        let extent = tiling.operator.extent(operand);
        let along_k = Places::new(&[(tiling.warps()[2], [0, warp[1]])])?;
        let warps = warp_origins(tiling, [tiling.warp[0], tiling.warp[1]])?
            .transposed_if(side == 1)
            .first_axis_only()
            .then(&along_k)?;
        if tiling.scheme.has_weights && operand == Operand::A {
            let weights = WeightsFeed::new(tiling, &warps)?;
            return Ok(Self { order, shared: weights.plan.words.shared, feed: Feed::Weights(weights) });
        }

        // What one warp or one `wgmma` reads must be made of whole panels, or lie within one.
        let reader = if tiling.is_wgmma() && transposed { extent[0] } else { orient(warp)[0] };
        let may_lie_within = reader.is_power_of_two() && !tiling.is_warp_specialised();
        let panel = panel_dividing(if may_lie_within { orient(block)[0] } else { reader }, element);
        let panel = if tiling.is_fed { Tiling::FED_PANEL } else { panel };
        // A panel of one group lies in shared memory as it does in the factor, so neighbouring lanes copy neighbours.
        let group = readable_group(tiling, side, request);
        let panel = group.map_or(panel, |group| group.min(panel));
        let mut shared = SharedTilePlan::panelled(element, orient(block), panel)?;

        let operators = Places::new(&[(warp[0] / extent[0], [extent[0], 0]), (warp[1] / extent[1], [0, extent[1]])])?;
        let map = |threads: Places, accesses: Places| ThreadMapPlan {
            shape: orient(block),
            threads: threads.transposed_if(!transposed),
            accesses: accesses.transposed_if(!transposed),
            elements_per_access: 8usize.div_ceil(element.bits()),
        };
        let Some(fragment) = tiling.operator.fragment(operand).filter(|_| !tiling.is_wgmma()) else {
            let sharers = tiling.cluster[1 - side];
            let (boxes, descriptor) =
                (BoxPlan::new(&shared, sharers)?, DescriptorPlan::new(&shared, orient(extent), transposed));
            return Ok(Self {
                order,
                shared,
                feed: Feed::Hardware { boxes, sharers, descriptor, operands: map(warps, operators) },
            });
        };
        let conjugates = request.conjugate[side] && !is_packed;
        let elements = || {
            let places = |mode| Places::from_indices(&fragment.mode(mode), extent);
            let reordered = |Places { axes: [mn, k] }| -> Result<_, Violation> {
                Ok(Places { axes: [mn, tiling.depth_order()?.composition(&k)?.coalesce()] })
            };
            Ok(map(reordered(places(0)?.then(&warps)?)?, reordered(places(1)?.then(&operators)?)?))
        };
        if tiling.is_fed {
            let (boxes, fetch) = (BoxPlan::new(&shared, 1)?, Fetch::Elements(elements()?));
            return Ok(Self { order, shared, feed: Feed::Fed { boxes, transposed, fetch, conjugates } });
        }
        let per_access = ThreadMapPlan::MAX_ACCESS_BITS / element.bits();
        let copy = ThreadMapPlan::panelled(shared.shape(), panel, tiling.threads(), per_access)?;
        let copy = if group.is_some() { spread_over_panels(copy, panel, tiling.threads())? } else { copy };
        let fetch = if element.bits() <= 32 {
            Fetch::Matrices(MatrixLoadPlan::new(tiling.operator, operand, [block, warp], &warps, transposed)?)
        } else {
            let elements = elements()?;
            shared = shared.swizzled_for(&[copy, elements]).unwrap_or(shared);
            Fetch::Elements(elements)
        };
        Ok(Self { order, shared, feed: Feed::Threads { copy, fetch, conjugates, group } })
    }

    /// The interleave along K that it can be read in, if any.
    pub(crate) fn group(&self) -> Option<usize> {
        if let Feed::Threads { group, .. } = self.feed { group } else { None }
    }
}
