use tile_cuda::prelude::*;

tile! {
    struct Product: Gemm {
        a: Matrix<f16, RowMajor>, b: Matrix<f16, RowMajor>, d: Matrix<f32, RowMajor>,
        operator_shape: [64, 128, 16], architectures: [sm_80, sm_90a],
    }
}

fn main() {}
