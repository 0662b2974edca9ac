//! The round-to-nearest quantiser.

use tile_cuda::Result;
use tile_cuda::prelude::*;
use tile_cuda::weights::{Activation, Axes, Groups, QuantisedWeights, Tensor, ZeroPoints};

use super::layer::assert_refused;

const BOTH: [ZeroPoints; 2] = [ZeroPoints::None, ZeroPoints::PerGroup];

/// What becomes of `weights`, which are `k` to an output.
fn rounded<T: Activation>(weights: &[f32], k: usize, groups: Groups<'_>, zero_points: ZeroPoints) -> Result<Vec<f32>> {
    let tensor = Tensor::new(weights, &[weights.len() / k, k]);
    let quantised = QuantisedWeights::<u4, T>::round_to_nearest(tensor, Axes::NByK, groups, zero_points)?;
    Ok(quantised.dequantise(Axes::NByK).into_iter().map(T::into).collect())
}

fn check_bound<T: Activation>(epsilon: f32) -> Result<()> {
    let (k, n, mut random) = (301, 19, fastrand::Rng::with_seed(2));
    // Ranges differ along K and N, and some leave out 0.
    let weight = |at: usize| (random.f32() + (at / k % 5) as f32 * 0.4 - 1.3) * (1 + at % k / 32) as f32;
    let weights: Vec<_> = (0..k * n).map(weight).collect();
    for (size, zero_points) in [32, 64, 128, 50, k].into_iter().flat_map(|size| BOTH.map(|zeros| (size, zeros))) {
        let found =
            rounded::<T>(&weights, k, if size == k { Groups::WholeColumn } else { Groups::Of(size) }, zero_points)?;
        let [groups, results] = [&weights, &found].map(|all| all.chunks(k).flat_map(|column| column.chunks(size)));
        for (group, result) in groups.zip(results) {
            let [below, above] = [-1.0, 1.0].map(|sign| group.iter().map(|weight| sign * weight).fold(0.0, f32::max));
            let step = if zero_points == ZeroPoints::None { 2.0 * below.max(above) } else { below + above } / 15.0;
            for (weight, found) in group.iter().zip(result) {
                let allowed = step / 2.0 * (1.0 + epsilon) + found.abs() * epsilon / 2.0;
                assert!((found - weight).abs() <= allowed, "{weight} became {found}, in {size} with {zero_points:?}");
            }
        }
    }
    Ok(())
}

#[test]
fn no_weight_moves_by_more_than_half_a_step_and_a_rounding() -> Result<()> {
    check_bound::<f16>(f16::EPSILON.into())?;
    check_bound::<bf16>(bf16::EPSILON.into())
}

#[test]
fn weights_go_to_the_nearest_level() -> Result<()> {
    let round = |weights: &[f32], zero_points| rounded::<bf16>(weights, 4, Groups::Of(32), zero_points);
    assert_eq!(round(&[-1.5, 0.3, 0.2, 6.0], ZeroPoints::PerGroup)?, [-1.5, 0.5, 0.0, 6.0]);
    assert_eq!(round(&[7.5, -7.4, 0.6, -0.4], ZeroPoints::None)?, [7.0, -7.0, 1.0, 0.0]);
    let (weights, g_idx) = ([15.0, -30.0, 1.1, -2.2], [3, 0, 3, 0]);
    let groups = Groups::Indexed(Tensor::new(&g_idx, &[4]));
    assert_eq!(rounded::<f16>(&weights, 4, groups, ZeroPoints::PerGroup)?, [15.0, -30.0, 1.0, -2.0]);
    Ok(())
}

#[test]
fn the_type_and_the_axes_of_the_source_do_not_matter() -> Result<()> {
    let (k, n, mut random) = (70, 18, fastrand::Rng::with_seed(3));
    let weights: Vec<_> = (0..k * n).map(|_| f32::from(random.i8(..)) / 64.0).collect();
    let transposed: Vec<_> = (0..k * n).map(|at| f16::from_f32(weights[at % n * k + at / n])).collect();
    let narrow: Vec<_> = weights.iter().copied().map(bf16::from_f32).collect();
    let expected = rounded::<f16>(&weights, k, Groups::Of(32), ZeroPoints::PerGroup)?;
    for (tensor, axes) in [(Tensor::new(&transposed, &[k, n]), Axes::KByN), (Tensor::new(&narrow, &[n, k]), Axes::NByK)]
    {
        let found = QuantisedWeights::<u4, f16>::round_to_nearest(tensor, axes, Groups::Of(32), ZeroPoints::PerGroup)?;
        assert_eq!(found.dequantise(Axes::NByK).into_iter().map(f32::from).collect::<Vec<_>>(), expected);
    }
    Ok(())
}

#[test]
fn constant_groups_zeros_and_tiny_weights_survive() -> Result<()> {
    let least = f16::from_bits(1).to_f32();
    let weights = [0.0, 0.0, -0.0, 0.0, 0.8125, 0.8125, -3.0, -3.0, least, -least, 0.0, 2.0 * least];
    for zero_points in BOTH {
        assert_eq!(rounded::<f16>(&weights, 2, Groups::Of(32), zero_points)?, weights);
        assert_eq!(rounded::<f16>(&[1e-30, 1e-30, 1e-44, -1e-30], 2, Groups::Of(32), zero_points)?, [0.0; 4]);
    }
    for shape in [[0, 5], [5, 0]] {
        let tensor = Tensor::new::<f32>(&[], &shape);
        let empty =
            QuantisedWeights::<u4, f16>::round_to_nearest(tensor, Axes::KByN, Groups::Of(32), ZeroPoints::None)?;
        assert_eq!([empty.rows(), empty.columns()], shape);
    }
    Ok(())
}

#[test]
fn what_cannot_be_quantised_is_refused_by_place() {
    for zero_points in BOTH {
        let with = |weight| rounded::<f16>(&[0.0, 0.0, 0.0, 1.0, 1.0, weight], 3, Groups::Of(32), zero_points);
        assert_refused(with(f32::NAN), "`weights`[1, 2] is NaN");
        assert_refused(with(f32::NEG_INFINITY), "`weights`[1, 2] is -inf");
        assert_refused(with(1e5), "`weights` spans [1.0, 100000.0] in group 0 of output 1, which is too much for f16");
        assert_refused(with(f32::MIN), "which is too much for f16");
        assert_refused(rounded::<f16>(&[1.0], 1, Groups::Of(0), zero_points), "the group size is 0");
    }
}
