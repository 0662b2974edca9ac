use tile_cuda::prelude::*;

tile! {
    struct Stage: Gemm {
        a: Matrix<f16, RowMajor>, b: PackedWeights<u4, f16>, d: Matrix<f16, RowMajor>,
        threadblock_shape: [128, 16, 96],
    }
    struct Warp: Gemm {
        a: Matrix<f16, RowMajor>, b: PackedWeights<u4, f16>, d: Matrix<f16, RowMajor>,
        threadblock_shape: [64, 16, 64], warp_shape: [16, 16, 32],
    }
}

fn main() {}
