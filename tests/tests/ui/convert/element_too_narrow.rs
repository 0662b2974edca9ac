use tile_cuda::prelude::*;

tile! {
    struct Flip: Convert {
        source: Matrix<u2, RowMajor>, destination: Matrix<u2, ColumnMajor>,
    }
}

fn main() {}
