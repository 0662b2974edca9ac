use tile_cuda::prelude::*;

tile! {
    struct Flip: Convert {
        source: Matrix<i8, RowMajor>, destination: Matrix<i8, ColumnMajorInterleaved<32>>,
        threadblock_shape: [512, 16],
    }
}

fn main() {}
