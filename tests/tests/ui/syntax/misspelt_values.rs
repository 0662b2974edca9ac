use tile_cuda::prelude::*;

tile! {
    struct Product: Gemm {
        a: Matrix<fp16, RowMajor>, b: Matrix<f16, ColMajor>, d: Matrx<f32, RowMajor>,
        architectures: [sm_90],
    }
}

fn main() {}
