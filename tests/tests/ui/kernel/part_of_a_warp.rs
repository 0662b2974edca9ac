use tile_cuda::prelude::*;

tile! {
    struct Lanes: ThreadMap { kind: Stripmined, shape: [64, 32], threads: 32, elements_per_access: 8 }
    struct Fill: CustomKernel {
        uses: [Lanes],
        threads: 48,
        arguments: { target: SliceMut<f32> },
        body: "target[threadIdx.x] = 1;",
    }
}

fn main() {}
