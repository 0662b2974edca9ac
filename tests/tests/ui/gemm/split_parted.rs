use tile_cuda::prelude::*;

tile! {
    struct Product: Gemm {
        a: Matrix<f32, RowMajor>, b: Matrix<f32, RowMajor>, d: Matrix<f32, RowMajor>,
        threadblock_shape: [64, 64, 16],
    }
}

fn main() {}
