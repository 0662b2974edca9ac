use tile_cuda::prelude::*;

tile! {
    struct Product: Gemm {
        a: Matrix<u64, RowMajor>, b: Matrix<f16, RowMajor>, d: Matrix<f32, RowMajor>,
    }
}

fn main() {}
