use tile_cuda::prelude::*;

tile! {
    struct Fill: CustomKernel {
        threads: 32,
        arguments: { target: Vec<f32> },
        body: "target[threadIdx.x] = 1;",
    }
}

fn main() {}
