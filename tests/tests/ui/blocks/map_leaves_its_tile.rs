use tile_cuda::prelude::*;

tile! {
    struct Map: ThreadMap { kind: Stripmined, shape: [64, 5], threads: 128, elements_per_access: 4 }
}

fn main() {}
