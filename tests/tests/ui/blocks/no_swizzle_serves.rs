use tile_cuda::prelude::*;

tile! {
    struct Rows: ThreadMap { kind: Stripmined, shape: [64, 64], threads: 128, elements_per_access: 4 }
    struct Columns: ThreadMap { kind: Transposed, thread_map: Rows }
    struct Stage: SharedTile { element: f32, accesses: [Rows, Columns] }
}

fn main() {}
