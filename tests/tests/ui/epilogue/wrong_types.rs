use tile_cuda::prelude::*;

tile! {
    struct Linear: Gemm {
        a: Matrix<bf16, RowMajor>, b: Matrix<bf16, ColumnMajor>, d: Matrix<bf16, RowMajor>,
        epilogue: |acc, zero: PerRow<i8>| {
            let shifted = acc - zero;
            if acc { shifted } else { 2 * acc }
        },
    }
}

fn main() {}
