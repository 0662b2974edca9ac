//! What a load or a launch refuses.

use tile_cuda::prelude::*;
use tile_cuda::{ErrorKind, Result};

use crate::specs::{Product, WgmmaCcc};

#[test]
fn sizes_that_disagree_are_refused_by_name_and_nothing_is_written() -> Result<()> {
    let stream = Device::from_env()?.stream()?;
    let kernel = Product::load(stream.device())?;
    let (ones, mut d) = (stream.upload(&[bf16::ONE; 64])?, stream.zeros(64)?);
    let mut refusal = |b: [usize; 2], product: [usize; 2]| {
        let (a, b, d) = (ones.matrix(2, 3)?, ones.matrix(b[0], b[1])?, d.matrix_mut(product[0], product[1])?);
        let error = kernel.launch(&stream, Product { a, b, d }).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Argument);
        Result::<_>::Ok(error.to_string())
    };
    assert_eq!(refusal([4, 5], [2, 5])?, "Product: `b` is 4x5, but `a` is 2x3, so `b` must have 3 rows");
    assert_eq!(refusal([3, 5], [5, 2])?, "Product: `d` is 5x2, but `a` (2x3) times `b` (3x5) is 2x5");
    assert_eq!(stream.download(&d)?, [bf16::ZERO; 64]);
    Ok(())
}

#[test]
fn an_argument_on_another_device_is_refused_by_name() -> Result<()> {
    let (stream, other) = (Device::from_env()?.stream()?, Device::emulator(Architecture::Sm80)?.stream()?);
    let (a, b, mut d) = (stream.zeros(64)?, other.zeros(64)?, stream.zeros(64)?);
    let arguments = Product { a: a.matrix(8, 8)?, b: b.matrix(8, 8)?, d: d.matrix_mut(8, 8)? };
    let error = Product::load(stream.device())?.launch(&stream, arguments).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Argument);
    assert!(error.to_string().contains("`b`"), "{error}");
    Ok(())
}

#[test]
fn an_architecture_without_the_operator_is_refused_at_load() -> Result<()> {
    let error = WgmmaCcc::load(&Device::emulator(Architecture::Sm89)?).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(error.to_string().starts_with("WgmmaCcc was planned for sm_90a, but this device is sm_89"), "{error}");
    Ok(())
}
