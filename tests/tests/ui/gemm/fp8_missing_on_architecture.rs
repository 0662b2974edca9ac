use tile_cuda::prelude::*;

tile! {
    struct Product: Gemm {
        a: Matrix<e4m3, RowMajor>, b: Matrix<e4m3, ColumnMajor>, d: Matrix<f32, RowMajor>,
        architectures: [sm_80, sm_90a],
    }
}

fn main() {}
