use tile_cuda::prelude::*;

tile! {
    struct Fill: CustomKernel {
        threads: 32,
        arguments: { target: SliceMut<f32> },
        finish: |sum, bias: PerColumn<bf16>, skip: Matrix<bf16, RowMajor>| gelu_tanh(sum + bias) + skip,
        body: "target[threadIdx.x] = 1;",
    }
}

fn main() {}
