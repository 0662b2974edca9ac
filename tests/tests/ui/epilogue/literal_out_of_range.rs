use tile_cuda::prelude::*;

tile! {
    struct Linear: Gemm {
        a: Matrix<bf16, RowMajor>, b: Matrix<bf16, ColumnMajor>, d: Matrix<bf16, RowMajor>,
        epilogue: |acc| acc as u8 + 256,
    }
}

fn main() {}
