use tile_cuda::prelude::*;

tile! {
    #[cfg(any())]
    const STAGES: usize = 4;

    struct Product: Gemm {
        a: Matrix<f16, RowMajor>, b: Matrix<f16, RowMajor>, d: Matrix<f32, RowMajor>,
        stages: STAGES,
    }
}

fn main() {}
