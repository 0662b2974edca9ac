use tile_cuda::blocks::{FragmentIterator, TensorOpPolicy};
use tile_cuda::{Complex, RowMajor};

type Sums = FragmentIterator<TensorOpPolicy<Complex<f64>, RowMajor, 32, 32, 8, 8, 2, 16>>;

const _: () = Sums::CHECK;

fn main() {}
