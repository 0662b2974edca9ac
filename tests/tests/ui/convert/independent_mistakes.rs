use tile_cuda::prelude::*;

tile! {
    struct Flip: Convert {
        source: Matrix<f32, RowMajor>, destination: Matrix<f16, ColumnMajor>,
        conjugate: true,
        threadblock_shape: [96, 64],
    }
}

fn main() {}
