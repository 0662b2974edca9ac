use tile_cuda::prelude::*;

tile! {
    struct Product: Gemm {
        a: Matrix<f16, RowMajor>, b: Matrix<f16, RowMajor>, d: Matrix<f32, RowMajor>,
        operator_shape: [16, 8, 16], cluster_shape: [2, 1],
    }
}

fn main() {}
