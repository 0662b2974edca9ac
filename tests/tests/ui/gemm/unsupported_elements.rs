use tile_cuda::prelude::*;

tile! {
    struct Product: Gemm {
        a: Matrix<u64, RowMajor>, b: Matrix<f16, RowMajor>, d: Matrix<i16, RowMajor>,
    }
}

fn main() {}
