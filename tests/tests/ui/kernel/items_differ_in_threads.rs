use tile_cuda::prelude::*;

tile! {
    struct Few: ThreadMap { kind: Stripmined, shape: [64, 32], threads: 64, elements_per_access: 8 }
    struct Many: ThreadMap { kind: Stripmined, shape: [64, 32], threads: 128, elements_per_access: 8 }
    struct Fill: CustomKernel {
        uses: [Few, Many],
        threads: 128,
        arguments: { target: SliceMut<f32> },
        body: "target[threadIdx.x] = 1;",
    }
}

fn main() {}
