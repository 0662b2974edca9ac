use tile_cuda::blocks::TransposeVectors;

const _: () = TransposeVectors::<u8, 4, 0>::CHECK;

fn main() {}
