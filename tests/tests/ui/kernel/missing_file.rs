use tile_cuda::prelude::*;

tile! {
    struct Fill: CustomKernel {
        threads: 32,
        arguments: { target: SliceMut<f32> },
        body_file: "absent.cu",
    }
}

fn main() {
    println!("{}", Fill::CUDA);
}
