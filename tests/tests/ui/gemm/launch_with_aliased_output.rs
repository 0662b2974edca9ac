use tile_cuda::prelude::*;

tile! {
    struct Product: Gemm {
        a: Matrix<f16, RowMajor>, b: Matrix<f16, RowMajor>, d: Matrix<f16, RowMajor>,
    }
}

fn main() -> tile_cuda::Result<()> {
    let device = Device::from_env()?;
    let stream = device.stream()?;
    let (b, mut d) = (stream.zeros(64)?, stream.zeros(64)?);
    Product::load(&device)?.launch(&stream, Product { a: d.matrix(8, 8)?, b: b.matrix(8, 8)?, d: d.matrix_mut(8, 8)? })
}
