use tile_cuda::blocks::{Stripmined, TileIterator};
use tile_cuda::{RowMajor, i4};

const _: () = TileIterator::<Stripmined<96, 4, 32, 3>, i4, RowMajor>::CHECK;

fn main() {}
