use tile_cuda::prelude::*;

tile! {
    struct Product: Gemm {
        a: Matrix<f16, RowMajor>, b: Matrix<f16, RowMajor>, d: Matrix<f32, RowMajor>,
        threadblock_shape: [128, 128, 64], warp_shape: [64, 64, 32], operator_shape: [64, 64, 16],
    }
}

fn main() {}
