//! The tiles of `mma.sync` that serve a long, thin output beside those of `wgmma`.

use tile_cuda::Result;
use tile_cuda::prelude::*;

use crate::harness::{Case, Placing, check, launches_of};
use crate::specs::Product;

#[test]
fn only_a_long_thin_output_with_a_short_k_takes_them() -> Result<()> {
    const LONG: usize = 1 << 20;
    for (shape, kernel) in [
        ([LONG, 16, 16], "_mma_256x32x32"),
        ([16, LONG, 16], "_mma_32x256x32"),
        ([4096, 16, 16], "_wgmma_"),
        ([LONG, 1024, 16], "_wgmma_"),
        ([LONG, 16, 1024], "_wgmma_"),
    ] {
        let launches = launches_of::<Product>(shape)?;
        assert!(matches!(&launches[..], [only] if only.contains(kernel)), "{shape:?} launches {launches:?}");
    }
    Ok(())
}

#[test]
fn a_long_thin_product_is_exact() -> Result<()> {
    let stream = Device::from_env()?.stream()?;
    let (kernel, long) = (Product::load(stream.device())?, 256 * stream.device().multiprocessors() + 5);
    for shape in [[long, 19, 24], [19, long, 24]] {
        check(&stream, &kernel, "as planned", Case(shape, [1; 3], [Placing::Aligned; 3]));
    }
    Ok(())
}
