use tile_cuda::prelude::*;

tile! {
    struct Fill: CustomKernel {
        threads: 32,
        arguments: { target: SliceMut<f32> },
        shared: { target: [f32; 32] },
        body: "target[threadIdx.x] = 1;",
    }
}

fn main() {}
