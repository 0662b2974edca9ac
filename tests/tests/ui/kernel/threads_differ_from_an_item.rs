use tile_cuda::prelude::*;

tile! {
    struct Rows: ThreadMap { kind: Stripmined, shape: [64, 32], threads: 128, elements_per_access: 8 }
    struct Load: TileIterator { thread_map: Rows, element: f16, layout: RowMajor }
    struct Fill: CustomKernel {
        uses: [Load],
        threads: 256,
        arguments: { target: SliceMut<f32> },
        body: "target[threadIdx.x] = 1;",
    }
}

fn main() {}
