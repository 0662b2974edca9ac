use tile_cuda::prelude::*;

tile! {
    struct Fill: CustomKernel {
        threads: 32,
        arguments: { target: SliceMut<f32> },
        shared: { sums: [f32; 32 * 1024] },
        architectures: [sm_86, sm_90a],
        body: "target[threadIdx.x] = 1;",
    }
}

fn main() {}
