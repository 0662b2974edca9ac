use tile_cuda::prelude::*;

tile! {
    const ROWS: usize = 2 * COLUMNS;
    const COLUMNS: usize = ROWS / 2;
}

fn main() {}
