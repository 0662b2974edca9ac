use tile_cuda::prelude::*;

tile! {
    struct Product: Gemm {
        a: Matrix<f16, RowMajor>, b: Matrix<f16, RowMajor>, d: Matrix<f32, RowMajor>,
        threadblock_shape: [256, 256, 32], warp_shape: [32, 32, 32],
    }
}

fn main() {}
