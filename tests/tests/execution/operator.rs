//! Operators with the maps of their operands, against both the Rust type and a plain product.

use tile_cuda::blocks::AccumulatorTile;
use tile_cuda::prelude::*;
use tile_cuda::{Element, MatrixLayout, Result};

use crate::{packed, stream_for};

/// The maps that copy whole lines have `shape` and accesses of `run` elements. The inputs are integers small enough
/// that every sum is exact in `output`.
macro_rules! products {
    ($($test:ident: $element:ty => $sum:ty => $output:ty, { $($operator:tt)* },
        a: $a:ty, $a_shape:tt, b: $b:ty, $b_shape:tt, run: $run:literal, d: $d:ty, $d_shape:tt, $d_run:literal,
        input: $input:expr, value: $value:expr, result: $result:expr;)*) => {$(
        #[test]
        fn $test() -> Result<()> {
            tile! {
                struct Multiply: Operator { element: $element, $($operator)* }
                struct CopyA: ThreadMap { kind: Stripmined, shape: $a_shape, threads: 128, elements_per_access: $run }
                struct CopyB: ThreadMap { kind: Stripmined, shape: $b_shape, threads: 128, elements_per_access: $run }
                struct Gather: ThreadMap {
                    kind: Stripmined, shape: $d_shape, threads: 128, elements_per_access: $d_run,
                }
                struct FetchA: ThreadMap { kind: Operand, operator: Multiply, operand: A, layout: $a }
                struct FetchB: ThreadMap { kind: Operand, operator: Multiply, operand: B, layout: $b }
                struct Scatter: ThreadMap { kind: Operand, operator: Multiply, operand: C, layout: $d }
                struct LoadA: TileIterator { thread_map: CopyA, element: $element, layout: $a }
                struct DirectA: TileIterator { thread_map: FetchA, element: $element, layout: $a }
                struct LoadB: TileIterator { thread_map: CopyB, element: $element, layout: $b }
                struct Store: TileIterator { thread_map: Gather, element: $output, layout: $d }
                struct StageA: SharedTile { element: $element, accesses: [CopyA, FetchA], allow_conflicts: [CopyA] }
                struct StageB: SharedTile { element: $element, accesses: [CopyB, FetchB], allow_conflicts: [CopyB] }
                struct Staging: SharedTile { element: $output, accesses: [Scatter, Gather], allow_conflicts: true }
                struct Product: CustomKernel {
                    uses: [Multiply, CopyA, CopyB, Gather, FetchA, FetchB, Scatter, LoadA, DirectA, LoadB, Store],
                    threads: 128,
                    arguments: {
                        a: Matrix<$element, $a>, b: Matrix<$element, $b>,
                        d: MatrixMut<$output, $d>, raw: SliceMut<$sum>,
                    },
                    shared: { stage_a: StageA, stage_b: StageB, staging: Staging, again: Staging },
                    body_file: "bodies/product.cu",
                }
            }
            let ([m, n, k], mut rng) = (Multiply::SHAPE, fastrand::Rng::with_seed(7));
            let mut random =
                |count| (0..count).map(|_| $input(rng.i8(-2..=2), rng.i8(-2..=2))).collect::<Vec<$element>>();
            let (host_a, host_b) = (packed(&random(m * k)), packed(&random(k * n)));
            let strides = [<$a>::packed_stride([m, k]), <$b>::packed_stride([k, n]), <$d>::packed_stride([2 * m, n])];

            let mut sums = vec![AccumulatorTile::<Multiply>::default(); 128];
            let (mut shared_a, mut shared_b) =
                (vec![Default::default(); StageA::STORAGE_LENGTH], vec![Default::default(); StageB::STORAGE_LENGTH]);
            for thread in 0..128 {
                let a = LoadA::new([m, k], strides[0], thread, [0, 0]).unwrap().load(&host_a).unwrap();
                let b = LoadB::new([k, n], strides[1], thread, [0, 0]).unwrap().load(&host_b).unwrap();
                StageA::store::<CopyA>(&mut shared_a, thread, &a).unwrap();
                StageB::store::<CopyB>(&mut shared_b, thread, &b).unwrap();
            }
            let a: Vec<_> = (0..128).map(|thread| StageA::load::<FetchA>(&shared_a, thread).unwrap()).collect();
            let b: Vec<_> = (0..128).map(|thread| StageB::load::<FetchB>(&shared_b, thread).unwrap()).collect();
            (0..3).for_each(|_| Multiply::multiply(&mut sums, &a, &b).unwrap());
            let sums: Vec<$sum> = sums.into_iter().flatten().collect();

            let stream = stream_for(Product::CUDA);
            let (a, b) = (stream.upload_packed(&host_a, m * k)?, stream.upload_packed(&host_b, k * n)?);
            let (mut d, mut raw) = (stream.zeros(2 * m * n)?, stream.zeros(sums.len())?);
            let arguments =
                Product { a: a.matrix(m, k)?, b: b.matrix(k, n)?, d: d.matrix_mut(2 * m, n)?, raw: raw.as_mut_slice() };
            // SAFETY: `raw` holds every thread's sums, and the body reaches the rest only through its items.
            unsafe { Product::load(stream.device())?.launch(&stream, [1], arguments)? };
            assert_eq!(stream.download(&raw)?, sums);

            let d = stream.download(&d)?;
            for (row, column) in (0..m).flat_map(|row| (0..n).map(move |column| (row, column))) {
                let x = |at| $value(<$element>::read(&host_a, <$a>::offset([row, at], strides[0])));
                let y = |at| $value(<$element>::read(&host_b, <$b>::offset([at, column], strides[1])));
                let expected = (0..k).map(|at| x(at) * y(at)).sum::<Complex64>() * 3.0;
                for copy in [row, m + row] {
                    let found: Complex64 = $result(d[<$d>::offset([copy, column], strides[2])]);
                    assert_eq!(found, expected, "row {copy}, column {column}");
                }
            }
            Ok(())
        }
    )*};
}

fn real(value: impl Into<f64>) -> Complex64 {
    value.into().into()
}

fn complex<T: Into<f64>>(value: Complex<T>) -> Complex64 {
    Complex::new(value.re.into(), value.im.into())
}

products! {
    halves_by_ldmatrix_and_stmatrix: f16 => f32 => f16,
        { threadblock_shape: [64, 32, 32], warp_shape: [32, 16, 32], operator_shape: [16, 8, 16] },
        a: RowMajor, [32, 64], b: ColumnMajor, [32, 32], run: 8, d: RowMajor, [32, 64], 8,
        input: |re, _| f16::from(re), value: real, result: real;

    halves_across_their_lines: bf16 => f32 => f16,
        { threadblock_shape: [32, 64, 16], warp_shape: [16, 32, 16], operator_shape: [16, 8, 8] },
        a: ColumnMajor, [32, 16], b: RowMajor, [64, 16], run: 4, d: ColumnMajor, [32, 64], 8,
        input: |re, _| bf16::from(re), value: real, result: real;

    bytes_into_groups: i8 => i32 => i32,
        {
            threadblock_shape: [96, 32, 32], warp_shape: [48, 16, 32], operator_shape: [16, 8, 16],
            layout: ColumnMajorInterleaved<16>,
        },
        a: RowMajor, [32, 96], b: RowMajor, [32, 32], run: 8, d: ColumnMajorInterleaved<16>, [1536, 2], 4,
        input: |re: i8, im: i8| re * 50 + im, value: real, result: real;

    nibbles: i4 => i32 => i32,
        { threadblock_shape: [32, 16, 64], warp_shape: [16, 8, 64], operator_shape: [16, 8, 64] },
        a: RowMajor, [64, 32], b: ColumnMajor, [64, 16], run: 8, d: RowMajor, [16, 32], 4,
        input: |re: i8, im: i8| i4::wrapping((re * 3 + im).into()), value: |x: i4| real(i32::from(x)), result: real;

    bits: u1 => i32 => i32,
        { threadblock_shape: [32, 16, 256], warp_shape: [16, 8, 256], operator_shape: [16, 8, 128] },
        a: RowMajor, [256, 32], b: ColumnMajor, [256, 16], run: 32, d: RowMajor, [16, 32], 4,
        input: |re: i8, _| u1::wrapping(re.into()), value: |x: u1| real(i32::from(x)), result: real;

    complex_tf32: Complex32 => f32 => Complex32,
        { threadblock_shape: [32, 16, 16], warp_shape: [16, 8, 16], operator_shape: [16, 8, 8], tf32: true },
        a: ColumnMajor, [32, 16], b: ColumnMajor, [16, 16], run: 2, d: RowMajor, [16, 32], 2,
        input: |re: i8, im: i8| Complex::new(re.into(), im.into()), value: complex, result: complex;

    complex_halves: Complex<f16> => f32 => Complex32,
        { threadblock_shape: [32, 16, 32], warp_shape: [16, 8, 32], operator_shape: [16, 8, 16] },
        a: RowMajor, [32, 32], b: ColumnMajor, [32, 16], run: 4, d: ColumnMajor, [32, 16], 1,
        input: |re: i8, im: i8| Complex::new(re.into(), im.into()), value: complex, result: complex;

    gaussian_doubles: Complex64 => f64 => Complex64,
        { threadblock_shape: [32, 32, 8], warp_shape: [16, 16, 8], operator_shape: [8, 8, 4], gaussian: true },
        a: RowMajor, [8, 32], b: RowMajor, [32, 8], run: 1, d: RowMajor, [32, 32], 1,
        input: |re: i8, im: i8| Complex::new(re.into(), im.into()), value: complex, result: complex;

    doubles: f64 => f64 => f64,
        { threadblock_shape: [16, 32, 8], warp_shape: [8, 16, 8], operator_shape: [8, 8, 4] },
        a: ColumnMajor, [16, 8], b: ColumnMajor, [8, 32], run: 1, d: RowMajor, [32, 16], 2,
        input: |re: i8, im: i8| f64::from(re) * 1e6 + f64::from(im), value: real, result: real;
}
