use tile_cuda::prelude::*;

tile! {
    struct Fill: CustomKernel {
        threads: 32,
        arguments: { in: Slice<f32> },
        body: "",
    }
}

fn main() {}
