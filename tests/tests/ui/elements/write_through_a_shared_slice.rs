use tile_cuda::subbyte::PackedSlice;
use tile_cuda::i4;

fn main() {
    let element = PackedSlice::<i4>::new(&[0x21]).reference(0).unwrap();
    element.set(i4::MAX);
}
