use tile_cuda::blocks::{FragmentIterator, TensorOpPolicy};
use tile_cuda::ColumnMajorInterleaved;

type Sums = FragmentIterator<TensorOpPolicy<i32, ColumnMajorInterleaved<32>, 32, 48, 16, 8>>;

const _: () = Sums::CHECK;

fn main() {}
