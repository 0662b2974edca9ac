use tile_cuda::prelude::*;

tile! {
    struct Product: Gemm {
        a: Matrix<f16, RowMajor>, b: Matrix<f16, RowMajor>, d: Matrix<f16, RowMajor>,
        stages: 0, warp_shape: [24, 64, 32], operator_shape: [16, 8, 16],
    }
}

fn main() {}
