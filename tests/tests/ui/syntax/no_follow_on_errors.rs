use tile_cuda::prelude::*;

tile! {
    const WARPS: usize = 4 / 0;

    struct Flip: TransposeVectors { element: u8, nx: WARPS, ny: 4 }
    struct Fill: CustomKernel {
        uses: [Flip],
        threads: 32 * WARPS,
        arguments: { target: SliceMut<f32> },
        body: "target[threadIdx.x] = 1;",
    }
    struct Product: Gemm {
        a: Matrix<f16, RowMajor>, b: Matrix<f16, RowMajor>, d: Matrix<f32, RowMajor>,
        stages: WARPS,
    }
}

fn run(kernel: &Kernel<Product<'static>>, stream: &Stream, arguments: Product<'_>) -> tile_cuda::Result<()> {
    kernel.launch(stream, Product { a: arguments.a, b: arguments.b, d: arguments.d })
}

fn main() {
    println!("{} {:?}", Flip::CUDA, [0; WARPS]);
    let _ = (Fill::load(&Device::gpu(0).unwrap()), run);
}
