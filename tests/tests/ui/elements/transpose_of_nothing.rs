use tile_cuda::prelude::*;

tile! {
    struct Flip: TransposeVectors { element: u8, nx: 0, ny: 8 }
}

fn main() {}
