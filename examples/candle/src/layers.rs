//! Two layers for inference, each of them one kernel.

use anyhow::Result;
use candle_core::Tensor;
use tile_cuda::prelude::*;
use tile_cuda::weights::{self, Axes, Groups, PackedWeights, QuantisedWeights, ZeroPoints};

use crate::views::{View, stream_of, written};

tile! {
    struct Fused: Gemm {
        a: Matrix<bf16, RowMajor>, b: Matrix<bf16, ColumnMajor>, d: Matrix<bf16, RowMajor>,
        epilogue: |acc, bias: PerColumn<bf16>, skip: Matrix<bf16, RowMajor>| gelu_tanh(acc + bias) + skip,
    }

    struct FourBit: Gemm {
        a: Matrix<bf16, RowMajor>, b: PackedWeights<u4, bf16>, d: Matrix<bf16, RowMajor>,
        epilogue: |acc, bias: PerColumn<bf16>| acc + bias,
    }
}

/// `gelu(x · weightᵀ + bias) + skip`.
pub struct FusedLinear {
    stream: Stream,
    kernel: Kernel<Fused<'static>>,
    weight: Tensor,
    bias: Tensor,
}

impl FusedLinear {
    pub fn new(weight: Tensor, bias: Tensor) -> Result<Self> {
        let stream = stream_of(&weight)?;
        Ok(Self { kernel: Fused::load(stream.device())?, stream, weight, bias })
    }

    pub fn forward(&self, x: &Tensor, skip: &Tensor) -> Result<Tensor> {
        let [input, weight, bias, skip] = [x, &self.weight, &self.bias, skip].map(View::of);
        let (a, b, bias, skip) = (input.matrix()?, weight.transposed()?, bias.vector()?, skip.matrix()?);
        written(x, [a.rows(), b.columns()], |d| Ok(self.kernel.launch(&self.stream, Fused { a, b, d, bias, skip })?))
    }
}

/// `x · weightᵀ + bias`, with 4 bits a weight.
pub struct QuantisedLinear {
    stream: Stream,
    kernel: Kernel<FourBit<'static>>,
    weight: PackedWeights<u4, bf16>,
    bias: Tensor,
}

impl QuantisedLinear {
    /// Quantises `[N, K]` weights on the host, once. Gives the layer, and the values that it multiplies by.
    pub fn quantise(weight: &Tensor, bias: Tensor) -> Result<(Self, Tensor)> {
        let (stream, values) = (stream_of(weight)?, weight.flatten_all()?.to_vec1::<bf16>()?);
        let values = weights::Tensor::new(&values, weight.dims());
        let quantised = QuantisedWeights::round_to_nearest(values, Axes::NByK, Groups::Of(128), ZeroPoints::PerGroup)?;
        let dequantised = Tensor::from_vec(quantised.dequantise(Axes::NByK), weight.shape(), weight.device())?;
        let layer = Self { kernel: FourBit::load(stream.device())?, weight: quantised.upload(&stream)?, stream, bias };
        Ok((layer, dequantised))
    }

    pub fn forward(&self, x: &Tensor) -> Result<Tensor> {
        let [input, bias] = [x, &self.bias].map(View::of);
        let (a, b, bias) = (input.matrix()?, &self.weight, bias.vector()?);
        written(x, [a.rows(), b.columns()], |d| Ok(self.kernel.launch(&self.stream, FourBit { a, b, d, bias })?))
    }
}
