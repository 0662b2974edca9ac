use tile_cuda::prelude::*;

tile! {
    struct Layer: Gemm { a: Matrix<f16, RowMajor>, b: PackedWeights<u4, f16>, d: Matrix<f16, RowMajor> }
}

fn arguments<'a>(
    a: Matrix<'a, f16, RowMajor>,
    b: &'a PackedWeights<u4, bf16>,
    d: MatrixMut<'a, f16, RowMajor>,
) -> Layer<'a> {
    Layer { a, b, d }
}

fn main() {}
