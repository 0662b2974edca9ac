use tile_cuda::prelude::*;

tile! {
    struct Sums: FragmentIterator {
        warp_shape: [32, 32, 8], operator_shape: [8, 8, 4], element: Complex<f64>, layout: RowMajor,
        imaginary_index: 40,
    }
}

fn main() {}
