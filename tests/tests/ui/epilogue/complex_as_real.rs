use tile_cuda::prelude::*;

tile! {
    struct Detect: Gemm {
        a: Matrix<Complex<f16>, RowMajor>, b: Matrix<Complex<f16>, ColumnMajor>, d: Matrix<f32, RowMajor>,
        epilogue: |acc, floor: f32| if acc > floor { acc.norm() } else { relu(acc) },
    }
}

fn main() {}
