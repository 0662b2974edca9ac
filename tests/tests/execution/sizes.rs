//! Each type has the same size and alignment in Rust as NVRTC gives its twin.

use tile_cuda::__private::compile;
use tile_cuda::prelude::*;
use tile_cuda::{AlignedStorage, Element, ElementType, Vector};

fn twin_of<T>(name: &str) -> String {
    let (size, alignment) = (size_of::<T>(), align_of::<T>());
    format!("static_assert(sizeof({name}) == {size} && alignof({name}) == {alignment}, \"{name}\");\n")
}

fn assert_holds(assertions: &[String]) {
    let source = format!("#include \"tile/kernel.cuh\"\nusing namespace tile;\n{}", assertions.concat());
    compile("sizes", &source, Architecture::Sm80).unwrap_or_else(|error| panic!("{error}"));
}

#[test]
fn every_element_and_its_vectors() {
    let (mut assertions, mut covered) = (Vec::new(), Vec::new());
    macro_rules! vectors {
        ($element:ty: $($length:literal)*) => {
            [$(twin_of::<Vector<$element, $length>>(&format!("Vector<{}, {}>", <$element>::TYPE, $length))),*]
        };
    }
    macro_rules! elements {
        ($($element:ty),*) => {$(
            let element = <$element>::TYPE;
            covered.push(element);
            assertions.push(twin_of::<$element>(element.name()));
            assertions.push(format!("static_assert(BITS<{element}> == {});\n", element.bits()));
            assertions.extend(vectors!($element: 1 2 3 4 6 8 12 16 32 33 64 128));
        )*};
    }
    elements!(f16, bf16, f32, f64, e4m3, e5m2, i8, u8, i16, u16, i32, u32, i64, u64, i4, u4, i2, u2, u1);
    elements!(Complex<f16>, Complex<bf16>, Complex32, Complex64);
    assert_eq!(covered, ElementType::ALL);
    assert_holds(&assertions);
}

#[test]
fn aligned_storage_of_every_alignment() {
    let mut assertions = Vec::new();
    macro_rules! storage {
        ($($alignment:literal)*) => {$(storage!(@ $alignment: 1 3 16 100 4096 4097);)*};
        (@ $alignment:literal: $($length:literal)*) => {$({
            type Storage = AlignedStorage<$length, $alignment>;
            let storage = Box::new(Storage::new());
            assert_eq!((storage.len(), storage.as_ptr().addr().is_multiple_of($alignment)), ($length, true));
            let size = usize::next_multiple_of($length, $alignment);
            assert_eq!((size_of::<Storage>(), align_of::<Storage>()), (size, $alignment));
            assertions.push(twin_of::<Storage>(&format!("AlignedStorage<{}, {}>", $length, $alignment)));
        })*};
    }
    storage!(1 2 4 8 16 32 64 128 256 512 1024 2048 4096);
    assert_holds(&assertions);
}
