//! Checks a product bit for bit. The factors are small integers, so every sum is exact in any order.

use std::fmt;

use tile_cuda::__private::{Family, GemmCandidate, GemmSpec, LoadedGemm, Loads};
use tile_cuda::__private::{candidate_source, compile, each_candidate};
use tile_cuda::cudarc_0_19::cuda_stream;
use tile_cuda::prelude::*;
use tile_cuda::{CudaFile, Element, HostFunction, KernelSpec, MatrixLayout, Result};

use crate::specs::Product;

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

/// Matrices on the host, with `blank` in every gap and around them.
pub(crate) struct Host<T> {
    pub(crate) memory: Vec<T>,
    pub(crate) start: usize,
    pub(crate) stride: usize,
    pub(crate) batch_stride: usize,
}

impl<T: Float> Host<T> {
    pub(crate) fn new<L: MatrixLayout>(
        size: [usize; 3],
        placing: Placing,
        value: impl Fn(usize, usize, usize) -> f32,
    ) -> Self {
        Self::among::<L>(T::nearest(f32::NAN), size, placing, |batch, i, j| T::nearest(value(batch, i, j)))
    }

    /// Fails unless `found` is all of its memory.
    pub(crate) fn assert_is(&self, found: &[T], case: fmt::Arguments<'_>) {
        for (index, (&found, &expected)) in found.iter().zip(&self.memory).enumerate() {
            let (found, expected): (f32, f32) = (found.into(), expected.into());
            let is_right = found == expected || found.is_nan() && expected.is_nan();
            assert!(is_right, "{case}: {found} for {expected} at {index}");
        }
    }
}

impl<T: Copy> Host<T> {
    pub(crate) fn among<L: MatrixLayout>(
        blank: T,
        [batches, rows, columns]: [usize; 3],
        placing: Placing,
        value: impl Fn(usize, usize, usize) -> T,
    ) -> Self {
        let packed = L::packed_stride([rows, columns]);
        let (start, stride) = match placing {
            Placing::Packed => (0, packed),
            Placing::Aligned => (8, packed.next_multiple_of(8) + 8),
            Placing::Unaligned => (1, (packed + 1) | 1),
        };
        let batch_stride = L::capacity([rows, columns], stride) + start;
        let mut memory = vec![blank; start + batches * batch_stride + 8];
        for index in 0..batches * rows * columns {
            let (batch, row, column) = (index / columns / rows, index / columns % rows, index % columns);
            memory[start + batch * batch_stride + L::offset([row, column], stride)] = value(batch, row, column);
        }
        Self { memory, start, stride, batch_stride }
    }
}

/// One product: its `[M, N, K]`, and how many batches A, B and D have and how they are placed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Case(pub(crate) [usize; 3], pub(crate) [usize; 3], pub(crate) [Placing; 3]);

/// Runs a product and compares all of D's buffer.
pub(crate) fn check<S: Subject>(stream: &Stream, kernel: &Kernel<S>, name: &str, case: Case) {
    let Case([m, n, k], batches, placing) = case;
    let mut random = fastrand::Rng::with_seed((m * 31 + n * 7 + k) as u64);
    let mut lines = |count| (0..count).map(|_| (0..k).map(|_| random.i32(-8..=8)).collect()).collect::<Vec<Vec<_>>>();
    let (rows, columns) = (lines(batches[0] * m), lines(batches[1] * n));
    let (row, column) = (|batch, i| &rows[batch % batches[0] * m + i], |batch, j| &columns[batch % batches[1] * n + j]);
    let a = Host::<S::Input>::new::<S::A>([batches[0], m, k], placing[0], |batch, i, step| row(batch, i)[step] as f32);
    let b =
        Host::<S::Input>::new::<S::B>([batches[1], k, n], placing[1], |batch, step, j| column(batch, j)[step] as f32);
    let poisoned = Host::<S::Output>::new::<S::D>([batches[2], m, n], placing[2], |_, _, _| f32::NAN);
    let expected = Host::<S::Output>::new::<S::D>([batches[2], m, n], placing[2], |batch, i, j| {
        dot(row(batch, i), column(batch, j)) as f32
    });

    let run = || {
        let (on_a, on_b, mut on_d) =
            (stream.upload(&a.memory)?, stream.upload(&b.memory)?, stream.upload(&poisoned.memory)?);
        let d = &poisoned;
        let arguments = S::arguments(
            on_a.slice(a.start..)?.strided_matrices(batches[0], m, k, a.stride, a.batch_stride)?,
            on_b.slice(b.start..)?.strided_matrices(batches[1], k, n, b.stride, b.batch_stride)?,
            on_d.slice_mut(d.start..)?.strided_matrices_mut(batches[2], m, n, d.stride, d.batch_stride)?,
        );
        kernel.launch(stream, arguments)?;
        stream.download(&on_d)
    };
    let found = run().unwrap_or_else(|error| panic!("{name}, {case:?}: {error}"));
    expected.assert_is(&found, format_args!("{name}, {case:?}"));
}

/// Tests are not optimised, and this loop is then several times quicker than one of iterators.
pub(crate) fn dot(mut left: &[i32], mut right: &[i32]) -> i32 {
    let mut sum = 0;
    while let ([a, more_left @ ..], [b, more_right @ ..]) = (left, right) {
        (sum, left, right) = (sum + *a * *b, more_left, more_right);
    }
    sum
}

/// Each candidate with each split of K. The emulator is slow, so unless it [`takes_all`] it has only the first with more
/// than two.
pub(crate) fn each_affordable<S: KernelSpec<Loaded = LoadedGemm>>(
    kernel: &Kernel<S>,
    stream: &Stream,
) -> Vec<(GemmCandidate, Kernel<S>)> {
    let (mut all, takes_all) = (each_candidate(kernel), takes_all() || cuda_stream(stream).is_some());
    let first = all.iter().map(|(candidate, _)| candidate).find(|it| it.most_splits > 2).map(|it| it.entry);
    all.retain(|(candidate, _)| takes_all || candidate.most_splits <= 2 || Some(candidate.entry) == first);
    all
}

/// Of the specs with 16-bit operands and planned shapes, only `Product` has all its `wgmma` tiles emulated, unless it
/// [`takes_all`]. The others have the same tiles, and keep every other one.
pub(crate) fn thinned<S: GemmSpec, K>(
    mut kernels: Vec<(GemmCandidate, K)>,
    stream: &Stream,
) -> Vec<(GemmCandidate, K)> {
    if !takes_all() && cuda_stream(stream).is_none() && S::CANDIDATES.len() > 16 && S::NAME != Product::NAME {
        let is_wgmma = |candidate: &&GemmCandidate| candidate.family == Family::Wgmma;
        let left_out = || S::CANDIDATES.iter().filter(is_wgmma).skip(1).step_by(2);
        kernels.retain(|(candidate, _)| left_out().all(|other| other.entry != candidate.entry));
    }
    kernels
}

/// Takes each candidate that [`thinned`] keeps through the sizes at which its own tiles, stages and alignment could go
/// wrong.
pub(crate) fn check_every_candidate<S: Subject>(device: &Device) {
    use Placing::{Aligned, Packed, Unaligned};
    let stream = device.stream().unwrap();
    for (candidate, kernel) in thinned::<S, _>(each_affordable(&Kernel::<S>::load(device).unwrap(), &stream), &stream) {
        let ([m, n, k], [down, across]) = (candidate.tile, candidate.cluster);
        let factors = if candidate.loads == Loads::Elements { Unaligned } else { Aligned };
        let (one, splits) = ([1; 3], candidate.most_splits);
        let cases = [
            Case([m, n, splits * k], one, [Packed; 3]),
            Case([1, 1, 1], one, [factors, factors, Packed]),
            // Round the ring of stages, with every edge ragged, and with less of K in the last block of a split.
            Case(
                [m + 3, n / 2 + 5, (9usize.next_multiple_of(splits) + splits - 1) * k - 1],
                one,
                [factors, Aligned, Aligned],
            ),
            Case([m / 2 + 1, n + 9, 2 * splits * k - 8], one, [Aligned, factors, Unaligned]),
            // On the emulator's few multiprocessors, a block that stays resident takes several tiles.
            Case([2 * m * down + 1, n * across + 1, k + 3], one, [factors, factors, Aligned]),
            Case([9, n + 8, splits * k], [3, 3, 3], [factors, Aligned, Aligned]),
            Case([m + 1, 7, splits * k], [1, 2, 2], [Aligned, factors, Unaligned]),
            Case([5, 8, splits * k], [2, 1, 2], [factors, factors, Packed]),
            Case([m + 1, 3, 0], one, [Aligned; 3]),
            Case([0, 5, 8], one, [Aligned; 3]),
            Case([5, 0, 8], one, [Aligned; 3]),
            Case([5, 5, 8], [0, 1, 0], [Aligned; 3]),
        ];
        let name = format!("{} in {splits} splits", candidate.entry);
        cases.into_iter().for_each(|case| check(&stream, &kernel, &name, case));
    }
}

/// Each kernel takes seconds to compile, so unless `TILE_TEST_ALL_ARCHITECTURES` is set, the tests take only some.
pub(crate) fn takes_all() -> bool {
    std::env::var_os("TILE_TEST_ALL_ARCHITECTURES").is_some()
}

/// Unless it [`takes_all`], each for only one of its architectures, and only the first candidate and every seventh,
/// or every other of a short list. Which those are differs between specs.
pub(crate) fn compile_every_candidate<S: GemmSpec>() {
    let takes_all = takes_all();
    let (step, start) = match S::CANDIDATES.len() {
        ..=4 => (2, S::NAME.bytes().map(usize::from).sum()),
        _ => (7, S::NAME.len()),
    };
    let is_picked = |number: usize| number == 0 || (start + number).is_multiple_of(step);
    for (number, candidate) in S::CANDIDATES.iter().enumerate().filter(|&(number, _)| takes_all || is_picked(number)) {
        let in_turn = candidate.architectures[(number + S::NAME.len()) % candidate.architectures.len()];
        let is_taken = |&&each: &&Architecture| takes_all || each == in_turn;
        for &architecture in candidate.architectures.iter().filter(is_taken) {
            let compiled = compile(S::NAME, &candidate_source(S::SOURCE, number), architecture).unwrap();
            let case = format!("{} for {architecture}:\n{}", candidate.entry, compiled.log);
            assert_eq!((compiled.spilled_bytes(), compiled.stack_bytes()), (Some(0), Some(0)), "{case}");
            // The assembler says so when it has to serialise `wgmma` or ignore `setmaxnreg`.
            assert!(!compiled.log.contains("Performance Loss") && !compiled.log.contains("warning"), "{case}");
        }
    }
}

/// The entry point of each launch of a product on an H100.
pub(crate) fn launches(launch: impl FnOnce(&Device, &HostFunction) -> Result<()>) -> Result<Vec<String>> {
    let mut file = CudaFile::new(Architecture::Sm90a, 132)?;
    let device = file.device().clone();
    file.function("product", |function| launch(&device, function))?;
    let text = file.text()?;
    let definition = &text[text.rfind("cudaError_t product(").unwrap()..];
    let words = definition.split(|character: char| character != '_' && !character.is_ascii_alphanumeric());
    Ok(words.filter(|word| word.starts_with("item_") || word.starts_with("tile_pack")).map(str::to_owned).collect())
}

/// The same for a packed product of that `[M, N, K]`.
pub(crate) fn launches_of<S: Subject>([m, n, k]: [usize; 3]) -> Result<Vec<String>> {
    launches(|device, function| {
        let (a, b, d) = (function.input("a", m * k)?, function.input("b", k * n)?, function.output("d", m * n)?);
        let arguments = S::arguments(a.matrix(m, k)?, b.matrix(k, n)?, d.matrix_mut(m, n)?);
        Kernel::<S>::load(device)?.launch(function.stream(), arguments)
    })
}
