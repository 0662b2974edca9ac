//! Multiplies complex matrices on tensor cores into an interleaved output, with no index arithmetic inside a tile.
//!
//! `TILE_DEVICE=emulator cargo run --example complex_gemm` runs it without a GPU.

use std::error::Error;

use tile_cuda::MatrixLayout;
use tile_cuda::prelude::*;

tile! {
    const SIDE: usize = 32;
    const DEPTH: usize = 8;
    const THREADS: usize = 128;

    /// Four warps, each with a plane of real sums and a plane of imaginary ones.
    struct Multiply: Operator {
        element: Complex<f64>, layout: ColumnMajorInterleaved<8>,
        threadblock_shape: [SIDE, SIDE, DEPTH], warp_shape: [16, 16, DEPTH], operator_shape: [8, 8, 4],
    }

    /// The rows of A and the columns of B both run along k, so one map copies either.
    struct Lines: ThreadMap { kind: Stripmined, shape: [DEPTH, SIDE], threads: THREADS, elements_per_access: 1 }
    struct LoadA: TileIterator { thread_map: Lines, element: Complex<f64>, layout: RowMajor }
    struct LoadB: TileIterator { thread_map: Lines, element: Complex<f64>, layout: ColumnMajor }

    struct FragmentsA: ThreadMap { kind: Operand, operator: Multiply, operand: A, layout: RowMajor }
    struct FragmentsB: ThreadMap { kind: Operand, operator: Multiply, operand: B, layout: ColumnMajor }
    struct Stage: SharedTile { element: Complex<f64>, accesses: [Lines, FragmentsA, FragmentsB] }

    struct Results: ThreadMap { kind: Operand, operator: Multiply, operand: C, layout: ColumnMajorInterleaved<8> }
    struct Store: TileIterator { thread_map: Results, element: Complex<f64>, layout: ColumnMajorInterleaved<8> }

    struct ComplexGemm: CustomKernel {
        uses: [Multiply, Lines, LoadA, LoadB, FragmentsA, FragmentsB, Store],
        threads: THREADS,
        arguments: {
            a: Matrix<Complex<f64>, RowMajor>,
            b: Matrix<Complex<f64>, ColumnMajor>,
            d: MatrixMut<Complex<f64>, ColumnMajorInterleaved<8>>,
        },
        shared: { stage_a: Stage, stage_b: Stage },
        body: r#"
            const u32 thread = threadIdx.x;
            const i64 row = i64{blockIdx.x} * Multiply::M, column = i64{blockIdx.y} * Multiply::N;
            LoadA load_a(a, thread, row, 0);
            LoadB load_b(b, thread, 0, column);
            Multiply::AccumulatorTile sums{};
            for (i64 k = 0; k < a.columns; k += Multiply::K) {
                stage_a.store<Lines>(thread, load_a.load());
                stage_b.store<Lines>(thread, load_b.load());
                __syncthreads();
                Multiply::multiply(sums, stage_a.load<FragmentsA>(thread), stage_b.load<FragmentsB>(thread));
                __syncthreads();
                load_a.advance(0, Multiply::K);
                load_b.advance(Multiply::K, 0);
            }
            Store(d, thread, row, column).store(Multiply::Fragments(sums).load_all());
        "#,
    }
}

type Output = ColumnMajorInterleaved<8>;

/// Small integers with no short pattern, so that every sum is exact and a misplaced element shows.
fn values(count: usize, seed: usize) -> Vec<Complex64> {
    let part = |index: usize| ((index * index + seed * index) % 101) as f64 - 50.0;
    (0..count).map(|index| Complex::new(part(2 * index), part(2 * index + 1))).collect()
}

fn main() -> Result<(), Box<dyn Error>> {
    let (m, n, k) = (70, 45, 27);
    let (host_a, host_b) = (values(m * k, 3), values(k * n, 8));
    let stride = Output::packed_stride([m, n]);

    let device = Device::from_env()?;
    let stream = device.stream()?;
    let (a, b) = (stream.upload(&host_a)?, stream.upload(&host_b)?);
    let mut d = stream.upload(&vec![Complex::from(f64::NAN); Output::capacity([m, n], stride)])?;
    let arguments = ComplexGemm { a: a.matrix(m, k)?, b: b.matrix(k, n)?, d: d.matrix_mut(m, n)? };
    // SAFETY: tile iterators stay inside their matrices, each block writes its own tile, and barriers separate the
    // stores to shared memory from the loads.
    unsafe { ComplexGemm::load(&device)?.launch(&stream, [m.div_ceil(SIDE), n.div_ceil(SIDE)], arguments)? };

    let host_d = stream.download(&d)?;
    for (row, line_a) in host_a.chunks(k).enumerate() {
        for (column, line_b) in host_b.chunks(k).enumerate() {
            let expected: Complex64 = line_a.iter().zip(line_b).map(|(x, y)| x * y).sum();
            let found = host_d[Output::offset([row, column], stride)];
            if found != expected {
                return Err(format!("element ({row}, {column}) of the product is {found}, not {expected}").into());
            }
        }
    }
    println!("multiplied {m}x{k} by {k}x{n} correctly on {}", device.name());
    Ok(())
}
