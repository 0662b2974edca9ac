use tile_cuda::prelude::*;

tile! {
    struct Product: Gemm {
        a: Matrix<f16, RowMajorInterleaved<8>>, b: Matrix<f16, RowMajor>, d: Matrix<f32, RowMajor>,
    }
}

fn main() {}
