//! Fills in the shapes that a spec leaves out.

use tile_core::__private::{Format, Instruction, Operator, Tiling};
use tile_core::{Architecture, Violation};

use super::{GemmRequest, epilogue};
use crate::check::Fault;

/// A kernel to generate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Choice {
    pub(crate) tiling: Tiling,
    /// Whether it needs the lines of A and B aligned to 16 bytes.
    pub(crate) aligned: bool,
}

/// A tile that performs well, with the cluster and the most stages that suit it.
struct Preset {
    threadblock: [usize; 3],
    cluster: [usize; 2],
    stages: usize,
}

const fn preset(threadblock: [usize; 3], cluster: [usize; 2], stages: usize) -> Preset {
    Preset { threadblock, cluster, stages }
}

/// Largest first. Large tiles load the least for each product, and small ones fill the card on small problems.
const WGMMA: &[Preset] =
    &[preset([128, 256, 64], [2, 1], 4), preset([128, 128, 64], [1, 1], 6), preset([64, 64, 64], [1, 1], 8)];
const MMA: &[Preset] =
    &[preset([128, 256, 64], [1, 1], 3), preset([128, 128, 32], [1, 1], 3), preset([64, 64, 32], [1, 1], 4)];
/// Loads that are not asynchronous gain nothing from stages, and hide behind other warps instead.
const UNALIGNED: Preset = preset([128, 64, 32], [1, 1], 2);

pub(super) fn choose(
    request: &GemmRequest,
    format: Format,
    architecture: Architecture,
) -> Result<Vec<Choice>, Vec<Fault>> {
    let planner = |request, instruction| Planner { request, format, instruction, architecture };
    let selected = match request.operator_shape {
        Some(shape) => Some(Operator::new(shape, format).map_err(faults)?.instruction()),
        None if request.cluster_shape.is_some_and(|shape| shape != [1, 1]) => Some(Instruction::Wgmma),
        None if request.warp_shape.is_some() || !architecture.capabilities().wgmma => Some(Instruction::Mma),
        None => None,
    };
    let tilings = match selected {
        Some(instruction) => planner(request, instruction).tilings()?,
        None => {
            planner(request, Instruction::Wgmma).tilings().or_else(|_| planner(request, Instruction::Mma).tilings())?
        }
    };
    let is_pinned = request.threadblock_shape.is_some() || request.warp_shape.is_some();
    let unaligned = match (tilings[0].is_warp_specialised(), is_pinned) {
        (true, _) => planner(&request.unpinned(), Instruction::Mma).tiling(&UNALIGNED)?,
        (false, false) => planner(request, Instruction::Mma).tiling(&UNALIGNED).unwrap_or(tilings[0]),
        (false, true) => tilings[0],
    };
    let aligned = tilings.into_iter().map(|tiling| Choice { tiling, aligned: true });
    Ok(aligned.chain([Choice { tiling: unaligned, aligned: false }]).collect())
}

fn faults(violation: Violation) -> Vec<Fault> {
    vec![violation.into()]
}

struct Planner<'a> {
    request: &'a GemmRequest,
    format: Format,
    instruction: Instruction,
    architecture: Architecture,
}

impl Planner<'_> {
    /// The presets that fit, or the one tiling that the given shapes leave.
    fn tilings(&self) -> Result<Vec<Tiling>, Vec<Fault>> {
        let (request, is_wgmma) = (self.request, self.instruction == Instruction::Wgmma);
        let presets = if is_wgmma { WGMMA } else { MMA };
        let blocks: Vec<[usize; 3]> = match (request.threadblock_shape, request.warp_shape, request.operator_shape) {
            (Some(block), ..) => vec![block],
            (_, Some([m, n, k]), _) if is_wgmma => vec![[2 * m, n, k], [m, n, k]],
            (_, Some([m, n, k]), _) => vec![[2 * m, 2 * n, k], [m, n, k]],
            (.., Some([m, n, _])) if is_wgmma => vec![[2 * m, n, presets[0].threadblock[2]]],
            _ => {
                let tried = presets.iter().map(|preset| self.tiling(preset).map(|tiling| (tiling, preset.stages)));
                let (fitting, refused): (Vec<_>, Vec<_>) = tried.partition(Result::is_ok);
                let deep_enough =
                    |(tiling, stages): &(Tiling, usize)| request.stages.is_some() || tiling.stages == *stages;
                let tilings: Vec<_> =
                    fitting.into_iter().flatten().filter(deep_enough).map(|(tiling, _)| tiling).collect();
                return match refused.into_iter().next_back() {
                    Some(Err(faults)) if tilings.is_empty() => Err(faults),
                    _ => Ok(tilings),
                };
            }
        };
        let stages = if is_wgmma { 8 } else { 3 };
        first_that_fits(blocks.into_iter().map(|block| self.tiling(&preset(block, [1, 1], stages))))
            .map(|one| vec![one])
    }

    fn tiling(&self, preset: &Preset) -> Result<Tiling, Vec<Fault>> {
        let warps = match self.request.warp_shape {
            Some(warp) => vec![warp],
            None => self.warp_shapes(preset.threadblock),
        };
        first_that_fits(warps.into_iter().map(|warp| self.complete(preset, warp)))
    }

    /// The ways to share a block among warps, best first. The request's check has made sure of at least one.
    fn warp_shapes(&self, [m, n, k]: [usize; 3]) -> Vec<[usize; 3]> {
        let unit = self.request.operator_shape.or(self.format.deepest(self.instruction)).unwrap_or([m, n, k]);
        let counts =
            |side: usize, unit: usize| (1..=32).filter(move |count| *count == 1 || side.is_multiple_of(count * unit));
        let mut grids: Vec<_> =
            counts(m, unit[0]).flat_map(|down| counts(n, unit[1]).map(move |across| [down, across])).collect();
        // Enough to keep the tensor cores busy; then the fewest, with the squarest shares, which load the least.
        let enough = if self.instruction == Instruction::Wgmma { 2.min(m / unit[0]) } else { 4 };
        grids.sort_by_key(|&[down, across]| {
            let shape_cost = if self.instruction == Instruction::Wgmma { across } else { m / down + n / across };
            (enough.saturating_sub(down * across), down * across, shape_cost)
        });
        grids.into_iter().map(|[down, across]| [m / down, n / across, k]).collect()
    }

    fn complete(&self, preset: &Preset, warp: [usize; 3]) -> Result<Tiling, Vec<Fault>> {
        let mut tiling = Tiling {
            threadblock: preset.threadblock,
            warp,
            operator: self.operator(warp).map_err(faults)?,
            cluster: self.request.cluster_shape.unwrap_or(preset.cluster),
            stages: self.request.stages.unwrap_or(preset.stages),
        };
        crate::check::gemm::shapes(&tiling)?;
        loop {
            match self.check_fits(&tiling) {
                Err(_) if self.request.stages.is_none() && tiling.stages > 2 => tiling.stages -= 1,
                fits => return fits.map(|()| tiling).map_err(faults),
            }
        }
    }

    fn check_fits(&self, tiling: &Tiling) -> Result<(), Violation> {
        let beside_stages = epilogue::bytes_beside_stages(tiling, self.request.d.0);
        tiling.check_fits(self.architecture, beside_stages).map_err(|violation| match violation.field() {
            "operator_shape" if self.request.operator_shape.is_none() => {
                let message = "{name} has no clusters; leave cluster_shape out, or take it out of `architectures`";
                Violation::new("cluster_shape", message, &[]).naming(self.architecture.name())
            }
            _ => violation,
        })
    }

    /// The given operator, or else the largest that divides the warp.
    fn operator(&self, warp: [usize; 3]) -> Result<Operator, Violation> {
        if let Some(shape) = self.request.operator_shape {
            return Operator::new(shape, self.format);
        }
        let [m, least_n, k] = self.format.deepest(self.instruction).unwrap_or_default();
        let widths = (1..=warp[1].min(256)).rev().filter(|n| warp[1].is_multiple_of(*n));
        let shapes = widths.flat_map(|n| [[m, n, k], [m, n, k / 2]]).filter(|shape| warp[2].is_multiple_of(shape[2]));
        let mut dividing = shapes.filter_map(|shape| Operator::new(shape, self.format).ok());
        dividing.next().map_or_else(|| Operator::new([m, least_n, k], self.format), Ok)
    }
}

/// The first success, or else the first failure.
fn first_that_fits(tries: impl Iterator<Item = Result<Tiling, Vec<Fault>>>) -> Result<Tiling, Vec<Fault>> {
    let mut first_faults = None;
    for attempt in tries {
        match attempt {
            Ok(tiling) => return Ok(tiling),
            Err(faults) => first_faults = first_faults.or(Some(faults)),
        }
    }
    Err(first_faults.unwrap_or_default())
}
