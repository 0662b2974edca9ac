//! Checks a product with packed weights bit for bit.

use tile_cuda::__private::{GemmSpec, LoadedGemm, Loads};
use tile_cuda::prelude::*;
use tile_cuda::weights::{Activation, Format};
use tile_cuda::{KernelSpec, MatrixLayout};

use super::layer::{Grouping, Layer};
use crate::harness::{Float, Host, Placing, dot, each_affordable};

/// The types of a spec, so that one test serves all.
pub(super) trait Subject: GemmSpec + KernelSpec<Loaded = LoadedGemm> {
    type Input: Float + Activation;
    type Output: Float;
    type A: MatrixLayout;
    type D: MatrixLayout;

    fn arguments<'a>(
        a: Matrix<'a, Self::Input, Self::A>,
        b: &'a PackedWeights<u4, Self::Input>,
        d: MatrixMut<'a, Self::Output, Self::D>,
    ) -> Self::Arguments<'a>;
}

/// One product.
#[derive(Clone, Copy, Debug)]
pub(super) struct Case {
    pub(super) shape: [usize; 3],
    pub(super) grouping: Grouping,
    pub(super) has_zero_points: bool,
    /// Of A and of D.
    pub(super) batches: [usize; 2],
    pub(super) placing: [Placing; 2],
    /// Whether an unaligned A must be read where it is.
    pub(super) lacks_scratch: bool,
}

impl Case {
    pub(super) fn new(shape: [usize; 3], grouping: Grouping) -> Self {
        Self {
            shape,
            grouping,
            has_zero_points: true,
            batches: [1; 2],
            placing: [Placing::Aligned; 2],
            lacks_scratch: false,
        }
    }
}

/// Runs a product and compares all of D's buffer.
pub(super) fn check<S: Subject>(stream: &Stream, kernel: &Kernel<S>, name: &str, case: Case) {
    let Case { shape: [m, n, k], batches, placing, .. } = case;
    let layer = Layer::random([k, n], case.grouping, case.has_zero_points);
    let mut random = fastrand::Rng::with_seed((m * 31 + k) as u64);
    let rows: Vec<Vec<_>> = (0..batches[0] * m).map(|_| (0..k).map(|_| random.i32(-8..=8)).collect()).collect();
    let (row, weights) = (|batch, i| &rows[batch % batches[0] * m + i], layer.weights::<f32>());
    let eighths: Vec<Vec<_>> =
        (0..n).map(|j| (0..k).map(|step| (8.0 * weights[step * n + j]) as i32).collect()).collect();
    let a = Host::<S::Input>::new::<S::A>([batches[0], m, k], placing[0], |batch, i, step| row(batch, i)[step] as f32);
    let output = |value: &dyn Fn(usize, usize, usize) -> f32| {
        Host::<S::Output>::new::<S::D>([batches[1], m, n], placing[1], value)
    };
    let (d, expected) =
        (output(&|_, _, _| f32::NAN), output(&|batch, i, j| dot(row(batch, i), &eighths[j]) as f32 / 8.0));

    let run = || {
        let b = layer.import(Format::Unpacked)?.upload(stream)?;
        let (on_a, mut on_d) = (stream.upload(&a.memory)?, stream.upload(&d.memory)?);
        let arguments = S::arguments(
            on_a.slice(a.start..)?.strided_matrices(batches[0], m, k, a.stride, a.batch_stride)?,
            &b,
            on_d.slice_mut(d.start..)?.strided_matrices_mut(batches[1], m, n, d.stride, d.batch_stride)?,
        );
        // As bytes of NaN, scratch shows any padding that is read and was not written.
        let bytes = if case.lacks_scratch { 0 } else { kernel.scratch_bytes(&arguments) };
        kernel.launch_with_scratch(stream, arguments, &mut stream.upload(&vec![0xff; bytes])?)?;
        stream.download(&on_d)
    };
    let found = run().unwrap_or_else(|error| panic!("{name}, {case:?}: {error}"));
    expected.assert_is(&found, format_args!("{name}, {case:?}"));
}

/// Takes every candidate on `device` through the sizes at which its tiles, stages and groups could go wrong.
pub(super) fn check_every_candidate<S: Subject>(device: &Device) {
    use Grouping::{ActOrder, Of, WholeColumn};
    use Placing::{Aligned, Packed, Unaligned};
    let stream = device.stream().unwrap();
    for (candidate, kernel) in each_affordable(&Kernel::<S>::load(device).unwrap(), &stream) {
        // Its shapes are those of the transposed product.
        let ([n, m, k], [across, down], splits) = (candidate.tile, candidate.cluster, candidate.most_splits);
        let lacks_scratch = candidate.loads == Loads::Elements;
        let of_a = if lacks_scratch { Unaligned } else { Aligned };
        let case = |shape, grouping| Case { lacks_scratch, placing: [of_a, Aligned], ..Case::new(shape, grouping) };
        let cases = [
            Case { placing: [Packed; 2], has_zero_points: false, ..case([m, n, splits * k], Of(64)) },
            case([1, 1, 1], Of(32)),
            // Round the ring of stages, with a partial group, and with less of K in the last block of a split.
            case([3, 21, (9usize.next_multiple_of(splits) + splits - 1) * k - 1], Of(128)),
            Case { placing: [Aligned, Unaligned], ..case([m / 2 + 1, n + 9, 2 * splits * k - 40], Of(32)) },
            // On the emulator's few multiprocessors, a block that stays resident takes several tiles.
            case([m * down + 1, 2 * n * across + 1, k + 3], WholeColumn),
            Case { batches: [2, 2], ..Case::new([2, 24, splits * k], ActOrder(64)) },
            Case { batches: [1, 2], ..case([5, 8, 3 * splits * k], Of(256)) },
            case([m + 1, 3, 0], Of(128)),
            case([0, 5, 8], Of(128)),
            case([5, 0, 8], Of(128)),
        ];
        let name = format!("{} in {splits} splits", candidate.entry);
        cases.into_iter().for_each(|case| check(&stream, &kernel, &name, case));
    }
}
