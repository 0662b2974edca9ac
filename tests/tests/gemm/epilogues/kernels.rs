//! Every kind of input, through the candidates of every schedule. The factors are small, so each sum is exact.

use tile_cuda::__private::{GemmCandidate, GemmSpec, LoadedGemm, Loads};
use tile_cuda::prelude::*;
use tile_cuda::{ErrorKind, KernelSpec, Result};

use super::laid::Laid;
use crate::harness::{compile_every_candidate, each_affordable, thinned};

tile! {
    pub struct Linear: Gemm {
        a: Matrix<bf16, RowMajor>, b: Matrix<bf16, ColumnMajor>, d: Matrix<bf16, RowMajor>,
        epilogue: |acc, bias: PerColumn<bf16>, skip: Matrix<bf16, RowMajor>| gelu_tanh(acc + bias) + skip,
    }

    struct Update: Gemm {
        a: Matrix<bf16, RowMajor>, b: Matrix<bf16, ColumnMajor>, d: Matrix<f32, ColumnMajor>,
        threadblock_shape: [128, 64, 64], epilogue: Blas,
    }

    /// As many inputs as there can be, of every width, and with names that mean something in C++. The remainder
    /// makes it too long to be inlined.
    struct Crowded: Gemm {
        a: Matrix<bf16, RowMajor>, b: Matrix<bf16, ColumnMajor>, d: Matrix<i8, RowMajor>,
        threadblock_shape: [64, 32, 32],
        epilogue: |sum, class: f16, inputs: PerRow<f32>, r#type: PerColumn<i16>, größe: Matrix<u8, ColumnMajor>,
                   v3: Matrix<f64, RowMajor>, old: Old, acc: i8, unused: PerRow<u64>| {
            let whole = r#type - größe + old * acc;
            sum * class * inputs + (v3 % 4.0) as f32 + whole as f32
        },
    }
}

/// The factors of one launch, and how its other arguments are to lie.
struct Case {
    name: &'static str,
    a: Laid<bf16, RowMajor>,
    b: Laid<bf16, ColumnMajor>,
    /// Batches, M and N.
    size: [usize; 3],
    depth: usize,
    is_aligned: bool,
}

impl Case {
    fn new(
        stream: &Stream,
        candidate: &GemmCandidate,
        [batches, m, n, k]: [usize; 4],
        is_aligned: bool,
    ) -> Result<Self> {
        let mut random = fastrand::Rng::with_seed((m + n + k) as u64);
        let mut value = || bf16::from_f32(random.i8(-3..=3) as f32 / 4.0);
        let in_vectors = candidate.loads != Loads::Elements;
        let a = Laid::new(stream, [batches, m, k], in_vectors, &mut value)?;
        let b = Laid::new(stream, [1, k, n], in_vectors, &mut value)?;
        Ok(Self { name: candidate.entry, a, b, size: [batches, m, n], depth: k, is_aligned })
    }

    fn sum(&self, [batch, row, column]: [usize; 3]) -> f32 {
        (0..self.depth).map(|step| self.a.at([batch, row, step]).to_f32() * self.b.at([0, step, column]).to_f32()).sum()
    }
}

fn for_every_case<S: KernelSpec<Loaded = LoadedGemm> + GemmSpec>(
    check: impl Fn(&Stream, &Kernel<S>, &Case, &mut fastrand::Rng) -> Result<()>,
) -> Result<()> {
    let (stream, mut random) = (Device::from_env()?.stream()?, fastrand::Rng::with_seed(1));
    for (candidate, kernel) in thinned::<S, _>(each_affordable(&Kernel::<S>::load(stream.device())?, &stream), &stream)
    {
        let [m, n, k] = candidate.tile;
        for (size, is_aligned) in [
            ([1, m + 3, n + 9, 8], true),
            ([1, m / 2 + 1, n + 17, 5], false),
            ([3, 19, 24, k + 1], true),
            ([2, 5, 17, 0], false),
            // So deep for its size that K may be split. The epilogue must still see each whole sum, once.
            ([1, 9, 17, 2048], true),
        ] {
            check(&stream, &kernel, &Case::new(&stream, &candidate, size, is_aligned)?, &mut random)?;
        }
    }
    Ok(())
}

#[test]
fn linear_matches_its_rust_function() -> Result<()> {
    for_every_case::<Linear>(|stream, kernel, case @ &Case { size, is_aligned, .. }, random| {
        let mut value = || bf16::from_f32(random.f32() * 8.0 - 4.0);
        let bias = Laid::<_, RowMajor>::new(stream, [1, 1, size[2]], is_aligned, &mut value)?;
        let skip = Laid::new(stream, size, is_aligned, &mut value)?;
        let mut d = Laid::new(stream, size, is_aligned, || bf16::NAN)?;
        let (a, b) = (case.a.view()?, case.b.view()?);
        kernel.launch(stream, Linear { a, b, d: d.view_mut()?, bias: bias.vector()?, skip: skip.view()? })?;
        d.assert(stream, case.name, |place, found| {
            let (sum, bias) = (case.sum(place), bias.at([0, 0, place[2]]));
            let expected = Linear::epilogue(sum, bias, skip.at(place)).to_f32();
            (found.to_f32() - expected).abs() <= expected.abs() / 128.0 + (sum + bias.to_f32()).abs() / 2048.0
        })
    })
}

#[test]
fn blas_updates_in_place_and_overwrites_nan_where_beta_is_zero() -> Result<()> {
    for_every_case::<Update>(|stream, kernel, case, random| {
        for (alpha, beta) in [(0.3, -1.7), (0.3, 0.0)] {
            let old = || if beta == 0.0 { f32::NAN } else { random.f32() };
            let mut d = Laid::new(stream, case.size, case.is_aligned, old)?;
            kernel.launch(stream, Update { a: case.a.view()?, b: case.b.view()?, d: d.view_mut()?, alpha, beta })?;
            d.assert(stream, case.name, |place, found| {
                found == alpha * case.sum(place) + if beta == 0.0 { 0.0 } else { beta * d.at(place) }
            })?;
        }
        Ok(())
    })
}

#[test]
fn eight_inputs_each_reach_their_own_elements() -> Result<()> {
    for_every_case::<Crowded>(|stream, kernel, case @ &Case { size, is_aligned, .. }, random| {
        let [batches, m, n] = size;
        // One vector has values for every batch, and one matrix is shared by them all.
        let rows = Laid::<_, RowMajor>::new(stream, [1, 1, batches * m], is_aligned, || random.f32())?;
        let columns = Laid::<_, RowMajor>::new(stream, [1, 1, n], is_aligned, || random.i16(0..256))?;
        let bytes = Laid::new(stream, size, is_aligned, || random.u8(..))?;
        let doubles = Laid::new(stream, [1, m, n], is_aligned, || random.f64() * 9.0)?;
        let mut d = Laid::new(stream, size, is_aligned, || random.i8(-20..20))?;
        let (unused, class) = (stream.zeros(m)?, f16::from_f32(2.5));
        let arguments = Crowded {
            a: case.a.view()?,
            b: case.b.view()?,
            d: d.view_mut()?,
            class,
            inputs: rows.vector()?,
            r#type: columns.vector()?,
            größe: bytes.view()?,
            v3: doubles.view()?,
            acc: -2,
            unused: unused.as_slice(),
        };
        kernel.launch(stream, arguments)?;
        d.assert(stream, case.name, |place @ [batch, row, column], found| {
            let (row, column) = (rows.at([0, 0, batch * m + row]), columns.at([0, 0, column]));
            let (byte, double) = (bytes.at(place), doubles.at(place));
            found == Crowded::epilogue(case.sum(place), class, row, column, byte, double, d.at(place), -2, 0)
        })
    })
}

#[test]
fn gelu_does_not_overflow() -> Result<()> {
    let stream = Device::from_env()?.stream()?;
    let sums = [11.0, 100.0, -100.0, 3e38, -3e38].map(bf16::from_f32);
    let (one, b, zeros) = (stream.upload(&[bf16::ONE])?, stream.upload(&sums)?, stream.zeros(5)?);
    let mut d = stream.upload(&[bf16::NAN; 5])?;
    let (a, b, bias, skip) = (one.matrix(1, 1)?, b.matrix(1, 5)?, zeros.as_slice(), zeros.matrix(1, 5)?);
    Linear::load(stream.device())?.launch(&stream, Linear { a, b, d: d.matrix_mut(1, 5)?, bias, skip })?;
    assert_eq!(stream.download(&d)?, [11.0, 100.0, 0.0, 3e38, 0.0].map(bf16::from_f32));
    Ok(())
}

#[test]
fn inputs_that_do_not_suit_the_output_are_refused_by_name() -> Result<()> {
    let (stream, other) = (Device::from_env()?.stream()?, Device::emulator(Architecture::Sm80)?.stream()?);
    let (kernel, zeros, mut d) = (Linear::load(stream.device())?, stream.zeros(64)?, stream.zeros(64)?);
    let mut refusal = |bias, [batches, rows, columns]: [usize; 3]| {
        let (a, b, d) = (zeros.matrices(2, 3, 4)?, zeros.matrix(4, 5)?, d.matrices_mut(2, 3, 5)?);
        let skip = zeros.matrices(batches, rows, columns)?;
        let error = kernel.launch(&stream, Linear { a, b, d, bias, skip }).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Argument);
        Result::<_>::Ok(error.to_string())
    };
    assert_eq!(
        refusal(zeros.slice(..3)?, [1, 3, 5])?,
        "Linear: `bias` has 3 values, but needs one for each column of `d`: 5, or 10 for 2 batches"
    );
    assert_eq!(refusal(zeros.slice(..5)?, [2, 5, 3])?, "Linear: `skip` is 5x3, but `d` is 3x5");
    assert!(refusal(zeros.slice(..10)?, [3, 3, 5])?.starts_with("Linear: `skip` has 3 batches, but `d` has 2"));
    let elsewhere = other.zeros(5)?;
    assert!(refusal(elsewhere.as_slice(), [2, 3, 5])?.contains("`bias`"));
    Ok(())
}

#[test]
fn linear_compiles_without_spills() {
    compile_every_candidate::<Linear>();
}

#[test]
fn only_a_long_epilogue_is_called_rather_than_inlined() {
    assert_eq!([Linear::CUDA, Crowded::CUDA].map(|source| source.contains("TILE_OUTLINED")), [false, true]);
    compile_every_candidate::<Crowded>();
}
