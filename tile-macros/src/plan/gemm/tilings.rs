//! Fills in the shapes that a spec leaves out.

use tile_core::__private::{Format, Instruction, Operator, Products, Scheme, Summation, ThreadMapPlan, Tiling};
use tile_core::{Architecture, Violation};

use super::candidate::readable_group;
use super::presets::{self, Preset};
use super::{Budget, EpiloguePlan, GemmRequest, budget};
use crate::check::Fault;

/// A kernel to generate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Choice {
    pub(crate) tiling: Tiling,
    /// Whether it needs the lines of A and B aligned to 16 bytes.
    pub(crate) aligned: bool,
    /// The most blocks among which a launch may split K.
    pub(crate) most_splits: usize,
}

/// Two for each scheduler: one multiplies while the other waits, and each still has most of its 255 registers.
const FED_WARPS: usize = 8;

type Planned<T> = Result<T, Vec<Fault>>;

pub(super) fn choose(request: &GemmRequest, scheme: Scheme, architecture: Architecture) -> Planned<Vec<Choice>> {
    let format = scheme.format;
    if matches!(format, Format::E4m3 | Format::E5m2) && !architecture.capabilities().fp8 {
        let message = format!("{architecture} has no tensor cores for {}; take it out of the list", scheme.element);
        return Err(vec![Fault::new("architectures", message)]);
    }
    let planner = |request, instruction| Planner { request, scheme, format, instruction, architecture };
    let (mma, wgmma) = (planner(request, Instruction::Mma), planner(request, Instruction::Wgmma));
    let has_wgmma = architecture.capabilities().wgmma && format.deepest(Instruction::Wgmma).is_some();
    let mut tilings = match request.operator_shape {
        Some(shape) => planner(request, Operator::new(shape, format).map_err(faults)?.instruction()).tilings()?,
        None if request.cluster_shape.is_some_and(|shape| shape != [1, 1]) => {
            wgmma.tilings().map_err(|mut faults| {
                for fault in faults.iter_mut().filter(|fault| fault.field != "cluster_shape") {
                    fault.message.push_str(" (a cluster_shape selects wgmma)");
                }
                faults
            })?
        }
        None if request.warp_shape.is_some() || !has_wgmma => mma.tilings()?,
        None => wgmma.tilings().or_else(|_| mma.tilings())?,
    };
    let (is_pinned, is_wgmma) = (request.is_pinned(), tilings[0].is_wgmma());
    let preset = if scheme.is_narrow() { presets::NARROW_FALLBACK } else { presets::UNALIGNED }.fitted(scheme);
    let general = match (is_wgmma, is_pinned) {
        (true, _) => Planner { request: &request.unpinned(), ..mma }.tiling(&preset)?,
        (false, false) => {
            mma.tiling(&preset).or_else(|faults| tilings.iter().find(|tiling| !tiling.is_fed).copied().ok_or(faults))?
        }
        (false, true) => tilings[0],
    };
    let may_vary = !is_pinned && request.cluster_shape.is_none();
    // The least `wgmma` tile is quicker on a few rows, but cannot read interleaved factors in place.
    let has_quicker = tilings[0].is_wgmma() && !scheme.is_narrow();
    if may_vary && !scheme.has_weights && !has_quicker {
        tilings.extend(presets::SKINNY.iter().filter_map(|preset| mma.tiling(&preset.fitted(scheme)).ok()));
    }
    if may_vary && is_wgmma && scheme.is_narrow() {
        let reads_groups = |tiling: &Tiling| (0..2).any(|side| readable_group(tiling, side, request).is_some());
        let fitting = presets::IN_PLACE.iter().filter_map(|preset| mma.tiling(&preset.fitted(scheme)).ok());
        tilings.extend(fitting.filter(reads_groups));
    }
    // Packed factors and elements of 16 bytes are always aligned, but only `mma.sync` takes a K of 0.
    let may_be_unaligned = !scheme.is_packed() && scheme.stored().bits() < ThreadMapPlan::MAX_ACCESS_BITS;
    if !may_be_unaligned && tilings.iter().all(Tiling::is_warp_specialised) {
        tilings.push(general);
    }
    let aligned = tilings.into_iter().map(|tiling| {
        let most_splits = if may_vary { budget::most_splits(&tiling) } else { 1 };
        Choice { tiling, aligned: true, most_splits }
    });
    Ok(aligned.chain(may_be_unaligned.then_some(Choice { tiling: general, aligned: false, most_splits: 1 })).collect())
}

fn faults(violation: Violation) -> Vec<Fault> {
    vec![violation.into()]
}

struct Planner<'a> {
    request: &'a GemmRequest,
    scheme: Scheme,
    format: Format,
    instruction: Instruction,
    architecture: Architecture,
}

impl Planner<'_> {
    /// The presets that fit, or the one tiling that the given shapes leave.
    fn tilings(&self) -> Planned<Vec<Tiling>> {
        let (request, is_wgmma) = (self.request, self.instruction == Instruction::Wgmma);
        let may_feed = self.architecture.capabilities().wgmma && request.operator_shape.is_none();
        let presets = presets::of(self.scheme, self.instruction, may_feed);
        let presets: Vec<_> = presets.iter().map(|preset| preset.fitted(self.scheme)).collect();
        let blocks = match (request.threadblock_shape, request.warp_shape, request.operator_shape) {
            (Some(block), ..) => vec![block],
            (_, Some([m, n, k]), _) if is_wgmma => vec![[2 * m, n, k], [m, n, k]],
            (_, Some([m, n, k]), _) => vec![[2 * m, 2 * n, k], [m, n, k]],
            (.., Some([m, n, _])) if is_wgmma => vec![[2 * m, n, presets[0].threadblock[2]]],
            _ => return self.fitting(&presets),
        };
        let stages = if is_wgmma { 8 } else { 3 };
        Ok(vec![first_that_fits(blocks.into_iter().map(|block| self.tiling(&Preset::new(block, stages))))?])
    }

    /// A preset that is left with only two stages stalls, so it is kept only if there is no other.
    fn fitting(&self, presets: &[Preset]) -> Planned<Vec<Tiling>> {
        let is_deep = |tiling: &Tiling| tiling.stages > 2 || self.request.stages.is_some();
        let tilings: Vec<_> = presets.iter().filter_map(|preset| self.tiling(preset).ok()).filter(is_deep).collect();
        if tilings.is_empty() { Ok(vec![self.tiling(&presets[presets.len() - 1])?]) } else { Ok(tilings) }
    }

    fn tiling(&self, preset: &Preset) -> Planned<Tiling> {
        if let Some(warp) = self.request.warp_shape {
            return self.complete(preset, warp);
        }
        // The user gave no warp_shape, so no message may speak of one.
        let (block, unit) = (preset.threadblock, self.operator(preset.threadblock).map_err(faults)?.shape());
        let multiple =
            |axis| Tiling::check_multiple(axis, ("threadblock_shape", block[axis]), ("operator_shape", unit[axis]));
        let undivided: Vec<_> = (0..3).filter_map(|axis| multiple(axis).err()).map(Fault::from).collect();
        if !undivided.is_empty() {
            return Err(undivided);
        }
        first_that_fits(self.warp_shapes(preset).into_iter().map(|warp| self.complete(preset, warp))).map_err(
            |faults| {
                let message = format!(
                    "no arrangement of warps has the registers for the sums of a threadblock_shape of {} by {}; use a \
                 smaller one, such as 128 by 256",
                    block[0], block[1]
                );
                match &faults[0] {
                    Fault { field, .. } if field != "warp_shape" => faults,
                    Fault { message: own, .. } if !own.contains("warp_shape") => {
                        vec![Fault::new("threadblock_shape", own)]
                    }
                    _ => vec![Fault::new("threadblock_shape", message)],
                }
            },
        )
    }

    /// The ways to share a block among warps, best first.
    fn warp_shapes(&self, preset: &Preset) -> Vec<[usize; 3]> {
        let ([m, n, k], is_wgmma) = (preset.threadblock, self.instruction == Instruction::Wgmma);
        let unit = self.request.operator_shape.unwrap_or(self.usual_operator());
        let counts = |side: usize, unit: usize| (1..=32).filter(move |count| side.is_multiple_of(count * unit));
        let mut grids: Vec<_> =
            counts(m, unit[0]).flat_map(|down| counts(n, unit[1]).map(move |across| [down, across])).collect();
        grids.retain(|[down, across]| preset.fed.is_none() || down * across == FED_WARPS);
        // Enough to keep the tensor cores busy; then the fewest, with the shares that load the least.
        let enough = if is_wgmma { 2.min(m / unit[0]) } else { 4usize.div_ceil(preset.warps_k) };
        grids.sort_by_key(|&[down, across]| {
            // Warps that lie side by side would each dequantise the same weights.
            let loads = if is_wgmma || self.scheme.has_weights { across } else { m / down + n / across };
            let cuts_weights = self.scheme.has_weights && !(m / down).is_power_of_two();
            (cuts_weights, enough.saturating_sub(down * across), down * across, loads)
        });
        grids.into_iter().map(|[down, across]| [m / down, n / across, k / preset.warps_k]).collect()
    }

    fn complete(&self, preset: &Preset, warp: [usize; 3]) -> Planned<Tiling> {
        let operator = preset.fed.map_or_else(|| self.operator(warp), |shape| Operator::new(shape, self.format));
        let mut tiling = Tiling {
            threadblock: preset.threadblock,
            warp,
            scheme: self.scheme,
            whole: self.whole_operator(),
            operator: operator.map_err(faults)?.with_b(self.scheme.partner.1),
            is_fed: preset.fed.is_some(),
            cluster: self.request.cluster_shape.unwrap_or(preset.cluster),
            stages: self.request.stages.unwrap_or(preset.stages),
            resident: preset.resident,
        };
        crate::check::gemm::shapes(&tiling)?;
        let epilogue = EpiloguePlan::new(&tiling, self.request).map_err(faults)?;
        loop {
            match Budget::new(&tiling, &epilogue).check_fits(&tiling, self.architecture) {
                Ok(()) => return Ok(tiling),
                Err(_) if self.request.stages.is_none() && tiling.stages > 2 => tiling.stages -= 1,
                Err(violation) if violation.field() == "operator_shape" && self.request.operator_shape.is_none() => {
                    let way_out = "leave cluster_shape out, or take it out of `architectures`";
                    return Err(vec![Fault::new(
                        "cluster_shape",
                        format!("{} has no clusters; {way_out}", self.architecture),
                    )]);
                }
                Err(violation) => return Err(faults(violation)),
            }
        }
    }

    fn whole_operator(&self) -> Option<Operator> {
        let is_wanted = self.scheme.products == Products::Four && self.request.operator_shape.is_none();
        Operator::new([16, 8, 8], self.format).ok().filter(|operator| is_wanted && operator.runs_on(self.architecture))
    }

    /// The family's operator of the least n. The deeper f64 ones are no quicker, and take more registers.
    fn usual_operator(&self) -> [usize; 3] {
        match (self.format, self.architecture.capabilities().wide_f64) {
            (Format::F64, true) if self.whole_operator().is_none() => [16, 8, 4],
            (Format::F64, _) => [8, 8, 4],
            _ => self.format.deepest(self.instruction).unwrap_or_default(),
        }
    }

    /// The given operator, or else the largest of the family that divides `share`, or else the least.
    fn operator(&self, share: [usize; 3]) -> Result<Operator, Violation> {
        if let Some(shape) = self.request.operator_shape {
            return Operator::new(shape, self.format);
        }
        let [m, least_n, k] = self.usual_operator();
        // A wider tile's totals would leave no registers for its short sums.
        let widest = if self.scheme.is_narrow() && self.scheme.summation == Summation::InIntervals { 192 } else { 256 };
        let widths = (1..=share[1].min(widest)).rev().filter(|n| share[1].is_multiple_of(*n));
        let shapes = widths.flat_map(|n| [[m, n, k], [m, n, k / 2]]).filter(|shape| share[2].is_multiple_of(shape[2]));
        let mut dividing = shapes.filter_map(|shape| Operator::new(shape, self.format).ok());
        dividing.next().map_or_else(|| Operator::new([m, least_n, k], self.format), Ok)
    }
}

/// The first success, or else the first failure. There is at least one try.
fn first_that_fits(tries: impl Iterator<Item = Planned<Tiling>>) -> Planned<Tiling> {
    let mut first_faults = None;
    for attempt in tries {
        match attempt {
            Ok(tiling) => return Ok(tiling),
            Err(faults) => first_faults = first_faults.or(Some(faults)),
        }
    }
    Err(first_faults.unwrap_or_default())
}
