use tile_cuda::prelude::*;

tile! {
    struct Map: ThreadMap {
        kind: WarpRaked, shape: [48, 8], threads: 128, warp_thread_arrangement: [8, 4], elements_per_access: 2,
    }
}

fn main() {}
