use tile_cuda::prelude::*;

tile! {
    struct Product: Gemm {
        a: Matrix<f64, RowMajor>, b: Matrix<f64, RowMajor>, d: Matrix<f64, RowMajor>,
        conjugate: [b],
    }
}

fn main() {}
