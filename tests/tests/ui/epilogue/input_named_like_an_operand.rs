use tile_cuda::prelude::*;

tile! {
    struct Linear: Gemm {
        a: Matrix<bf16, RowMajor>, b: Matrix<bf16, ColumnMajor>, d: Matrix<bf16, RowMajor>,
        epilogue: |acc, b: PerColumn<bf16>| acc + b,
    }
}

fn main() {}
