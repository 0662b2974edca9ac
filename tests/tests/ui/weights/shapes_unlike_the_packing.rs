use tile_cuda::prelude::*;

tile! {
    struct Shallow: Gemm {
        a: Matrix<f16, RowMajor>, b: PackedWeights<u4, f16>, d: Matrix<f16, RowMajor>,
        operator_shape: [16, 8, 8],
    }
    struct Odd: Gemm {
        a: Matrix<f16, RowMajor>, b: PackedWeights<u4, f16>, d: Matrix<f16, RowMajor>,
        warp_shape: [48, 16, 64],
    }
    // Without a warp_shape, the planner finds one that serves.
    struct Shared: Gemm {
        a: Matrix<f16, RowMajor>, b: PackedWeights<u4, f16>, d: Matrix<f16, RowMajor>,
        threadblock_shape: [96, 64, 256], architectures: [sm_86],
    }
}

fn main() {}
