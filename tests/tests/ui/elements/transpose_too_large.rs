use tile_cuda::prelude::*;

tile! {
    struct Flip: TransposeVectors { element: u8, nx: 16, ny: 512 }
}

fn main() {}
