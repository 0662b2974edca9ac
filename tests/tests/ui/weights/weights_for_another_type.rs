use tile_cuda::prelude::*;

tile! {
    struct Layer: Gemm { a: Matrix<f16, RowMajor>, b: PackedWeights<u4, bf16>, d: Matrix<f16, RowMajor> }
}

fn main() {}
