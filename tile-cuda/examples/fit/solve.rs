//! Finds the constants that rank the measured choices best.

use std::io::stdin;

use anyhow::{Context, Result};
use bytemuck::{bytes_of_mut, cast_slice, cast_slice_mut, try_pod_read_unaligned};
use rayon::prelude::*;
use serde_json::Deserializer;
use tile_cuda::__private::{H100, Model, Workload};

use crate::summary::Summary;

/// One product's choices, each with its nanoseconds.
type Times = Vec<(Workload, f64)>;

const SWEEPS: usize = 12;

pub(crate) fn run() -> Result<()> {
    let read = |line: serde_json::Result<Vec<(Vec<usize>, f64)>>| -> Option<Times> {
        let workload = |words: &[usize]| try_pod_read_unaligned(cast_slice(words)).ok().filter(Workload::has_family);
        let times = line.ok().filter(|times| !times.is_empty())?.into_iter();
        times.map(|(words, time)| workload(&words).zip((time > 0.0).then_some(time))).collect()
    };
    let products: Option<Vec<_>> = Deserializer::from_reader(stdin().lock()).into_iter().map(read).collect();
    let products =
        products.filter(|all| !all.is_empty()).context("standard input is not the output of `fit measure`")?;

    // A search along one constant at a time, by ever smaller factors.
    let total =
        |model: &Model| products.par_iter().map(|times| loss(model, times)).collect::<Vec<_>>().iter().sum::<f64>();
    let (mut model, mut least) = (H100, total(&H100));
    for factor in (0..6).map(|halvings| 2_f64.powf(0.5_f64.powi(halvings))) {
        eprintln!("in steps of {factor:.3}, from a loss of {least:.1}");
        for (_, constant) in (0..SWEEPS).flat_map(|sweep| (0..size_of::<Model>() / 8).map(move |at| (sweep, at))) {
            for factor in [factor, factor.recip()] {
                let mut trial = model;
                cast_slice_mut::<u8, f64>(bytes_of_mut(&mut trial))[constant] *= factor;
                let found = total(&trial);
                // A constant that hardly matters stays as it is.
                (model, least) = if found < least * (1.0 - 1e-5) { (trial, found) } else { (model, least) };
            }
        }
    }
    for constant in cast_slice_mut::<u8, f64>(bytes_of_mut(&mut model)) {
        *constant = format!("{constant:.2e}").parse()?;
    }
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

/// Only the order of a product's quicker choices matters. So slow ones weigh little, most of an error that all share is
/// forgiven, and an outlier counts by its size rather than by its square. What the likely choice would lose counts too,
/// and more so the larger it is.
fn loss(model: &Model, times: &Times) -> f64 {
    const USUAL_ERROR: f64 = 0.04;
    const SHARPNESS: i32 = 40;
    const LARGE_LOSS: f64 = 0.05;
    let (best, expected) = (best(times), Vec::from_iter(times.iter().map(|(work, _)| model.nanoseconds(work))));
    let least = expected.iter().copied().fold(f64::INFINITY, f64::min);
    let pairs = || expected.iter().zip(times).map(|(&expected, &(_, time))| (expected, time));
    let errors: Vec<_> = pairs().map(|(expected, time)| ((best / time).powi(3), (expected / time).ln())).collect();
    let shared = 0.8 * mean(errors.iter().copied());
    let error =
        mean(errors.iter().map(|&(weight, error)| (weight, ((error - shared).powi(2) + USUAL_ERROR.powi(2)).sqrt())));
    let lost = |time: f64| (1.0 - best / time) * (1.0 + (1.0 - best / time) / LARGE_LOSS);
    error + mean(pairs().map(|(expected, time)| ((least / expected).powi(SHARPNESS), lost(time))))
}

/// Of values, each after its weight.
fn mean(weighted: impl Iterator<Item = (f64, f64)>) -> f64 {
    let (weights, sum) =
        weighted.fold((0.0, 0.0), |(weights, sum), (weight, value)| (weights + weight, sum + weight * value));
    sum / weights
}
