use tile_cuda::prelude::*;

tile! {
    struct Multiply: Operator { element: f64, operator_shape: [16, 8, 8] }
    struct Product: CustomKernel { uses: [Multiply], threads: 32, arguments: {}, body: "", architectures: [sm_80] }
}

fn main() {}
