use tile_cuda::prelude::*;

tile! {
    struct Product: Gemm {
        a: Matrix<f16, RowMajor>, b: Matrix<f16, RowMajor>, d: Matrix<f32, RowMajor>,
        architectures: [sm_80, #[cfg(unix)] sm_90a],
    }
}

fn main() {}
