const _: () = tile_cuda::WarpRaked::<48, 8, 128, 8, 4, 2>::CHECK;

fn main() {}
