use tile_cuda::prelude::*;

tile! {
    struct Fill: CustomKernel {
        threads: 32,
        arguments: { target: SliceMut<Complex64> },
        body: "target[threadIdx.x] = 1;",
    }
}

type Complex64 = Complex<f32>;

fn main() {}
