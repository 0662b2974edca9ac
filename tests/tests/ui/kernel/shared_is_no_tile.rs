use tile_cuda::prelude::*;

tile! {
    struct Rows: ThreadMap { kind: Stripmined, shape: [64, 32], threads: 32, elements_per_access: 8 }
    struct Fill: CustomKernel {
        threads: 32,
        arguments: { target: SliceMut<f32> },
        shared: { stage: Rows },
        body: "target[threadIdx.x] = 1;",
    }
}

fn main() {}
