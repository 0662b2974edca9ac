use tile_cuda::prelude::*;

tile! {
    struct Map: ThreadMap {
        kind: InterleavedOutput, threadblock_shape: [256, 64, 64], warp_shape: [128, 32, 64], interleave: 32,
        elements_per_access: 8,
    }
    struct Store: TileIterator { thread_map: Map, element: i8, layout: ColumnMajorInterleaved<64> }
}

fn main() {}
