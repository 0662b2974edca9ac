use tile_cuda::prelude::*;

tile! {
    struct Fill: CustomKernel {
        threads: 32,
        arguments: { target: SliceMut<Real> },
        body: "target[threadIdx.x] = 1;",
    }
}

type Real = f32;

fn main() {}
