use tile_cuda::prelude::*;

tile! {
    struct Fill: CustomKernel {
        threads: 32,
        arguments: { target: SliceMut<f32> },
        body: "target[threadIdx.x] = 1;",
        body_file: "fill.cu",
    }
}

fn main() {}
