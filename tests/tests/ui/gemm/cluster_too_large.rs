use tile_cuda::prelude::*;

tile! {
    struct Product: Gemm {
        a: Matrix<f16, RowMajor>, b: Matrix<f16, RowMajor>, d: Matrix<f32, RowMajor>,
        cluster_shape: [4, 4],
    }
}

fn main() {}
