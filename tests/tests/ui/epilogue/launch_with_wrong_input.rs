use tile_cuda::prelude::*;

tile! {
    struct Linear: Gemm {
        a: Matrix<bf16, RowMajor>, b: Matrix<bf16, ColumnMajor>, d: Matrix<bf16, RowMajor>,
        epilogue: |acc, bias: PerColumn<bf16>| acc + bias,
    }
}

fn arguments<'a>(factor: &'a Buffer<bf16>, bias: &'a Buffer<f32>, d: MatrixMut<'a, bf16, RowMajor>) -> Linear<'a> {
    Linear { a: factor.matrix(8, 8).unwrap(), b: factor.matrix(8, 8).unwrap(), d, bias: bias.as_slice() }
}

fn main() {}
