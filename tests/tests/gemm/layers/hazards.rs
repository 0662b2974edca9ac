//! What the routing can do to a grouped GEMM, and what a caller can get wrong.

use tile_cuda::__private::each_candidate;
use tile_cuda::prelude::*;
use tile_cuda::weights::{Axes, GatedWeights, Groups, QuantisedWeights, Tensor, ZeroPoints};
use tile_cuda::{ErrorKind, Result};

use super::harness::{Case, check, check_repeatedly};
use super::specs::{Gated, GatheredGated, GatheredScaled, Grouped, GroupedBytes};
use crate::harness::Placing;
use crate::harness::launches;

tile! {
    /// Its cluster lies along the groups' rows, as do the vectors of an output that it also reads.
    struct Residual: Gemm {
        a: Matrix<f16, RowMajor>, b: Matrix<f16, RowMajor>, d: Matrix<f32, ColumnMajor>, rows: Grouped,
        threadblock_shape: [64, 16, 16], cluster_shape: [2, 1],
        epilogue: |acc, weight: PerRow<f32>, old: Old| old + weight * acc,
    }
}

fn stream() -> Stream {
    Device::from_env().unwrap().stream().unwrap()
}

#[test]
fn a_graph_is_replayed_with_another_routing_and_no_cluster_straddles_two_groups() -> Result<()> {
    const M: usize = 200;
    let stream = stream();
    let kernel = Residual::load(stream.device())?;
    // Each weight of expert e is e + 1.
    let b = stream.upload(&(0..4 * 64).map(|at| f16::from((1 + at / 64) as u8)).collect::<Vec<_>>())?;
    let (a, weight) =
        (stream.upload(&[f16::ONE; M * 8])?, stream.upload(&Vec::from_iter((0..M).map(|row| row as f32)))?);
    let (mut offsets, mut d, mut expected) = (stream.zeros(5)?, stream.zeros(M * 8)?, [0.0; M * 8]);
    let graph = stream.capture(|| {
        let (a, b, d) = (a.matrix(M, 8)?, b.matrices(4, 8, 8)?, d.matrix_mut(M, 8)?);
        kernel.launch(&stream, Residual { a, b, d, offsets: offsets.as_slice(), weight: weight.as_slice() })
    })?;
    for routing in [[0, 16, 16, 16, 21], [0; 5], [3, 70, 71, 199, 200], [0, 0, 200, 200, 200]] {
        stream.upload_into(&routing, &mut offsets)?;
        graph.launch(&stream)?;
        for (expert, ends) in routing.windows(2).enumerate() {
            for row in ends[0] as usize..ends[1] as usize {
                (0..8).for_each(|column| expected[column * M + row] += (row * 8 * (expert + 1)) as f32);
            }
        }
        assert_eq!(stream.download(&d)?, expected, "{routing:?}");
    }
    Ok(())
}

/// The epilogue adds to `d`, so a tile that was taken twice shows as well as one that was missed.
#[test]
fn blocks_that_alternate_between_short_and_tall_groups_take_each_tile_once() -> Result<()> {
    const EXPERTS: usize = 40;
    const N: usize = 40;
    let stream = stream();
    let kernel = Residual::load(stream.device())?;
    let b = stream.upload(&Vec::from_iter((0..EXPERTS * 8 * N).map(|at| f16::from((1 + at / (8 * N)) as u8))))?;
    let one_crowded = |expert| if expert == 17 { 1500 } else { expert % 5 };
    let few_short = |expert| [129, 0, 0, 257, 0, 0, 0, 128][expert % 8];
    for rows_of in [one_crowded, few_short] {
        let expected = Vec::from_iter((0..EXPERTS).flat_map(|expert| vec![8.0 * (expert + 1) as f32; rows_of(expert)]));
        let offsets = Vec::from_iter((0..=EXPERTS).map(|end| (0..end).map(rows_of).sum::<usize>() as i32));
        let (m, offsets) = (expected.len(), stream.upload(&offsets)?);
        let (a, weight) = (stream.upload(&vec![f16::ONE; m * 8])?, stream.upload(&vec![1.0; m])?);
        let (a, b, mut d) = (a.matrix(m, 8)?, b.matrices(EXPERTS, 8, N)?, stream.zeros(m * N)?);
        let (offsets, weight) = (offsets.as_slice(), weight.as_slice());
        kernel.launch(&stream, Residual { a, b, d: d.matrix_mut(m, N)?, offsets, weight })?;
        assert!(stream.download(&d)? == expected.repeat(N), "with {m} rows");
    }
    Ok(())
}

#[test]
fn any_offsets_and_indices_touch_only_the_arguments() -> Result<()> {
    let (stream, mut random) = (stream(), fastrand::Rng::with_seed(5));
    let kernel = GatheredGated::load(stream.device())?;
    for experts in [0, 1, 2, 31, 32, 33, 97] {
        let mut offset = |expert: i32| match random.u8(..16) {
            0 => [i32::MIN, -1, 41, i32::MAX][random.usize(..if expert < experts / 2 { 2 } else { 4 })],
            _ => 40 * expert / experts.max(1) + random.i32(-3..=3),
        };
        let case =
            Case { offsets: (0..=experts).map(&mut offset).collect(), sizes: [40, 8, 16], placing: Placing::Aligned };
        check(&stream, &kernel, "GatheredGated", &case);
    }
    for sizes in [[0, 8, 16], [5, 0, 16]] {
        check(&stream, &kernel, "GatheredGated", &Case { offsets: vec![0, 3, 5], sizes, placing: Placing::Aligned });
    }
    Ok(())
}

#[test]
fn an_expert_and_a_token_past_two_billion_elements_are_found() -> Result<()> {
    const FAR: usize = (1 << 31) + 64;
    let stream = stream();
    let mut memory = stream.zeros::<bf16>(FAR + 64)?;
    stream.upload_into(&[bf16::ONE; 64], memory.slice_mut(FAR..)?)?;
    let (offsets, indices, bias) = (stream.upload(&[0, 1, 3])?, stream.upload(&[1, 1, 0])?, stream.zeros(8)?);
    let kernels = each_candidate(&GatheredGated::load(stream.device())?);
    for (candidate, kernel) in [&kernels[0], &kernels[kernels.len() - 1]] {
        let (a, b) = (memory.strided_matrix(2, 8, FAR)?, [memory.strided_matrices(2, 8, 8, 8, FAR)?; 2]);
        let (mut d, offsets, indices) = (stream.zeros(24)?, offsets.as_slice(), indices.as_slice());
        kernel
            .launch(&stream, GatheredGated { a, b, d: d.matrix_mut(3, 8)?, offsets, indices, bias: bias.as_slice() })?;
        assert_eq!(stream.download(&d)?, [0u8, 16, 0].map(|sum| [f16::from(sum); 8]).concat(), "{}", candidate.entry);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn two_hundred_runs_of_a_large_layer_are_all_exact() -> Result<()> {
    let (stream, groups) = (stream(), [300, 0, 17, 129, 1, 700]);
    let (gated, scaled) = (GatheredGated::load(stream.device())?, GatheredScaled::load(stream.device())?);
    let case = Case::new(&groups, [264, 640], Placing::Packed);
    for (candidate, kernel) in each_candidate(&gated) {
        check_repeatedly(&stream, &kernel, candidate.entry, &case, 200);
    }
    for (candidate, kernel) in each_candidate(&scaled) {
        check_repeatedly(&stream, &kernel, candidate.entry, &case, 200);
    }
    Ok(())
}

#[test]
fn hopper_takes_wgmma_for_bytes_however_narrow_or_shallow_the_experts_are() -> Result<()> {
    for [experts, m, n, k] in [[128, 11873, 960, 144], [32, 26, 4880, 160], [128, 9069, 32, 896]] {
        let all = launches(|device, function| {
            let arguments = GroupedBytes {
                a: function.input("a", m * k)?.matrix(m, k)?,
                b: function.input("b", experts * k * n)?.matrices(experts, k, n)?,
                d: function.output("d", m * n)?.matrix_mut(m, n)?,
                offsets: function.input("offsets", experts + 1)?,
                bias: function.input("bias", n)?,
            };
            GroupedBytes::load(device)?.launch(function.stream(), arguments)
        })?;
        assert!(all[all.len() - 1].contains("wgmma"), "{m}x{n}x{k} takes {all:?}");
    }
    Ok(())
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T>, cause: &str) {
    let Err(error) = outcome else { panic!("nothing refused that {cause}") };
    assert!(error.kind() == ErrorKind::Argument && error.to_string().contains(cause), "{error}");
}

#[test]
fn wrong_sizes_of_groups_are_refused_by_name() -> Result<()> {
    let stream = stream();
    let (zeros, integers, floats) = (stream.zeros(999)?, stream.zeros(9)?, stream.zeros(99)?);
    let (kernel, mut d) = (Grouped::load(stream.device())?, stream.zeros(99)?);
    let mut launch = |[batches, rows]: [usize; 2], offsets, biases| {
        let (a, b, d) = (zeros.matrices(batches, 5, 8)?, zeros.matrices(3, 8, 4)?, d.matrix_mut(rows, 4)?);
        kernel.launch(&stream, Grouped { a, b, d, offsets: integers.slice(..offsets)?, bias: floats.slice(..biases)? })
    };
    assert_refused(launch([1, 5], 3, 4), "`offsets` has 3 values, but needs 4");
    assert_refused(launch([3, 5], 4, 4), "`a` has 3 batches, but all groups share one matrix");
    assert_refused(launch([1, 6], 4, 4), "`d` is 6x4, but `a` (5x8) times `b` (8x4) is 5x4");
    assert_refused(
        launch([1, 5], 4, 8),
        "`bias` has 8 values, but needs one for each column of `d`: 4, or 12 for 3 groups",
    );

    let elsewhere = Device::emulator(Architecture::Sm80)?.stream()?.zeros(4)?;
    let (a, b, d) = (zeros.matrix(5, 8)?, zeros.matrices(3, 8, 4)?, d.matrix_mut(5, 4)?);
    let arguments = Grouped { a, b, d, offsets: elsewhere.as_slice(), bias: floats.slice(..4)? };
    assert_refused(kernel.launch(&stream, arguments), "`offsets`");
    Ok(())
}

#[test]
fn wrong_sizes_of_scales_indices_and_pairs_are_refused_by_name() -> Result<()> {
    let stream = stream();
    let (a, b, halves) = (stream.zeros(999)?, stream.zeros(99_999)?, stream.zeros(999)?);
    let (integers, floats, mut d) = (stream.zeros(9)?, stream.zeros(999)?, stream.zeros(999)?);
    let kernel = GatheredScaled::load(stream.device())?;
    let mut launch = |indices, a_blocks, b_batches| {
        let arguments = GatheredScaled {
            a: a.matrix(3, 144)?,
            b: b.matrices(2, 144, 130)?,
            d: d.matrix_mut(5, 130)?,
            offsets: integers.slice(..3)?,
            indices: integers.slice(..indices)?,
            a_scales: floats.matrix(3, a_blocks)?,
            b_scales: floats.matrices(b_batches, 2, 2)?,
            bias: floats.slice(..130)?,
        };
        kernel.launch(&stream, arguments)
    };
    assert_refused(launch(3, 2, 2), "`indices` has 3 values, but needs one for each row of `d`: 5");
    assert_refused(launch(5, 1, 2), "`a_scales` is 3x1, but `a` is 3x144 and needs 3x2: a scale for each 1 by 128");
    assert_refused(launch(5, 2, 1), "`b_scales` is 2x2, but `b` is 144x130 in 2 batches and needs 2x2 in 2 batches");

    let (a, b) = (halves.matrix(2, 8)?, [halves.matrix(8, 8)?, halves.matrix(8, 16)?]);
    let arguments = Gated { a, b, d: d.matrix_mut(2, 8)?, bias: floats.slice(..8)? };
    assert_refused(Gated::load(stream.device())?.launch(&stream, arguments), "the first is 8x8 and the second 8x16");
    Ok(())
}

#[test]
fn only_weights_that_are_alike_go_together() -> Result<()> {
    let stream = stream();
    let layer = |n: usize, group| {
        let floats = Tensor::new(&[1.0f32; 9 * 128][..n * 128], &[n, 128]);
        QuantisedWeights::<u4, f16>::round_to_nearest(floats, Axes::NByK, Groups::Of(group), ZeroPoints::None)
    };
    let (usual, wider, finer) = (layer(7, 64)?, layer(8, 64)?, layer(7, 32)?);
    assert_refused(PackedWeights::<u4, f16>::stack(&stream, []), "at least one layer");
    assert_refused(PackedWeights::stack(&stream, [&usual, &usual, &finer]), "layer 2 of the stack");
    assert_refused(GatedWeights::new(&stream, [&usual, &finer]), "the groups of their rows differ");
    assert_refused(GatedWeights::stack(&stream, [[&usual; 2], [&wider; 2]]), "their sizes differ");
    let both = GatedWeights::stack(&stream, [[&usual; 2]; 3])?;
    assert_eq!([both.batches(), both.rows(), both.columns()], [3, 128, 7]);
    Ok(())
}
