use tile_cuda::prelude::*;

tile! {
    struct Fill: CustomKernel {
        threads: 32,
        arguments: { source: Matrix<f32, mine::RowMajor> },
        body: "",
    }
}

mod mine {
    pub type RowMajor = tile_cuda::ColumnMajor;
}

fn main() {}
