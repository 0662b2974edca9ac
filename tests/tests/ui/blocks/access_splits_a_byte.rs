use tile_cuda::prelude::*;

tile! {
    struct Map: ThreadMap { kind: Stripmined, shape: [96, 4], threads: 32, elements_per_access: 3 }
    struct Load: TileIterator { thread_map: Map, element: i4, layout: RowMajor }
}

fn main() {}
