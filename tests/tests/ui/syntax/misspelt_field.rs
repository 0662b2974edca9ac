use tile_cuda::prelude::*;

tile! {
    struct Fill: CustomKernel {
        thread: 32,
        arguments: { target: SliceMut<f32> },
        body: "target[threadIdx.x] = 1;",
    }
}

fn main() {}
