use tile_cuda::prelude::*;

tile! {
    struct Product: Gemm {
        a: Matrix<f32, RowMajor>, b: Matrix<f32, RowMajor>, d: Matrix<f32, RowMajor>,
        method: Gaussian,
    }
}

fn main() {}
