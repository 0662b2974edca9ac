use tile_cuda::prelude::*;

tile! {
    struct Fill: Kernel {
        threads: 32,
        arguments: { in: Slice<f32> },
        body: "",
    }
}

fn main() {}
