use tile_cuda::prelude::*;

tile! {
    struct Product: Gemm {
        a: Matrix<f16, RowMajor>, b: Matrix<f16, RowMajor>, d: Matrix<f32, RowMajor>,
        threadblock_shape: [128, 100, 32], warp_shape: [24, 64, 32], operator_shape: [16, 8, 16], stages: 1,
    }
}

fn main() {}
