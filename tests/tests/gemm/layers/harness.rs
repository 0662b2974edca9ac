//! Checks a layer bit for bit. Its numbers are small multiples of powers of two, so every sum is exact in any order.

use tile_cuda::__private::{GemmCandidate, GemmSpec, LoadedGemm, Loads, candidate_source, compile, each_candidate};
use tile_cuda::cudarc_0_19::cuda_stream;
use tile_cuda::prelude::*;
use tile_cuda::weights::{Axes, GatedWeights, Groups, QuantisedWeights, Tensor, ZeroPoints};
use tile_cuda::{Element, KernelSpec, MatrixLayout, Result};

use crate::harness::{Host, Placing, compile_every_candidate, dot, takes_all};

const BLOCK: usize = 128;

pub(super) trait Operand: Element<Storage = Self> {
    /// What lies round a matrix. Where the type has a NaN, it is that.
    const BLANK: Self;

    fn of(value: i32) -> Self;
}

macro_rules! operands {
    ($($ty:ident: $blank:expr, $of:expr;)*) => {$(
        impl Operand for $ty {
            const BLANK: Self = $blank;

            fn of(value: i32) -> Self {
                $of(value as f32)
            }
        }
    )*};
}

operands! {
    f16: f16::NAN, f16::from_f32;
    bf16: bf16::NAN, bf16::from_f32;
    e4m3: e4m3::from_bits(0x7f), e4m3::from_f32;
    e5m2: e5m2::from_bits(0x7f), e5m2::from_f32;
    i8: 99, |value| value as i8;
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Feature {
    Grouped,
    Gathered,
    Gated,
    Packed,
    Scaled,
}

pub(super) type Launch<'a> = &'a dyn Fn(MatrixMut<f16, RowMajor>) -> Result<()>;

/// A spec whose epilogue is `acc + bias`, or `3 * gate - up + bias`, with a bias for each column of each expert.
pub(super) trait Subject: GemmSpec + KernelSpec<Loaded = LoadedGemm> + Sized {
    const FEATURES: &[Feature];

    /// Uploads the layer, and gives `run` what launches it into an output.
    fn with_launch(
        kernel: &Kernel<Self>,
        stream: &Stream,
        layer: &Layer,
        run: impl FnOnce(Launch) -> Result<()>,
    ) -> Result<()>;
}

/// A spec that is not grouped takes even groups as its batches.
#[derive(Clone, Debug)]
pub(super) struct Case {
    pub(super) offsets: Vec<i32>,
    /// M, N and K.
    pub(super) sizes: [usize; 3],
    pub(super) placing: Placing,
}

impl Case {
    pub(super) fn new(groups: &[usize], [n, k]: [usize; 2], placing: Placing) -> Self {
        let offsets: Vec<_> = (0..=groups.len()).map(|end| groups[..end].iter().sum::<usize>() as i32).collect();
        Self { sizes: [groups.iter().sum(), n, k], offsets, placing }
    }

    /// The group of each row, by the documented rule.
    fn group_of(&self, row: usize) -> Option<usize> {
        let first_beyond = self.offsets.iter().position(|&offset| i64::from(offset) > row as i64)?;
        first_beyond.checked_sub(1)
    }
}

/// The numbers of a case, on the host.
pub(super) struct Layer<'a> {
    stream: &'a Stream,
    case: &'a Case,
    features: &'static [Feature],
    /// Each row of A, and for the gate and the up projection each column of each expert.
    a: Vec<Vec<i32>>,
    b: [Vec<Vec<i32>>; 2],
    indices: Vec<i32>,
}

/// Matrices on the device.
pub(super) struct Uploaded<T> {
    memory: Buffer<T>,
    host: Host<T>,
    size: [usize; 3],
}

impl<T: Element> Uploaded<T> {
    pub(super) fn view<L: MatrixLayout>(&self) -> Result<Matrix<'_, T, L>> {
        let (Host { start, stride, batch_stride, .. }, [batches, rows, columns]) = (&self.host, self.size);
        self.memory.slice(*start..)?.strided_matrices(batches, rows, columns, *stride, *batch_stride)
    }
}

impl<'a> Layer<'a> {
    fn new(stream: &'a Stream, case: &'a Case, features: &'static [Feature]) -> Self {
        let [m, n, k] = case.sizes;
        let mut random = fastrand::Rng::with_seed((m * 31 + n * 7 + k) as u64);
        let tokens = if features.contains(&Feature::Gathered) { m / 2 + 1 } else { m };
        let a = (0..tokens).map(|_| (0..k).map(|_| random.i32(-4..=4)).collect()).collect();
        // Each 32 steps of packed weights span all 16 levels, so that rounding them changes nothing.
        let mut column = |scale: i32| -> Vec<_> {
            let level = |step: usize| match features.contains(&Feature::Packed) {
                true => (scale + step as i32 / 32 % 2) * [-8, 7].get(step % 32).copied().unwrap_or(random.i32(-8..8)),
                false => random.i32(-4..=4),
            };
            (0..k).map(level).collect()
        };
        let b = [1, 2].map(|set| (0..(case.offsets.len() - 1) * n).map(|at| column(set + at as i32 % 3)).collect());
        // Indices repeat, and some are outside.
        let outside = [-1, tokens as i32, i32::MIN, i32::MAX];
        let index = |row: usize| if row % 7 == 5 { outside[row / 7 % 4] } else { random.i32(0..tokens as i32) };
        let indices =
            if !features.contains(&Feature::Gathered) { (0..m as i32).collect() } else { (0..m).map(index).collect() };
        Self { stream, case, features, a, b, indices }
    }

    fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    fn experts(&self) -> usize {
        self.case.offsets.len() - 1
    }

    /// The batches and the rows of a matrix that has `rows` in all.
    fn batched(&self, rows: usize) -> [usize; 2] {
        if self.has(Feature::Grouped) { [1, rows] } else { [self.experts(), rows / self.experts()] }
    }

    fn upload<T: Element<Storage = T>, L: MatrixLayout>(
        &self,
        (blank, placing): (T, Placing),
        size: [usize; 3],
        value: impl Fn(usize, usize, usize) -> T,
    ) -> Result<Uploaded<T>> {
        let host = Host::among::<L>(blank, size, placing, value);
        Ok(Uploaded { memory: self.stream.upload(&host.memory)?, host, size })
    }

    pub(super) fn a<T: Operand>(&self) -> Result<Uploaded<T>> {
        let ([batches, rows], k) = (self.batched(self.a.len()), self.case.sizes[2]);
        let value = |batch: usize, row: usize, step: usize| T::of(self.a[batch * rows + row][step]);
        self.upload::<T, RowMajor>((T::BLANK, self.case.placing), [batches, rows, k], value)
    }

    pub(super) fn b<T: Operand, L: MatrixLayout>(&self, set: usize) -> Result<Uploaded<T>> {
        let [_, n, k] = self.case.sizes;
        let value = |expert: usize, step: usize, column: usize| T::of(self.b[set][expert * n + column][step]);
        self.upload::<T, L>((T::BLANK, self.case.placing), [self.experts(), k, n], value)
    }

    fn quantised(&self, set: usize) -> Result<Vec<QuantisedWeights<u4, f16>>> {
        let [_, n, k] = self.case.sizes;
        let expert = |expert: usize| {
            let floats: Vec<_> = self.b[set][expert * n..][..n].iter().flatten().map(|&value| value as f32).collect();
            QuantisedWeights::round_to_nearest(
                Tensor::new(&floats, &[n, k]),
                Axes::NByK,
                Groups::Of(32),
                ZeroPoints::PerGroup,
            )
        };
        (0..self.experts()).map(expert).collect()
    }

    pub(super) fn packed(&self) -> Result<PackedWeights<u4, f16>> {
        PackedWeights::stack(self.stream, &self.quantised(0)?)
    }

    pub(super) fn gated(&self) -> Result<GatedWeights<u4, f16>> {
        let [gates, ups] = [self.quantised(0)?, self.quantised(1)?];
        GatedWeights::stack(self.stream, gates.iter().zip(&ups).map(|(gate, up)| [gate, up]))
    }

    pub(super) fn a_scales<L: MatrixLayout>(&self) -> Result<Uploaded<f32>> {
        let ([batches, rows], blocks) = (self.batched(self.a.len()), self.case.sizes[2].div_ceil(BLOCK));
        let value = |batch, row, block| scale_of_a(batch * rows + row, block);
        self.upload::<f32, L>((f32::NAN, Placing::Unaligned), [batches, rows, blocks], value)
    }

    pub(super) fn b_scales<L: MatrixLayout>(&self) -> Result<Uploaded<f32>> {
        let [_, n, k] = self.case.sizes.map(|size| size.div_ceil(BLOCK));
        self.upload::<f32, L>((f32::NAN, Placing::Unaligned), [self.experts(), k, n], scale_of_b)
    }

    pub(super) fn offsets(&self) -> Result<Buffer<i32>> {
        self.stream.upload(&self.case.offsets)
    }

    pub(super) fn indices(&self) -> Result<Buffer<i32>> {
        self.stream.upload(&self.indices)
    }

    pub(super) fn bias(&self) -> Result<Buffer<f32>> {
        self.stream.upload(&(0..self.experts() * self.case.sizes[1]).map(bias).collect::<Vec<_>>())
    }

    /// NaN for a row in no group, which a launch leaves as it is.
    fn expected(&self, row: usize, column: usize) -> f32 {
        let Some(expert) = self.case.group_of(row) else { return f32::NAN };
        let (token, at) = (self.indices[row] as usize, expert * self.case.sizes[1] + column);
        let sum = |set: usize| -> f32 {
            let blocks = self.a.get(token).into_iter().flat_map(|a| a.chunks(BLOCK)).zip(self.b[set][at].chunks(BLOCK));
            let scale = |block| scale_of_a(token, block) * scale_of_b(expert, block, column / BLOCK);
            let scaled =
                |(block, (a, b))| dot(a, b) as f32 * if self.has(Feature::Scaled) { scale(block) } else { 1.0 };
            blocks.enumerate().map(scaled).sum()
        };
        bias(at) + if self.has(Feature::Gated) { 3.0 * sum(0) - sum(1) } else { sum(0) }
    }
}

fn scale_of_a(row: usize, block: usize) -> f32 {
    (1 + (row + 2 * block) % 5) as f32 / 4.0
}

fn scale_of_b(expert: usize, block: usize, column_block: usize) -> f32 {
    (1 + (3 * expert + block + 2 * column_block) % 7) as f32 / 8.0
}

fn bias(at: usize) -> f32 {
    (at * 5 % 23) as f32 - 11.0
}

/// Runs a layer and compares all of D's buffer.
pub(super) fn check<S: Subject>(stream: &Stream, kernel: &Kernel<S>, name: &str, case: &Case) {
    check_repeatedly(stream, kernel, name, case, 1);
}

pub(super) fn check_repeatedly<S: Subject>(stream: &Stream, kernel: &Kernel<S>, name: &str, case: &Case, runs: usize) {
    let layer = Layer::new(stream, case, S::FEATURES);
    let ([batches, rows], n) = (layer.batched(case.sizes[0]), case.sizes[1]);
    let value = |batch, row, column| layer.expected(batch * rows + row, column);
    let expected = Host::<f16>::new::<RowMajor>([batches, rows, n], case.placing, value);
    let run = || {
        let Host { start, stride, batch_stride, .. } = expected;
        let fresh = vec![f16::NAN; expected.memory.len()];
        let mut d = stream.upload(&fresh)?;
        S::with_launch(kernel, stream, &layer, |launch| {
            for _ in 0..runs {
                stream.upload_into(&fresh, &mut d)?;
                launch(d.slice_mut(start..)?.strided_matrices_mut(batches, rows, n, stride, batch_stride)?)?;
                expected.assert_is(&stream.download(&d)?, format_args!("{name}, {case:?}"));
            }
            Ok(())
        })
    };
    run().unwrap_or_else(|error| panic!("{name}, {case:?}: {error}"));
}

/// The sizes at which a candidate's own tiles, stages and alignment could go wrong.
fn cases<S: Subject>(candidate: &GemmCandidate) -> Vec<Case> {
    let has = |feature| S::FEATURES.contains(&feature);
    let ([down, across], [m, n, k]) = (candidate.cluster, candidate.tile);
    let (m, n) =
        if candidate.is_transposed || has(Feature::Packed) { (n * across, m * down) } else { (m * down, n * across) };
    let (n, splits) = (if has(Feature::Gated) { n / 2 } else { n }, candidate.most_splits);
    let placing = if candidate.loads == Loads::Elements { Placing::Unaligned } else { Placing::Aligned };
    let [deep, shallow] = [9usize.next_multiple_of(splits) * k - 8, splits * k - 8];
    let mut cases = vec![Case::new(&[3, 3], [9, deep], placing), Case::new(&[2, 2], [5, 0], placing)];
    if !has(Feature::Grouped) {
        cases.push(Case::new(&[m + 3], [n + 137, shallow + 8], Placing::Packed));
        return cases;
    }
    // More groups than a warp has lanes, most of them empty.
    let sparse: Vec<_> = (0..70).map(|group| if group % 23 == 0 { 2 } else { 0 }).collect();
    cases.extend([
        Case::new(&[16, 0, 0, 5], [8, 32], Placing::Packed),
        Case::new(&[0, m + 3, 1], [n + 9, shallow], placing),
        Case::new(&sparse, [3, 8], placing),
        Case { offsets: vec![2, 7, 3, -1, 9, i32::MAX, 4], sizes: [12, 8, 8], placing },
    ]);
    cases
}

/// Takes candidates through their cases: on a GPU all, and on the emulator those at these positions among its own.
pub(super) fn check_candidates<S: Subject>(device: &Device, positions: &[usize]) {
    let own: Vec<_> = S::CANDIDATES.iter().filter(|each| each.architectures.contains(&device.architecture())).collect();
    let stream = device.stream().unwrap();
    let takes_all = takes_all() || cuda_stream(&stream).is_some();
    for (candidate, kernel) in each_candidate(&Kernel::<S>::load(device).unwrap()) {
        let is_picked = positions.iter().any(|&position| own[position].entry == candidate.entry);
        if takes_all || is_picked && candidate.most_splits <= 2 {
            let name = format!("{} in {} splits", candidate.entry, candidate.most_splits);
            cases::<S>(&candidate).iter().for_each(|case| check(&stream, &kernel, &name, case));
        }
    }
}

/// The largest tile on Hopper is the one with the fewest registers to spare.
pub(super) fn compile_candidates<S: Subject>() {
    if takes_all() {
        return compile_every_candidate::<S>();
    }
    let compiled = compile(S::NAME, &candidate_source(S::SOURCE, 0), Architecture::Sm90a).unwrap();
    assert_eq!((compiled.spilled_bytes(), compiled.stack_bytes()), (Some(0), Some(0)), "{}", compiled.log);
    assert!(!compiled.log.contains("Performance Loss"), "{}", compiled.log);
}
