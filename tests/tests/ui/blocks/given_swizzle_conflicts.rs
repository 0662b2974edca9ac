use tile_cuda::prelude::*;

tile! {
    struct Rows: ThreadMap { kind: Stripmined, shape: [32, 32], threads: 128, elements_per_access: 1 }
    struct Columns: ThreadMap { kind: Transposed, thread_map: Rows }
    struct Stage: SharedTile { element: f32, accesses: [Rows, Columns], swizzle: [3, 0, 5] }
}

fn main() {}
