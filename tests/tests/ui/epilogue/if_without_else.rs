use tile_cuda::prelude::*;

tile! {
    struct Linear: Gemm {
        a: Matrix<bf16, RowMajor>, b: Matrix<bf16, ColumnMajor>, d: Matrix<bf16, RowMajor>,
        epilogue: |acc| if acc > 0.0 { acc },
    }
}

fn main() {}
