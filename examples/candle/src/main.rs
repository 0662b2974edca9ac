//! Runs a fused linear layer and a 4-bit one on candle's CUDA tensors, and compares each with candle's own result.

mod layers;
mod views;

use anyhow::{Result, ensure};
use candle_core::{DType, Device, Tensor};

use crate::layers::{FusedLinear, QuantisedLinear};

const M: usize = 48;
const N: usize = 384;
const K: usize = 512;

fn main() -> Result<()> {
    let device = Device::new_cuda(0)?;
    device.set_seed(1)?;
    let random = |deviation: f32, shape: &[usize]| Tensor::randn(0.0, deviation, shape, &device)?.to_dtype(DType::BF16);
    let (weight, biases) = (random((K as f32).sqrt().recip(), &[N, K])?, random(1.0, &[2 * N])?);
    let bias = biases.narrow(0, N - 1, N)?;
    let fused = FusedLinear::new(weight.clone(), bias.clone())?;
    let (quantised, dequantised) = QuantisedLinear::quantise(&weight, bias.clone())?;

    let (inputs, skips) = (random(1.0, &[M + 8, K + 64])?, random(1.0, &[M + 8, N + 64])?);
    let cases = [
        ("whole tensors", random(1.0, &[M, K])?, random(1.0, &[M, N])?),
        ("views with an offset", inputs.narrow(0, 5, M)?.narrow(1, 16, K)?, skips.narrow(0, 2, M)?.narrow(1, 8, N)?),
        ("unaligned views", inputs.narrow(0, 1, M)?.narrow(1, 3, K)?, skips.narrow(0, 7, M)?.narrow(1, 1, N)?),
    ];
    for (name, x, skip) in &cases {
        let expected = (affine(x, &weight, &bias)?.gelu()? + skip.to_dtype(DType::F32)?)?;
        compare(&format!("the fused layer on {name}"), &fused.forward(x, skip)?, &expected)?;
        compare(&format!("the 4-bit layer on {name}"), &quantised.forward(x)?, &affine(x, &dequantised, &bias)?)?;
    }
    Ok(())
}

/// candle's `x · weightᵀ + bias` in f32, which our kernels also sum in.
fn affine(x: &Tensor, weight: &Tensor, bias: &Tensor) -> candle_core::Result<Tensor> {
    let [x, weight, bias] = [x, weight, bias].map(|tensor| tensor.to_dtype(DType::F32));
    x?.matmul(&weight?.t()?)?.broadcast_add(&bias?)
}

/// Allows one rounding to bf16, and 10⁻³ for the order of the sums and the approximation of tanh.
fn compare(name: &str, found: &Tensor, expected: &Tensor) -> Result<()> {
    let errors = (found.to_dtype(DType::F32)? - expected)?.abs()?;
    let shares = (errors / expected.abs()?.affine(2f64.powi(-8), 1e-3)?)?.flatten_all()?.to_vec1::<f32>()?;
    let worst = shares.iter().copied().fold(0.0, f32::max);
    ensure!(shares.iter().all(|&share| share <= 1.0), "{name} disagrees with candle, by {worst} tolerances or a NaN");
    println!("{name} agrees with candle, within {worst:.2} of the tolerance");
    Ok(())
}
