//! f32 that is read in place, and split in registers.

use tile_cuda::__private::{each_candidate, each_narrowing, each_slicing};
use tile_cuda::Result;
use tile_cuda::prelude::*;

use crate::harness::{Subject, compile_every_candidate, launches_of};
use crate::slices::Accumulating;

tile! {
    pub(crate) struct Real: Gemm {
        a: Matrix<f32, RowMajor>, b: Matrix<f32, ColumnMajor>, d: Matrix<f32, RowMajor>, architectures: [sm_90a],
    }
    struct Correlating: Gemm {
        a: Matrix<Complex32, ColumnMajor>, b: Matrix<Complex32, ColumnMajor>, d: Matrix<Complex32, RowMajor>,
        conjugate: [b], architectures: [sm_90a],
    }
}

impl Subject for Real<'static> {
    type Input = f32;
    type Output = f32;
    type A = RowMajor;
    type B = ColumnMajor;
    type D = RowMajor;

    fn arguments<'a>(
        a: Matrix<'a, f32, RowMajor>,
        b: Matrix<'a, f32, ColumnMajor>,
        d: MatrixMut<'a, f32, RowMajor>,
    ) -> Self::Arguments<'a> {
        Real { a, b, d }
    }
}

fn stream() -> Stream {
    Device::from_env().unwrap().stream().unwrap()
}

#[test]
fn f32_is_read_in_place_if_there_is_no_scratch_to_pack_it() -> Result<()> {
    let stream = stream();
    let kernels = each_candidate(&Accumulating::load(stream.device())?);
    let (_, packing) = kernels.iter().find(|(candidate, _)| !candidate.splits_in_registers[1]).unwrap();
    let (ones, mut d, mut none) = (stream.upload(&[1.0; 33])?, stream.zeros(4)?, stream.zeros(0)?);
    for start in [0, 1] {
        let (a, b) = (ones.matrix(1, 8)?, ones.slice(start..)?.matrix(8, 4)?);
        let arguments = Accumulating { a, b, d: d.matrix_mut(1, 4)? };
        assert!(packing.scratch_bytes(&arguments) > 0);
        assert_eq!(packing.launch_with_scratch(&stream, arguments, &mut none).is_ok(), start == 0);
        assert_eq!(stream.download(&d)?, [8.0; 4]);
    }
    Ok(())
}

#[test]
fn complex_operands_are_read_in_place_narrowed_and_sliced() -> Result<()> {
    let stream = stream();
    let all = Correlating::load(stream.device())?;
    let ways = [
        (each_candidate(&all), [6, 70, 202]),
        (each_narrowing(&all), [70, 9, 34]),
        (each_slicing(&all, 3), [6, 11, 202]),
    ];
    for (kernels, [m, n, k]) in ways {
        // These take both a high and a low part, and their products with small integers are still exact.
        let b: Vec<_> = (0..k * n).map(|at| Complex32::new((at * 37 % 4099) as f32, (at % 7) as f32 - 3.0)).collect();
        let a: Vec<_> = (0..m * k).map(|at| Complex32::new((at % 3) as f32 - 1.0, (at * 5 % 11) as f32)).collect();
        let sum = |at: usize| (0..k).map(|step| a[step * m + at / n] * b[at % n * k + step].conj()).sum();
        let expected: Vec<Complex32> = (0..m * n).map(sum).collect();
        let (on_a, on_b) = (stream.upload(&a)?, stream.upload(&b)?);
        let kernels: Vec<_> =
            kernels.iter().filter(|(it, _)| it.splits_in_registers[1] && it.most_splits <= 2).collect();
        assert!(kernels.len() >= 2);
        for (candidate, kernel) in kernels {
            let mut d = stream.zeros(m * n)?;
            let arguments = Correlating { a: on_a.matrix(m, k)?, b: on_b.matrix(k, n)?, d: d.matrix_mut(m, n)? };
            kernel.launch(&stream, arguments)?;
            assert_eq!(stream.download(&d)?, expected, "{} on {m}x{n}x{k}", candidate.entry);
        }
    }
    Ok(())
}

#[test]
fn the_ends_of_the_range_are_split_as_packing_splits_them() -> Result<()> {
    const K: usize = 68;
    let stream = stream();
    let numbers = [1.0 + 2.0 * f32::EPSILON, f32::MAX, f32::INFINITY, f32::NAN, 1e-42, -f32::MIN_POSITIVE, -3.25];
    // Each column has one number that is not 0, and each step of K has its turn.
    let b: Vec<_> = (0..K * K).map(|at| if at / K == at % K { numbers[at % K % numbers.len()] } else { 0.0 }).collect();
    let (a, b, mut results) = (stream.upload(&[[0.5; K], [-1.0; K]].concat())?, stream.upload(&b)?, Vec::new());
    for (candidate, kernel) in each_candidate(&Real::load(stream.device())?) {
        let is_first_packed = results.is_empty();
        if is_first_packed || candidate.splits_in_registers[1] && candidate.most_splits == 1 {
            let mut d = stream.zeros::<f32>(2 * K)?;
            kernel.launch(&stream, Real { a: a.matrix(2, K)?, b: b.matrix(K, K)?, d: d.matrix_mut(2, K)? })?;
            results.push(format!("{:?}", stream.download(&d)?));
            assert_eq!(results[results.len() - 1], results[0], "{}", candidate.entry);
        }
    }
    assert!(results.len() >= 5 && results[0].starts_with("[0.5000001, 1.7014"), "{results:?}");
    Ok(())
}

#[test]
fn an_operand_is_packed_only_where_each_number_is_used_often() -> Result<()> {
    let packs =
        |shape| launches_of::<Real>(shape).map(|all| all.iter().filter(|entry| entry.starts_with("tile_pack")).count());
    // The last is not aligned.
    for (shape, count) in [([1 << 20, 16, 16], 0), ([128; 3], 0), ([48, 8192, 8192], 1), ([2, 4096, 4099], 2)] {
        assert_eq!(packs(shape)?, count, "{shape:?}");
    }
    Ok(())
}

#[test]
fn compiles_without_spills() {
    compile_every_candidate::<Real>();
}
