//! Finds the constants that rank the measured choices best.

use std::io::stdin;

use anyhow::{Context, Result};
use bytemuck::{Pod, bytes_of, bytes_of_mut, cast_slice, cast_slice_mut, try_pod_read_unaligned};
use rayon::prelude::*;
use serde_json::Deserializer;
use tile_cuda::__private::{Correction, Formula, H100, Model, Workload};

use crate::summary::Summary;

/// One product's choices, each with its nanoseconds.
type Times = Vec<(Workload, f64)>;

const STEPS: i32 = 400;
const RATE: f64 = 0.03;
/// What the loss gains by the square of each of a correction's weights, which keeps it from learning noise.
const DECAY: f64 = 0.05;
/// The model's parameters are the logarithms of so many constants of the formula, and then the corrections' weights.
const CONSTANTS: usize = size_of::<Formula>() / 8;
const WEIGHTS: usize = size_of::<Correction>() / 8;
const PARAMETERS: usize = CONSTANTS + H100.corrections.len() * WEIGHTS;

pub(crate) fn run() -> Result<()> {
    let read = |line: serde_json::Result<Vec<(Vec<usize>, f64)>>| -> Option<Times> {
        let workload = |words: &[usize]| try_pod_read_unaligned(cast_slice(words)).ok().filter(Workload::has_family);
        let times = line.ok().filter(|times| !times.is_empty())?.into_iter();
        times.map(|(words, time)| workload(&words).zip((time > 0.0).then_some(time))).collect()
    };
    let products: Option<Vec<_>> = Deserializer::from_reader(stdin().lock()).into_iter().map(read).collect();
    let products =
        products.filter(|all| !all.is_empty()).context("standard input is not the output of `fit measure`")?;

    // Adam, from the present constants, at a rate that rises briefly and then falls to 0.
    let (mut model, mut moments) = (H100, vec![(0.0, 0.0); PARAMETERS]);
    for step in 1..=STEPS {
        let rate = RATE * (1.0 - f64::from(step) / f64::from(STEPS)) * (f64::from(step) / 20.0).min(1.0);
        let changes = gradient(&model, &products).into_iter().zip(&mut moments).map(|(slope, (mean, square))| {
            (*mean, *square) = (0.9 * *mean + 0.1 * slope, 0.99 * *square + 0.01 * slope * slope);
            -rate * *mean / ((*square / (1.0 - 0.99_f64.powi(step))).sqrt() + 1e-2)
        });
        let changes: Vec<_> = changes.collect();
        numbers_mut(&mut model.formula).iter_mut().zip(&changes).for_each(|(it, change)| *it *= change.exp());
        numbers_mut(&mut model.corrections)
            .iter_mut()
            .zip(&changes[CONSTANTS..])
            .for_each(|(it, change)| *it += change);
    }
    for constant in numbers_mut(&mut model.formula) {
        *constant = format!("{constant:.2e}").parse()?;
    }
    numbers_mut(&mut model.corrections).iter_mut().for_each(|weight| *weight = (*weight * 1e3).round() / 1e3);
    println!("{model:?}");
    for (name, model) in [("present", H100), ("new", model)] {
        let speeds: Vec<_> = products.iter().map(|times| (String::new(), speed(&model, times))).collect();
        let Summary { geometric_mean, worst: (_, worst), count } = Summary::of(&speeds).context("there is no shape")?;
        eprintln!(
            "the {name} choice has {geometric_mean:.3} of the best speed on {count} products, and {worst:.3} at worst"
        );
    }
    Ok(())
}

fn best(times: &Times) -> f64 {
    times.iter().map(|&(_, time)| time).fold(f64::INFINITY, f64::min)
}

/// Of the choice that the model takes, as a share of the best one's.
fn speed(model: &Model, times: &Times) -> f64 {
    let taken = times.iter().min_by(|left, right| model.nanoseconds(&left.0).total_cmp(&model.nanoseconds(&right.0)));
    taken.map_or(1.0, |&(_, time)| best(times) / time)
}

fn numbers<T: Pod>(constants: &T) -> &[f64] {
    cast_slice(bytes_of(constants))
}

fn numbers_mut<T: Pod>(constants: &mut T) -> &mut [f64] {
    cast_slice_mut(bytes_of_mut(constants))
}

/// Of the whole loss, by each parameter. The formula's part is by finite differences.
fn gradient(model: &Model, products: &[Times]) -> Vec<f64> {
    const NUDGE: f64 = 1e-5;
    let nudge = |at: usize| {
        let mut formula = model.formula;
        numbers_mut(&mut formula)[at] *= 1.0 + NUDGE;
        formula
    };
    let nudged: Vec<_> = (0..CONSTANTS).map(nudge).collect();
    let of_product = |times: &Times| {
        let mut sums = vec![0.0; PARAMETERS];
        for ((work, _), slope) in times.iter().zip(slopes(model, times)).filter(|(_, slope)| slope.abs() > 1e-3) {
            let (factor, whole) = (model.correction(work), model.nanoseconds(work));
            for (sum, formula) in sums.iter_mut().zip(&nudged) {
                *sum += slope * ((formula.product(work) * factor + formula.copying(work.copies)) / whole - 1.0) / NUDGE;
            }
            let (share, which) = (model.formula.product(work) * factor / whole, Model::correction_of(work.family));
            let (own, by_weight) = (&mut sums[CONSTANTS + which * WEIGHTS..], model.corrections[which].gradient(work));
            own.iter_mut().zip(numbers(&by_weight)).for_each(|(sum, by)| *sum += slope * share * by);
        }
        sums
    };
    let decay = numbers(&model.corrections).iter().map(|weight| 2.0 * DECAY * weight);
    let mut total: Vec<_> = [0.0; CONSTANTS].into_iter().chain(decay).collect();
    // They add in one order, so a fit can be repeated.
    for sums in products.par_iter().map(of_product).collect::<Vec<_>>() {
        total.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
    }
    // Where a correction has no times, its families keep their estimates.
    let is_timed = |which| products.iter().flatten().any(|(work, _)| Model::correction_of(work.family) == which);
    for which in (0..model.corrections.len()).filter(|&which| !is_timed(which)) {
        total[..Formula::SHARED].fill(0.0);
        total[CONSTANTS + which * WEIGHTS..][..WEIGHTS].fill(0.0);
    }
    total
}

/// The derivative of a product's loss by the logarithm of each choice's expected time.
///
/// Only the order of the quicker choices matters. So slow ones weigh little, most of an error that all share is
/// forgiven, and an outlier counts by its size rather than by its square. What the likely choice would lose counts too,
/// and more so the larger it is.
fn slopes(model: &Model, times: &Times) -> Vec<f64> {
    const USUAL_ERROR: f64 = 0.04;
    const FORGIVEN: f64 = 0.8;
    const SHARPNESS: i32 = 40;
    const LARGE_LOSS: f64 = 0.05;
    let (best, expected) = (best(times), Vec::from_iter(times.iter().map(|(work, _)| model.nanoseconds(work))));
    let least = expected.iter().copied().fold(f64::INFINITY, f64::min);
    let each =
        |of: &dyn Fn(f64, f64) -> f64| Vec::from_iter(expected.iter().zip(times).map(|(&it, time)| of(it, time.1)));

    let weights = shares(each(&|_, time| (best / time).powi(3)));
    let shared = FORGIVEN * dot(&weights, &each(&|expected, time| (expected / time).ln()));
    let errors = each(&|expected, time| (expected / time).ln() - shared);
    let pulls = Vec::from_iter(errors.iter().map(|error| error / error.hypot(USUAL_ERROR)));

    let chances = shares(each(&|expected, _| (least / expected).powi(SHARPNESS)));
    let losses = each(&|_, time| (1.0 - best / time) * (1.0 + (1.0 - best / time) / LARGE_LOSS));
    let (mean_pull, mean_loss) = (dot(&weights, &pulls), dot(&chances, &losses));
    let slope = |at: usize| {
        weights[at] * (pulls[at] - FORGIVEN * mean_pull) - f64::from(SHARPNESS) * chances[at] * (losses[at] - mean_loss)
    };
    (0..times.len()).map(slope).collect()
}

/// Each as a share of their sum.
fn shares(values: Vec<f64>) -> Vec<f64> {
    let sum: f64 = values.iter().sum();
    values.into_iter().map(|value| value / sum).collect()
}

fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}
