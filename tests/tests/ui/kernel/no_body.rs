use tile_cuda::prelude::*;

tile! {
    struct Fill: Kernel {
        threads: 32,
        arguments: { target: SliceMut<f32> },
    }
}

fn main() {}
