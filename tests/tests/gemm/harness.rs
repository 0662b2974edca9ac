//! Checks a product bit for bit. The factors are small integers, so every sum is exact in any order.

use tile_cuda::__private::{GemmSpec, LoadedGemm, Loads, candidate_source, compile, each_candidate};
use tile_cuda::prelude::*;
use tile_cuda::{Element, KernelSpec, MatrixLayout};

pub(crate) trait Float: Element<Storage = Self> + Into<f32> {
    fn nearest(value: f32) -> Self;
}

impl Float for f16 {
    fn nearest(value: f32) -> Self {
        Self::from_f32(value)
    }
}

impl Float for bf16 {
    fn nearest(value: f32) -> Self {
        Self::from_f32(value)
    }
}

impl Float for f32 {
    fn nearest(value: f32) -> Self {
        value
    }
}

/// The types of a spec, so that one test serves all.
pub(crate) trait Subject: GemmSpec + KernelSpec<Loaded = LoadedGemm> {
    type Input: Float;
    type Output: Float;
    type A: MatrixLayout;
    type B: MatrixLayout;
    type D: MatrixLayout;

    fn arguments<'a>(
        a: Matrix<'a, Self::Input, Self::A>,
        b: Matrix<'a, Self::Input, Self::B>,
        d: MatrixMut<'a, Self::Output, Self::D>,
    ) -> Self::Arguments<'a>;
}

/// How a matrix lies in its buffer.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Placing {
    /// With no gaps.
    Packed,
    /// With a gap after each line, and every line aligned.
    Aligned,
    /// One element in, with an odd stride.
    Unaligned,
}

/// A matrix on the host, with NaN in every gap and around it.
struct Host<T> {
    memory: Vec<T>,
    start: usize,
    stride: usize,
}

impl<T: Float> Host<T> {
    fn new<L: MatrixLayout>(extent: [usize; 2], placing: Placing, value: impl Fn(usize, usize) -> f32) -> Self {
        let packed = L::packed_stride(extent);
        let (start, stride) = match placing {
            Placing::Packed => (0, packed),
            Placing::Aligned => (8, packed.next_multiple_of(8) + 8),
            Placing::Unaligned => (1, (packed + 1) | 1),
        };
        let mut memory = vec![T::nearest(f32::NAN); start + L::capacity(extent, stride) + 8];
        for (row, column) in (0..extent[0]).flat_map(|row| (0..extent[1]).map(move |column| (row, column))) {
            memory[start + L::offset([row, column], stride)] = T::nearest(value(row, column));
        }
        Self { memory, start, stride }
    }
}

/// Runs one product, with A, B and D placed as given, and compares all of D's buffer.
pub(crate) fn check<S: Subject>(
    stream: &Stream,
    kernel: &Kernel<S>,
    name: &str,
    [m, n, k]: [usize; 3],
    placing: [Placing; 3],
) {
    let mut random = fastrand::Rng::with_seed((m * 31 + n * 7 + k) as u64);
    let [rows, columns] = [m, n].map(|lines| (0..lines * k).map(|_| random.i32(-8..=8)).collect::<Vec<_>>());
    let a = Host::<S::Input>::new::<S::A>([m, k], placing[0], |row, step| rows[row * k + step] as f32);
    let b = Host::<S::Input>::new::<S::B>([k, n], placing[1], |step, column| columns[column * k + step] as f32);
    let poisoned = Host::<S::Output>::new::<S::D>([m, n], placing[2], |_, _| f32::NAN);
    let expected = Host::<S::Output>::new::<S::D>([m, n], placing[2], |row, column| {
        rows[row * k..][..k].iter().zip(&columns[column * k..][..k]).map(|(a, b)| a * b).sum::<i32>() as f32
    });

    let run = || {
        let (on_a, on_b, mut on_d) =
            (stream.upload(&a.memory)?, stream.upload(&b.memory)?, stream.upload(&poisoned.memory)?);
        let arguments = S::arguments(
            on_a.slice(a.start..)?.strided_matrix(m, k, a.stride)?,
            on_b.slice(b.start..)?.strided_matrix(k, n, b.stride)?,
            on_d.slice_mut(poisoned.start..)?.strided_matrix_mut(m, n, poisoned.stride)?,
        );
        kernel.launch(stream, arguments)?;
        stream.download(&on_d)
    };
    let case = format!("{name}, {m}x{n}x{k}, {placing:?}");
    let found = run().unwrap_or_else(|error| panic!("{case}: {error}"));
    for (index, (found, expected)) in found.into_iter().zip(expected.memory).enumerate() {
        let (found, expected): (f32, f32) = (found.into(), expected.into());
        assert!(found == expected || found.is_nan() && expected.is_nan(), "{case}: {found} for {expected} at {index}");
    }
}

/// Takes every candidate on `device` through the sizes at which its own tiles, stages and alignment could go wrong.
pub(crate) fn check_every_candidate<S: Subject>(device: &Device) {
    use Placing::{Aligned, Packed, Unaligned};
    let stream = device.stream().unwrap();
    for (candidate, kernel) in each_candidate(&Kernel::<S>::load(device).unwrap()) {
        let ([m, n, k], [down, across]) = (candidate.tile, candidate.cluster);
        let factors = if candidate.loads == Loads::Elements { Unaligned } else { Aligned };
        let cases = [
            ([m, n, k], [Packed; 3]),
            ([1, 1, 1], [factors, factors, Packed]),
            // Round the ring of stages, with every edge ragged.
            ([m + 3, n / 2 + 5, 9 * k + 7], [factors, Aligned, Aligned]),
            ([m / 2 + 1, n + 9, 2 * k + 8], [Aligned, factors, Unaligned]),
            // On the emulator's few multiprocessors, a block that stays resident takes several tiles.
            ([2 * m * down + 1, n * across + 1, k + 3], [factors, factors, Aligned]),
            ([m + 1, 3, 0], [Aligned; 3]),
            ([0, 5, 8], [Aligned; 3]),
            ([5, 0, 8], [Aligned; 3]),
        ];
        for (shape, placing) in cases {
            check(&stream, &kernel, candidate.entry, shape, placing);
        }
    }
}

pub(crate) fn compile_every_candidate<S: GemmSpec>() {
    for (number, candidate) in S::CANDIDATES.iter().enumerate() {
        for &architecture in candidate.architectures {
            let compiled = compile(S::NAME, &candidate_source(S::SOURCE, number), architecture).unwrap();
            let case = format!("{} for {architecture}:\n{}", candidate.entry, compiled.log);
            assert_eq!((compiled.spilled_bytes(), compiled.stack_bytes()), (Some(0), Some(0)), "{case}");
            // The assembler says so when it has to serialise `wgmma` or ignore `setmaxnreg`.
            assert!(!compiled.log.contains("Performance Loss") && !compiled.log.contains("warning"), "{case}");
        }
    }
}
