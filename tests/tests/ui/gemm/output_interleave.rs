use tile_cuda::prelude::*;

tile! {
    struct Output: Gemm {
        a: Matrix<i8, RowMajor>, b: Matrix<i8, ColumnMajor>, d: Matrix<i8, ColumnMajorInterleaved<24>>,
    }

    struct Inputs: Gemm {
        a: Matrix<i8, RowMajor>, b: Matrix<i8, ColumnMajor>, d: Matrix<i4, RowMajor>,
        epilogue: |acc, skip: Matrix<i8, RowMajorInterleaved<2>>, zero: PerColumn<u4>| acc + skip - zero,
    }
}

fn main() {}
