use tile_cuda::prelude::*;

tile! {
    struct Flip: Convert {
        source: Matrix<f64, RowMajor>, destination: Matrix<f64, ColumnMajor>,
        threadblock_shape: [128, 128],
    }
}

fn main() {}
