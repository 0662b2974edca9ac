use tile_cuda::prelude::*;

tile! {
    struct Product: Gemm {
        a: Matrix<i8, ColumnMajorInterleaved<24>>, b: Matrix<i8, ColumnMajor>, d: Matrix<i32, RowMajor>,
    }
}

fn main() {}
