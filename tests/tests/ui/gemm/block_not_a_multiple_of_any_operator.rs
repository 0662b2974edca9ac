use tile_cuda::prelude::*;

tile! {
    struct Product: Gemm {
        a: Matrix<f16, RowMajor>, b: Matrix<f16, RowMajor>, d: Matrix<f32, RowMajor>,
        threadblock_shape: [100, 128, 32],
    }
}

fn main() {}
