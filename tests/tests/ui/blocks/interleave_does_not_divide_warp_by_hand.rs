use tile_cuda::{ColumnMajorInterleaved, FragmentIterator, TensorOpPolicy};

type Sums = FragmentIterator<TensorOpPolicy<i32, ColumnMajorInterleaved<32>, 32, 48, 16, 8>>;

const _: () = Sums::CHECK;

fn main() {}
