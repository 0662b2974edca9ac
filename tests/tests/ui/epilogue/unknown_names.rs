use tile_cuda::prelude::*;

tile! {
    struct Linear: Gemm {
        a: Matrix<bf16, RowMajor>, b: Matrix<bf16, ColumnMajor>, d: Matrix<bf16, RowMajor>,
        epilogue: |acc, bias: PerColumn<bf16>| gelu_tan(acc + bais),
    }
}

fn main() {
    let _ = Linear::epilogue(1.0, bf16::ONE);
}
