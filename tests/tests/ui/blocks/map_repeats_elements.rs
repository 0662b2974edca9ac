use tile_cuda::prelude::*;

tile! {
    struct Map: ThreadMap { kind: Explicit, shape: [32, 4], elements_per_access: 1, layout: "(32,(2,2)):(1,(32,32))" }
}

fn main() {}
