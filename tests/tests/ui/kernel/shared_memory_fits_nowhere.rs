use tile_cuda::prelude::*;

tile! {
    struct Fill: CustomKernel {
        threads: 32,
        arguments: { target: SliceMut<f32> },
        shared: { sums: [f32; 64 * 1024] },
        body: "target[threadIdx.x] = 1;",
    }
}

fn main() {}
