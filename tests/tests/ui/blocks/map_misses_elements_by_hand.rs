const _: () = tile_cuda::blocks::WarpRaked::<48, 8, 128, 8, 4, 2>::CHECK;

fn main() {}
