use tile_cuda::prelude::*;

tile! {
    struct Fill: CustomKernel {
        uses: [Flip],
        threads: 32,
        arguments: { target: SliceMut<f32> },
        body: "target[threadIdx.x] = 1;",
    }
}

tile! {
    struct Flip: TransposeVectors { element: u8, nx: 4, ny: 4 }
}

fn main() {}
