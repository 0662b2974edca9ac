use tile_cuda::prelude::*;

tile! {
    struct Signed: Gemm { a: Matrix<f16, RowMajor>, b: PackedWeights<i4, f16>, d: Matrix<f16, RowMajor> }
    struct Wide: Gemm { a: Matrix<f32, RowMajor>, b: PackedWeights<u4, f32>, d: Matrix<f32, RowMajor> }
    struct Left: Gemm { a: PackedWeights<u4, f16>, b: Matrix<f16, RowMajor>, d: Matrix<f16, RowMajor> }
}

fn main() {}
