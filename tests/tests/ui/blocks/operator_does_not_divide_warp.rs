use tile_cuda::prelude::*;

tile! {
    struct Sums: FragmentIterator {
        warp_shape: [24, 12, 8], operator_shape: [16, 8, 8], element: f32, layout: RowMajor,
    }
}

fn main() {}
