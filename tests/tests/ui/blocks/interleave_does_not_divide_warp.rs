use tile_cuda::prelude::*;

tile! {
    struct Sums: FragmentIterator {
        warp_shape: [32, 48, 64], operator_shape: [16, 8, 32], element: i32, layout: ColumnMajorInterleaved<32>,
    }
    struct Map: ThreadMap {
        kind: InterleavedOutput, threadblock_shape: [64, 96, 64], warp_shape: [32, 48, 64], interleave: 32,
        elements_per_access: 8,
    }
}

fn main() {}
