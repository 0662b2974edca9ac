use tile_cuda::prelude::*;

tile! {
    struct Multiply: Operator { element: f64, operator_shape: [16, 8, 8] }
    struct Fill: CustomKernel {
        uses: [Multiply],
        threads: 32,
        arguments: { target: SliceMut<f32> },
        architectures: [sm_80, sm_90a],
        body: "target[threadIdx.x] = 1;",
    }
}

fn main() {}
