//! Fills in the shapes that a spec leaves out.

use tile_core::__private::{
    ComplexForm, Format, Instruction, MmaPlan, Operator, Order, Products, Scheme, Summation, ThreadMapPlan, Tiling,
};
use tile_core::{Architecture, Violation};

use super::presets::{self, Preset};
use crate::check::Fault;
use crate::check::gemm::limits;
use crate::plan::gemm::{AccumulatorPlan, Configuration, EpiloguePlan, GemmRequest, MemoryPlan, Rows};
use crate::plan::gemm::{Role, Widths, readable_group};

/// The warps of `mma.sync` behind the TMA. Of the two for each scheduler, one multiplies while the other waits, and
/// each still has most of its 255 registers.
const TMA_MMA_WARPS: usize = 8;

type Planned<T> = Result<T, Vec<Fault>>;

pub(super) fn choose(request: &GemmRequest, scheme: Scheme, architecture: Architecture) -> Planned<Vec<Configuration>> {
    let format = scheme.format;
    let is_fp8 = matches!(format, Format::E4m3 | Format::E5m2);
    if is_fp8 && !architecture.capabilities().fp8 {
        let message = format!("{architecture} has no tensor cores for {}; take it out of the list", scheme.element);
        return Err(vec![Fault::new("architectures", message)]);
    }
    let planner = |request, instruction| Planner { request, scheme, format, instruction, architecture };
    let (mma, wgmma) = (planner(request, Instruction::Mma), planner(request, Instruction::Wgmma));
    let has_wgmma = Instruction::fastest(format, architecture) == Instruction::Wgmma;
    let mut configs = match request.operator_shape {
        Some(shape) => {
            planner(request, Operator::new(shape, format).map_err(faults)?.instruction()).configurations()?
        }
        None if request.cluster_shape.is_some_and(|shape| shape != [1, 1]) => {
            wgmma.configurations().map_err(|mut faults| {
                for fault in faults.iter_mut().filter(|fault| fault.field != "cluster_shape") {
                    fault.message.push_str(" (a cluster_shape selects wgmma)");
                }
                faults
            })?
        }
        None if request.warp_shape.is_some() || !has_wgmma => mma.configurations()?,
        None => wgmma.configurations().or_else(|_| mma.configurations())?,
    };
    let (is_pinned, is_wgmma) = (request.is_pinned(), configs[0].mma.is_wgmma());
    let preset = if scheme.is_narrow() { presets::NARROW_FALLBACK } else { presets::UNALIGNED };
    let preset = mma.fitted(&preset);
    let general = match (is_wgmma, is_pinned) {
        (true, _) => Planner { request: &request.unpinned(), ..mma }.configuration(&preset)?,
        (false, false) => mma
            .configuration(&preset)
            .or_else(|faults| configs.iter().find(|config| !config.is_warp_specialised()).copied().ok_or(faults))?,
        (false, true) => configs[0],
    };
    let may_vary = !is_pinned && request.cluster_shape.is_none();
    // The least `wgmma` tile is quicker on a few rows, but cannot read interleaved operands in place.
    let has_quicker = is_wgmma && (!scheme.is_narrow() || configs.iter().any(|config| config.is_transposed));
    if may_vary && !scheme.has_weights && !has_quicker {
        configs.extend(mma.configuration(&mma.fitted(&presets::SKINNY)).ok());
    }
    if may_vary && is_wgmma && scheme.is_narrow() {
        let reads_groups = |config: &Configuration| (0..2).any(|side| readable_group(config, side, request).is_some());
        let fitting = presets::IN_PLACE.iter().filter_map(|preset| mma.configuration(&mma.fitted(preset)).ok());
        configs.extend(fitting.filter(reads_groups));
    }
    // Packed operands and elements of 16 bytes are always aligned, but only `mma.sync` takes a K of 0.
    let may_be_unaligned = !scheme.is_packed() && scheme.stored().bits() < ThreadMapPlan::MAX_ACCESS_BITS;
    if !may_be_unaligned && configs.iter().all(Configuration::is_warp_specialised) {
        configs.push(general);
    }
    let may_stay = may_vary && request.operator_shape.is_none() && request.planar == [false; 2];
    if let Some(scheme) = scheme.in_registers().filter(|_| may_stay) {
        let (splitting, presets) = (Planner { scheme, ..mma }, presets::SPLITTING[scheme.planes() - 1]);
        configs.extend(presets.iter().filter_map(|preset| splitting.configuration(&splitting.fitted(preset)).ok()));
    }
    // Threads load B without bank conflicts only along K.
    let may_split_b = may_stay && is_wgmma && request.b.1 == Order::COLUMN_MAJOR && request.may_transpose();
    if let Some(scheme) = scheme.with_a_in_registers().filter(|_| may_split_b) {
        let (splitting, presets) = (Planner { scheme, ..wgmma }, presets::SPLITTING_WGMMA.iter());
        configs.extend(presets.filter_map(|preset| splitting.configuration(&splitting.fitted(preset)).ok()));
    }
    for config in configs.iter_mut().filter(|_| may_vary) {
        config.most_splits = config.useful_splits(MemoryPlan::pipeline(config).0.stages_region().bytes);
        config.slices_k = config.suits_slices();
        // A split takes a few more barriers.
        if config.most_splits > 1 && !mma.fits(config)? {
            config.most_splits = 1;
        }
    }
    let is_plain = request.rows == Rows::Dense && !scheme.has_weights && !scheme.is_gated;
    let has_transposed_wgmma = is_wgmma && scheme.element.bits() <= 16 && configs.iter().any(|it| it.is_transposed);
    if may_stay && has_transposed_wgmma && is_plain && scheme.summation != Summation::BlockScaled {
        let thin = if is_fp8 { presets::THIN_FP8 } else { presets::THIN };
        configs.extend(thin.iter().filter_map(|preset| mma.configuration(&mma.fitted(preset)).ok()));
    }
    let slices_k = configs.iter().any(|config| config.slices_k);
    // It pays where the tiles would have to split the operands, or to copy them.
    let gemv_scheme = scheme.in_registers().or(may_be_unaligned.then_some(scheme));
    let is_along_k = [request.a.1, request.b.1] == [Order::ROW_MAJOR, Order::COLUMN_MAJOR];
    if let Some(scheme) = gemv_scheme.filter(|_| may_stay && slices_k && is_along_k) {
        configs.extend(Planner { request: &request.unpinned(), scheme, ..mma }.gemv().ok());
    }
    if slices_k {
        configs.push(Planner { request: &request.unpinned(), ..mma }.join()?);
    }
    if may_be_unaligned {
        let skinny = presets::UNALIGNED_SKINNY.iter().filter(|_| may_vary && is_plain);
        let skinny = skinny.filter_map(|preset| mma.configuration(&mma.fitted(preset)).ok());
        let unaligned = skinny.map(|config| Configuration { slices_k, ..config }).chain([general]);
        configs.extend(unaligned.map(|config| Configuration { aligned: false, ..config }));
    }
    for config in configs.iter_mut().filter(|config| !config.is_persistent && config.suits_persistence()) {
        config.is_persistent = mma.fits(&Configuration { is_persistent: true, ..*config })?;
    }
    Ok(configs)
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
    fn fitted(&self, preset: &Preset) -> Preset {
        preset.fitted(self.scheme, self.instruction).for_rows(self.request.rows, self.scheme)
    }

    /// The presets that fit, or the one configuration that the given shapes leave.
    fn configurations(&self) -> Planned<Vec<Configuration>> {
        let (request, is_wgmma) = (self.request, self.instruction == Instruction::Wgmma);
        let may_use_tma = self.architecture.capabilities().wgmma && request.operator_shape.is_none();
        let presets = presets::of(request, self.scheme, self.instruction, may_use_tma);
        let presets = presets.iter().filter(|preset| !preset.is_transposed || request.may_transpose());
        let presets: Vec<_> = presets.map(|preset| self.fitted(preset)).collect();
        let blocks = match (request.threadblock_shape, request.warp_shape, request.operator_shape) {
            (Some(block), ..) => vec![block],
            (_, Some([m, n, k]), _) if is_wgmma => vec![[2 * m, n, k], [m, n, k]],
            (_, Some([m, n, k]), _) => vec![[2 * m, 2 * n, k], [m, n, k]],
            (.., Some([m, n, _])) if is_wgmma => vec![[2 * m, n, presets[0].threadblock[2]]],
            _ => return self.fitting(&presets),
        };
        let stages = if is_wgmma { 8 } else { 3 };
        Ok(vec![first_that_fits(blocks.into_iter().map(|block| self.configuration(&Preset::new(block, stages))))?])
    }

    /// A preset that is left with only two stages stalls, so it is kept only if there is no other.
    fn fitting(&self, presets: &[Preset]) -> Planned<Vec<Configuration>> {
        let is_deep = |config: &Configuration| config.stages > 2 || self.request.stages.is_some();
        let configs: Vec<_> =
            presets.iter().filter_map(|preset| self.configuration(preset).ok()).filter(is_deep).collect();
        let least = presets.iter().rfind(|preset| !preset.is_transposed).expect("every list has such presets");
        if configs.is_empty() { Ok(vec![self.configuration(least)?]) } else { Ok(configs) }
    }

    fn configuration(&self, preset: &Preset) -> Planned<Configuration> {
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
        let warps = self.warp_shapes(preset);
        match first_that_fits(warps.iter().map(|&warp| self.complete(preset, warp))) {
            Err(faults) if faults[0].field == "warp_shape" => {
                let whole = limits::whole_elements(&self.arranged(preset, warps[0])?);
                whole.map_err(|fault| vec![Fault { field: "threadblock_shape".to_owned(), ..fault }])?;
                let message = format!(
                    "no arrangement of warps has the registers for the accumulators of a threadblock_shape of {} by \
                     {}; use a smaller one",
                    block[0], block[1]
                );
                Err(vec![Fault::new("threadblock_shape", message)])
            }
            outcome => outcome,
        }
    }

    /// The ways to share a block among warps, best first.
    fn warp_shapes(&self, preset: &Preset) -> Vec<[usize; 3]> {
        let ([m, n, k], is_wgmma) = (preset.threadblock, self.instruction == Instruction::Wgmma);
        let mut unit = self.request.operator_shape.unwrap_or(self.usual_operator());
        // Each of the two sets of weights then takes whole operators of a warp.
        unit[0] <<= usize::from(self.scheme.is_gated && preset.is_transposed);
        let counts = |side: usize, unit: usize| (1..=32).filter(move |count| side.is_multiple_of(count * unit));
        let mut grids: Vec<_> =
            counts(m, unit[0]).flat_map(|down| counts(n, unit[1]).map(move |across| [down, across])).collect();
        grids.retain(|[down, across]| preset.tma_mma.is_none() || down * across == TMA_MMA_WARPS);
        // Warpgroups that lie side by side could not all narrow.
        grids.retain(|&[_, across]| !is_wgmma || preset.min_width == n || across == 1);
        // Enough to keep the tensor cores busy; then the fewest, with the shares that load the least.
        let enough = if is_wgmma { 2.min(m / unit[0]) } else { 4usize.div_ceil(preset.warps_k) };
        grids.sort_by_key(|&[down, across]| {
            // Warps that lie side by side would each dequantise the same weights.
            // Nor could they all narrow.
            let loads = if is_wgmma || self.scheme.has_weights || preset.min_width < n {
                across
            } else {
                m / down + n / across
            };
            let cuts_weights = self.scheme.has_weights && !(m / down).is_power_of_two();
            (cuts_weights, enough.saturating_sub(down * across), down * across, loads)
        });
        grids.into_iter().map(|[down, across]| [m / down, n / across, k / preset.warps_k]).collect()
    }

    /// The preset, shared among warps of this shape. It is not yet checked.
    fn arranged(&self, preset: &Preset, warp: [usize; 3]) -> Planned<Configuration> {
        let (request, scheme) = (self.request, self.scheme.of_operand(preset.is_transposed.into()));
        let shape = preset.tma_mma.map_or_else(|| self.operator(warp).map(Operator::shape), Ok);
        let operator = shape.and_then(|shape| Operator::new(shape, scheme.format));
        let operator = operator.map_err(faults)?.with_b(scheme.partner.1);
        let mma = MmaPlan {
            complex_form: self.complex_form(),
            // Packing has already conjugated what it packs.
            conjugate: [0, 1]
                .map(|side| request.conjugate[side ^ usize::from(preset.is_transposed)] && !scheme.is_packed()),
            uses_tma: operator.instruction() == Instruction::Wgmma || preset.tma_mma.is_some(),
            ..MmaPlan::new([scheme.stored(); 2], operator, preset.threadblock, warp)
        };
        let config = Configuration {
            role: Role::Gemm,
            mma,
            scheme,
            rows: request.rows,
            is_transposed: preset.is_transposed,
            cluster: request.cluster_shape.unwrap_or(preset.cluster),
            stages: request.stages.unwrap_or(preset.stages),
            resident: preset.resident,
            aligned: true,
            is_persistent: mma.uses_tma,
            most_splits: 1,
            slices_k: false,
            widths: Widths::only(preset.threadblock[1]),
        };
        let may_narrow = request.operator_shape.is_none();
        Ok(if may_narrow { limits::with_launchable_operator(config) } else { config })
    }

    fn complete(&self, preset: &Preset, warp: [usize; 3]) -> Planned<Configuration> {
        let mut config = self.arranged(preset, warp)?;
        config.widths = self.widths(&config, preset.min_width).unwrap_or(config.widths);
        limits::shapes(&config)?;
        let epilogue = self.epilogue(&config)?;
        loop {
            match limits::fits(&config, &MemoryPlan::new(&config, &epilogue), self.architecture) {
                Ok(()) => return Ok(config),
                Err(_) if self.request.stages.is_none() && config.stages > 2 => config.stages -= 1,
                Err(fault) if fault.field == "operator_shape" && self.request.operator_shape.is_none() => {
                    let way_out = "leave cluster_shape out, or take it out of `architectures`";
                    let message = format!("{} has no clusters; {way_out}", self.architecture);
                    return Err(vec![Fault::new("cluster_shape", message)]);
                }
                Err(fault) => return Err(vec![fault]),
            }
        }
    }

    fn epilogue(&self, config: &Configuration) -> Planned<EpiloguePlan> {
        let accumulators = AccumulatorPlan::new(config).map_err(faults)?;
        EpiloguePlan::new(config, &accumulators, &config.product(self.request)).map_err(faults)
    }

    fn fits(&self, config: &Configuration) -> Planned<bool> {
        Ok(limits::fits(config, &MemoryPlan::new(config, &self.epilogue(config)?), self.architecture).is_ok())
    }

    /// The widths down to `min`, if its tile can narrow. Such a tile starts at any multiple of a vector, which only a
    /// plain order can follow, and each warp must span it, with one `wgmma` if any.
    fn widths(&self, config: &Configuration, min: usize) -> Option<Widths> {
        let (mma, [_, width, _]) = (&config.mma, config.mma.threadblock);
        let is_plain = self.request.staged().all(|(element, order)| order.interleave == 1 && element.bits() >= 8);
        let has_bytes = self.scheme.is_narrow() || self.request.staged().any(|(element, _)| element.bits() == 8);
        // A line of block scales serves several columns of the weights.
        let has_shared_scales = self.scheme.summation == Summation::BlockScaled && !config.is_transposed;
        let spanned = if mma.is_wgmma() { mma.operator.shape()[1] } else { mma.warp[1] };
        let is_whole = spanned == width && !(self.scheme.is_gated && config.weights_side() == 1) && !has_shared_scales;
        let step = if has_bytes || self.scheme.is_split { 16 } else { 8 };
        let min = min.next_multiple_of(step);
        // The widest tile has the least time to spare for the epilogue's loads, so it spreads them instead.
        let spreads_loads = width == 256 && self.request.has_input_matrices();
        (min < width && is_plain && is_whole && !spreads_loads).then_some(Widths { min, step })
    }

    /// The kernel for one row or one column of D.
    fn gemv(&self) -> Planned<Configuration> {
        let Preset { threadblock: block @ [m, n, k], warps_k, resident, .. } = self.fitted(&presets::GEMV);
        let config = self.complete(&Preset::new(block, 2), [m, n, k / warps_k])?;
        Ok(Configuration { role: Role::Gemv, resident, slices_k: true, ..config })
    }

    /// The kernel that adds up slices of K.
    fn join(&self) -> Planned<Configuration> {
        let [rows, row_bytes] = presets::JOINED;
        let [m, n] = [rows, 8 * row_bytes / self.scheme.sum().bits()].map(|side| side * self.scheme.expansion());
        let [.., depth] = self.fitted(&presets::UNALIGNED).threadblock;
        let depth = depth.max(self.usual_operator()[2]);
        let preset = Preset::new([m, n, presets::JOINING_WARPS * depth], 2);
        Ok(Configuration { role: Role::Join, ..self.complete(&preset, [m, n, depth])? })
    }

    fn complex_form(&self) -> ComplexForm {
        let can_fuse = self.request.operator_shape.is_none() && MmaPlan::can_fuse(self.architecture);
        match self.scheme.products {
            Products::Gaussian => ComplexForm::Karatsuba,
            Products::Four if can_fuse && self.format == Format::F64 => ComplexForm::Fused,
            Products::Real | Products::Stacked | Products::Four => ComplexForm::FourProducts,
        }
    }

    fn usual_operator(&self) -> [usize; 3] {
        MmaPlan::usual_operator(self.format, self.instruction, self.complex_form(), self.architecture)
    }

    /// The given operator, or else the largest of the family that divides `share`, or else the least.
    fn operator(&self, share: [usize; 3]) -> Result<Operator, Violation> {
        if let Some(shape) = self.request.operator_shape {
            return Operator::new(shape, self.format);
        }
        // A wider tile's accumulators would leave no registers for its partial sums between promotions.
        let is_promoted = matches!(self.scheme.summation, Summation::InIntervals | Summation::BlockScaled);
        let widest = if self.scheme.is_narrow() && is_promoted { 192 } else { 256 };
        Operator::widest_dividing(self.format, self.usual_operator(), share, widest)
    }
}

/// The first success, or else the first failure. There is at least one try.
fn first_that_fits(tries: impl Iterator<Item = Planned<Configuration>>) -> Planned<Configuration> {
    let mut first_faults = None;
    for attempt in tries {
        match attempt {
            Ok(config) => return Ok(config),
            Err(faults) => first_faults = first_faults.or(Some(faults)),
        }
    }
    Err(first_faults.unwrap_or_default())
}
