use tile_cuda::prelude::*;

tile! {
    struct Product: Gemm {
        a: Matrix<f16, RowMajor>, b: Matrix<f16, ColumnMajor>, d: Matrix<f32, RowMajor>,
        threadblock_shape: [64, 24, 64], operator_shape: [64, 24, 16], cluster_shape: [2, 1],
    }
}

fn main() {}
