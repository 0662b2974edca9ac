use tile_cuda::blocks::{InterleavedOutput, TileIterator};
use tile_cuda::ColumnMajorInterleaved;

type Store = TileIterator<InterleavedOutput<256, 64, 128, 32, 32, 8>, i8, ColumnMajorInterleaved<32>, 8>;

const _: () = Store::CHECK;

fn main() {}
