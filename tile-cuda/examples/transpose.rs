//! Transposes a matrix through shared memory, with no index arithmetic inside a tile.
//!
//! `TILE_DEVICE=emulator cargo run --example transpose` runs it without a GPU.

use std::error::Error;

use tile_cuda::prelude::*;

tile! {
    const SIDE: usize = 64;
    const THREADS: usize = 256;

    /// A warp takes 4 rows of 128 bytes at a time, both when it reads and when it writes.
    struct Rows: ThreadMap {
        kind: WarpRaked, shape: [SIDE, SIDE], threads: THREADS, warp_thread_arrangement: [8, 4], elements_per_access: 4,
    }
    /// The elements that `Rows` gives a thread in the output's tile, where they lie in the input's.
    struct Columns: ThreadMap { kind: Transposed, thread_map: Rows }
    struct Tile: TileIterator { thread_map: Rows, element: f32, layout: RowMajor }
    /// The macro finds the swizzle under which neither access has a bank conflict.
    struct Stage: SharedTile { element: f32, accesses: [Rows, Columns] }

    struct Transpose: CustomKernel {
        uses: [Tile, Rows, Columns],
        threads: THREADS,
        arguments: { input: Matrix<f32, RowMajor>, output: MatrixMut<f32, RowMajor> },
        shared: { stage: Stage },
        body: r#"
            const u32 thread = threadIdx.x;
            const i64 row = i64{blockIdx.y} * Tile::ROWS, column = i64{blockIdx.x} * Tile::COLUMNS;
            stage.store<Rows>(thread, Tile(input, thread, row, column).load());
            __syncthreads();
            Tile(output, thread, column, row).store(stage.load<Columns>(thread));
        "#,
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let (rows, columns) = (300, 172);
    let values: Vec<f32> = (0..rows * columns).map(|index| index as f32).collect();

    let device = Device::from_env()?;
    let stream = device.stream()?;
    let input = stream.upload(&values)?;
    let mut output = stream.upload(&vec![f32::NAN; values.len()])?;
    let arguments = Transpose { input: input.matrix(rows, columns)?, output: output.matrix_mut(columns, rows)? };
    let grid = [columns.div_ceil(SIDE), rows.div_ceil(SIDE)];
    // SAFETY: tile iterators stay inside their matrices, each block writes its own tile, and a barrier separates the
    // stores to shared memory from the loads.
    unsafe { Transpose::load(&device)?.launch(&stream, grid, arguments)? };

    for (index, found) in stream.download(&output)?.into_iter().enumerate() {
        let (row, column) = (index % rows, index / rows);
        let expected = values[row * columns + column];
        if found != expected {
            return Err(format!("element ({column}, {row}) of the output is {found}, not {expected}").into());
        }
    }
    println!("transposed {rows}x{columns} correctly on {}, through {}", device.name(), Stage::SWIZZLE);
    Ok(())
}
