use tile_cuda::prelude::*;

tile! {
    struct Turned: Gemm {
        a: Matrix<Complex<f16>, RowMajor>, b: Matrix<Complex<f16>, ColumnMajor>, d: Matrix<f32, RowMajor>,
        epilogue: |acc| acc * Complex::I,
    }

    struct Plain: Gemm {
        a: Matrix<Complex<f16>, RowMajor>, b: Matrix<Complex<f16>, ColumnMajor>, d: Matrix<f32, RowMajor>,
    }
}

fn main() {}
