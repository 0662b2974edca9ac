use tile_cuda::prelude::*;

tile! {
    struct Fill: CustomKernel {
        threads: 2048,
        arguments: { target: SliceMut<f32> },
        body: "target[threadIdx.x] = 1;",
    }
}

fn main() {}
