use tile_cuda::AlignedStorage;

struct Scratch(AlignedStorage<100, 48>);

fn main() {}
