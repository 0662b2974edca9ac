//! How a problem is multiplied: in the way that tuning found, or else in the one that the model expects to be quickest.

use std::fmt;
use std::sync::{Arc, OnceLock};

use super::configuration::Configuration;
use super::memo::{Key, Memo};
use super::model::{Family, H100, Workload};
use super::problem::Problem;
use super::slices::Slices;
use super::spec::Loads;
use crate::{Error, Result};

/// A way that the model finds this many times slower than the best is not worth timing.
const HOPELESS: f64 = 2.0;

/// A `Gemm`'s configurations, and what is known of their speed.
#[derive(Clone)]
pub(super) struct Selector {
    pub(super) configurations: Vec<Configuration>,
    /// The kernel that adds up slices of K, if any configuration leaves them.
    pub(super) join: Option<Configuration>,
    /// In nanoseconds.
    pub(super) model: fn(&Workload) -> f64,
    /// The latest first.
    pub(super) tuned: Vec<Tuned>,
    /// If present, a launch only times the configurations, and leaves its finding here.
    pub(super) finding: Option<Arc<OnceLock<Tuned>>>,
    memo: Memo,
}

/// The [`Choice`] that was quickest on problems of one size.
#[derive(Clone, Copy)]
pub(super) struct Tuned {
    sizes: [usize; 4],
    position: usize,
    width: usize,
    slices: usize,
}

/// A configuration that suits a problem, the width of its tiles, and any slices of K.
#[derive(Clone, Copy)]
pub(super) struct Choice<'a> {
    pub(super) configuration: &'a Configuration,
    pub(super) width: usize,
    pub(super) slices: Option<Slices<'a>>,
}

impl Choice<'_> {
    pub(super) fn workload(&self, problem: &Problem) -> Workload {
        self.configuration.workload(problem, self.width, self.slices.map_or(1, |slices| slices.count))
    }

    pub(super) fn suits(&self, problem: &Problem) -> bool {
        self.configuration.suits(problem, self.width)
    }

    pub(super) fn scratch_bytes(&self, problem: &Problem) -> usize {
        self.slices.map_or(0, |slices| slices.scratch_bytes(problem))
    }
}

impl fmt::Display for Choice<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.configuration.fmt(formatter)?;
        if self.width < self.configuration.candidate.tile[1] {
            write!(formatter, " narrowed to {}", self.width)?;
        }
        self.slices.map_or(Ok(()), |slices| write!(formatter, " in {} slices of K", slices.count))
    }
}

impl Selector {
    pub(super) fn new(all: Vec<Configuration>) -> Self {
        let is_join = |each: &Configuration| matches!(each.candidate.loads, Loads::PartialSums { .. });
        let (mut joins, configurations): (Vec<_>, _) = all.into_iter().partition(is_join);
        Self {
            configurations,
            join: joins.pop(),
            model: |work| H100.nanoseconds(work),
            tuned: Vec::new(),
            finding: None,
            memo: Memo::default(),
        }
    }

    /// Beside transposed `wgmma` tiles, one of `mma.sync` is thin, or there only for a K of 0 or interleaved operands.
    pub(super) fn demote_fallbacks(&mut self) {
        let is_fallback = |it: &Configuration| {
            it.candidate.family == Family::Multistage && it.candidate.groups == [1, 1] && !it.is_thin()
        };
        if self.configurations.iter().any(|each| each.candidate.is_transposed) {
            self.configurations.iter_mut().filter(|each| is_fallback(each)).for_each(|each| each.tier = 1);
        }
    }

    pub(super) fn is_tuning(&self) -> bool {
        self.finding.is_some()
    }

    /// Whether any configuration reads an interleaved A (0) or B (1) in place.
    pub(super) fn reads_groups(&self, which: usize) -> bool {
        self.configurations.iter().any(|configuration| configuration.candidate.groups[which] > 1)
    }

    /// Whether any splits just those of A and B in registers.
    pub(super) fn splits_in_registers(&self, operands: [bool; 2]) -> bool {
        self.configurations.iter().any(|configuration| configuration.candidate.splits_in_registers == operands)
    }

    /// With K whole.
    pub(super) fn choose(&self, problem: &Problem) -> Result<Choice<'_>> {
        let tuned = self.tuned_for(problem).filter(|tuned| tuned.slices.is_none());
        tuned.or_else(|| self.remembered(problem, false, || self.quickest(problem, self.whole(problem)))).ok_or_else(
            || {
                let sizes = problem.sizes_in_words();
                Error::argument(format!("`a` times `b` is {sizes}, which is more than 2^31 tiles, or stages of K"))
            },
        )
    }

    /// A quicker choice than `whole`, which it made, if K is worth slicing.
    pub(super) fn choose_slices<'a>(&'a self, problem: &Problem, whole: Choice<'a>) -> Option<Choice<'a>> {
        let is_long = || self.nanoseconds(problem, whole) > H100.formula.least_with_slices();
        let quickest = || self.quickest(problem, [whole].into_iter().chain(self.sliced(problem)));
        let modelled = || is_long().then(|| self.remembered(problem, true, quickest))?;
        self.tuned_for(problem).or_else(modelled).filter(|choice| choice.slices.is_some())
    }

    /// The choices that are worth timing.
    pub(super) fn contenders(&self, problem: &Problem) -> Vec<(Tuned, Choice<'_>)> {
        let all = || self.whole(problem).chain(self.sliced(problem));
        let most = self.quickest(problem, all()).map_or(0.0, |best| HOPELESS * self.nanoseconds(problem, best));
        let hopeful = all().filter(|&choice| choice.suits(problem) && self.nanoseconds(problem, choice) <= most);
        hopeful.map(|choice| (self.as_tuned(problem, choice), choice)).collect()
    }

    fn as_tuned(&self, problem: &Problem, Choice { configuration, width, slices }: Choice<'_>) -> Tuned {
        let position = self.configurations.iter().position(|each| std::ptr::eq(each, configuration));
        let (position, slices) = (position.expect("it is one of them"), slices.map_or(1, |slices| slices.count));
        Tuned { sizes: problem.sizes(), position, width, slices }
    }

    pub(super) fn nanoseconds(&self, problem: &Problem, choice: Choice<'_>) -> f64 {
        (self.model)(&choice.workload(problem))
    }

    pub(super) fn tuned_for(&self, problem: &Problem) -> Option<Choice<'_>> {
        let tuned = self.tuned.iter().find(|it| it.sizes == problem.sizes())?;
        Some(self.as_choice(*tuned)).filter(|it| it.suits(problem))
    }

    fn as_choice(&self, Tuned { position, width, slices: count, .. }: Tuned) -> Choice<'_> {
        let slices = self.join.as_ref().filter(|_| count > 1).map(|join| Slices { count, join });
        Choice { configuration: &self.configurations[position], width, slices }
    }

    fn remembered<'a>(
        &'a self,
        problem: &Problem,
        may_slice: bool,
        find: impl FnOnce() -> Option<Choice<'a>>,
    ) -> Option<Choice<'a>> {
        let key = Key::new(&self.configurations, problem, may_slice);
        let found = self.memo.get_or_find(key, || find().map(|choice| self.as_tuned(problem, choice)));
        // A kernel's soundness must not rest on the key.
        found.map(|tuned| self.as_choice(tuned)).filter(|it| it.suits(problem))
    }

    fn whole<'a>(&'a self, problem: &Problem) -> impl Iterator<Item = Choice<'a>> {
        let widths = |configuration: &'a Configuration| {
            configuration.widths(problem).map(move |width| Choice { configuration, width, slices: None })
        };
        self.configurations.iter().filter(|each| problem.can_be_loaded_by(&each.candidate)).flat_map(widths)
    }

    /// Slices fill the GPU in place of narrower tiles.
    fn sliced<'a>(&'a self, problem: &Problem) -> impl Iterator<Item = Choice<'a>> {
        let slicing = self.configurations.iter().filter(|each| each.candidate.slices_k && each.splits == 1);
        let widest = slicing.filter_map(|each| Some((each, each.widths(problem).next()?, self.join.as_ref()?)));
        widest.flat_map(move |(configuration, width, join)| {
            let all = Slices::all_for((configuration, width), join, problem);
            all.map(move |slices| Choice { configuration, width, slices: Some(slices) })
        })
    }

    /// Of those that suit the problem, in the lowest tier and then with the first preference.
    fn quickest<'a>(&self, problem: &Problem, choices: impl Iterator<Item = Choice<'a>>) -> Option<Choice<'a>> {
        let mut best = None;
        for choice in choices {
            let Choice { configuration, .. } = choice;
            let cost =
                (configuration.tier, configuration.preference(problem), self.nanoseconds(problem, choice) as u64);
            // Most are too slow to be worth the second test, which takes a launch longer.
            if best.is_none_or(|(least, _)| cost < least) && choice.suits(problem) {
                best = Some((cost, choice));
            }
        }
        best.map(|(_, choice)| choice)
    }
}
