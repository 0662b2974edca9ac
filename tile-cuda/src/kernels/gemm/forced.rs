//! Kernels whose choices are forced, so that tests and the fit of the model can reach each of them.

use std::sync::Arc;

use super::choice::{Choice, Selector};
use super::configuration::Configuration;
use super::preparation::LaunchPlan;
use super::problem::Problem;
use super::{GemmCandidate, GemmOperand, LoadedGemm, Workload};
use crate::{Element, Kernel, KernelSpec, MatrixLayout, MatrixMut, Result};

/// For each candidate and each split of K, a kernel that has it alone in the lowest tier and realigns nothing, so that
/// a test can reach them all.
pub fn each_candidate<S: KernelSpec<Loaded = LoadedGemm>>(kernel: &Kernel<S>) -> Vec<(GemmCandidate, Kernel<S>)> {
    let (loaded, all) = (&kernel.loaded, &kernel.loaded.selector.configurations);
    let preferring = |first: &Configuration| {
        let others = all.iter().map(|other| Configuration { tier: other.tier + 1, ..other.clone() });
        let selector = Selector::new([Configuration { tier: 0, ..first.clone() }].into_iter().chain(others).collect());
        let loaded =
            LoadedGemm { selector, preparer: loaded.preparer.without_realigning(), ..LoadedGemm::clone(loaded) };
        (GemmCandidate { most_splits: first.splits, ..first.candidate }, Kernel { loaded: Arc::new(loaded) })
    };
    all.iter().map(preferring).collect()
}

/// Those kernels of [`each_candidate`] that can slice K, each as if on a GPU with room for that many `clusters` where
/// slices always pay, so that small tests reach them.
pub fn each_slicing<S: KernelSpec<Loaded = LoadedGemm>>(
    kernel: &Kernel<S>,
    clusters: usize,
) -> Vec<(GemmCandidate, Kernel<S>)> {
    let slicing = |selector: &mut Selector| {
        selector.configurations[0].side_by_side = clusters;
        selector.join.clone_from(&kernel.loaded.selector.join);
        selector.model = |work| 1e12 / work.slices as f64;
    };
    let all =
        each_candidate(kernel).into_iter().filter(|(candidate, _)| candidate.slices_k && candidate.most_splits == 1);
    all.map(|(candidate, kernel)| (candidate, edited(&kernel, slicing))).collect()
}

/// Those that can narrow their tiles. Each takes the fewest tiles, and makes those as narrow as it can.
pub fn each_narrowing<S: KernelSpec<Loaded = LoadedGemm>>(kernel: &Kernel<S>) -> Vec<(GemmCandidate, Kernel<S>)> {
    let all = each_candidate(kernel).into_iter().filter(|(candidate, _)| candidate.min_width < candidate.tile[1]);
    all.map(|(candidate, kernel)| (candidate, edited(&kernel, |selector| selector.model = |_| 0.0))).collect()
}

/// Each way that is worth timing on this product: what the model sees of it, and a kernel that takes it.
pub fn each_contender<S: KernelSpec<Loaded = LoadedGemm>, Output: Element, D: MatrixLayout>(
    kernel: &Kernel<S>,
    operands: [GemmOperand<'_>; 2],
    d: &MatrixMut<'_, Output, D>,
) -> Result<Vec<(Workload, Kernel<S>)>> {
    let (LoadedGemm { selector, preparer, .. }, problem) = (&*kernel.loaded, Problem::new(&operands, d, &[])?);
    let of_plan = |plan: LaunchPlan<'_>| {
        let is_in_tier = |(_, choice): &(_, Choice<'_>)| choice.configuration.tier == plan.choice.configuration.tier;
        let contenders = selector.contenders(&plan.problem).into_iter().filter(is_in_tier).map(|(tuned, choice)| {
            let work = Workload { copies: plan.copied(), ..choice.workload(&plan.problem) };
            (work, edited(kernel, |selector| selector.tuned = vec![tuned]))
        });
        contenders.collect::<Vec<_>>()
    };
    Ok(preparer.plans(selector, &problem, &operands)?.into_iter().flatten().flat_map(of_plan).collect())
}

fn edited<S: KernelSpec<Loaded = LoadedGemm>>(kernel: &Kernel<S>, edit: impl FnOnce(&mut Selector)) -> Kernel<S> {
    let mut loaded = LoadedGemm::clone(&kernel.loaded);
    edit(&mut loaded.selector);
    Kernel { loaded: Arc::new(loaded) }
}
