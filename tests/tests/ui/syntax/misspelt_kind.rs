use tile_cuda::prelude::*;

tile! {
    struct Product: Gem {
        a: Matrix<f16, RowMajor>, b: Matrix<f16, RowMajor>, d: Matrix<f32, RowMajor>,
    }
}

fn main() {}
