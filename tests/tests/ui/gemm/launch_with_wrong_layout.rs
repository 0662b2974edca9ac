use tile_cuda::prelude::*;

tile! {
    struct Product: Gemm {
        a: Matrix<f16, RowMajor>, b: Matrix<f16, RowMajor>, d: Matrix<f32, RowMajor>,
    }
}

fn main() -> tile_cuda::Result<()> {
    let device = Device::from_env()?;
    let stream = device.stream()?;
    let (a, b, mut d) = (stream.zeros::<f16>(64)?, stream.zeros(64)?, stream.zeros(64)?);
    let a = a.matrix::<ColumnMajor>(8, 8)?;
    Product::load(&device)?.launch(&stream, Product { a, b: b.matrix(8, 8)?, d: d.matrix_mut(8, 8)? })
}
