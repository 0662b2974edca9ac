use tile_cuda::blocks::{COMPUTED, FragmentIterator, TensorOpPolicy};
use tile_cuda::{Complex, RowMajor};

type Sums = FragmentIterator<TensorOpPolicy<Complex<f64>, RowMajor, 32, 32, 8, 8, COMPUTED, 40>>;

// Any public constant forces the checks.
const _: usize = Sums::ITERATIONS;

fn main() {}
