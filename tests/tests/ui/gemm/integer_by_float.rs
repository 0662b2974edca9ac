use tile_cuda::prelude::*;

tile! {
    struct Product: Gemm {
        a: Matrix<i8, RowMajor>, b: Matrix<e4m3, ColumnMajor>, d: Matrix<i32, RowMajor>,
    }
}

fn main() {}
