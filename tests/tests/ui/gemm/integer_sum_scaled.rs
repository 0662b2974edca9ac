use tile_cuda::prelude::*;

tile! {
    struct Product: Gemm {
        a: Matrix<i8, RowMajor>, b: Matrix<i8, ColumnMajor>, d: Matrix<i8, RowMajor>,
        epilogue: |acc, scale: f32| acc * scale,
    }
}

fn main() {}
