use tile_cuda::TransposeVectors;

const _: () = TransposeVectors::<u8, 4, 0>::CHECK;

fn main() {}
