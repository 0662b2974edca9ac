//! Every strategy of the register transpose.

use std::array;

use tile_cuda::__private::compile;
use tile_cuda::blocks::TransposeStrategy::{Generic, Nibble8x8, OneByte2x2, OneByte4x4, TwoByte2x2};
use tile_cuda::prelude::*;
use tile_cuda::{CustomKernel, Vector, VectorElement};

use crate::stream_for;

tile! {
    struct Halves: TransposeVectors { element: u16, nx: 2, ny: 2 }
    struct Floats: TransposeVectors { element: bf16, nx: 6, ny: 4 }
    struct Flip: TransposeVectors { element: u8, nx: 4, ny: 8 }
    struct Signed: TransposeVectors { element: i8, nx: 12, ny: 4 }
    struct Pairs: TransposeVectors { element: u8, nx: 2, ny: 2 }
    struct WidePairs: TransposeVectors { element: i8, nx: 6, ny: 8 }
    struct TallPairs: TransposeVectors { element: u8, nx: 4, ny: 6 }
    struct Nibbles: TransposeVectors { element: i4, nx: 8, ny: 8 }
    struct MoreNibbles: TransposeVectors { element: u4, nx: 24, ny: 16 }
    struct OddBytes: TransposeVectors { element: u8, nx: 3, ny: 4 }
    struct OddHalves: TransposeVectors { element: f16, nx: 2, ny: 5 }
    struct OddNibbles: TransposeVectors { element: i4, nx: 3, ny: 8 }
    struct Bits: TransposeVectors { element: u1, nx: 32, ny: 9 }
    struct Words: TransposeVectors { element: f32, nx: 4, ny: 2 }
    struct Complexes: TransposeVectors { element: Complex<f64>, nx: 1, ny: 3 }

    struct Transpose: CustomKernel {
        uses: [
            Halves, Floats, Flip, Signed, Pairs, WidePairs, TallPairs, Nibbles, MoreNibbles,
            OddBytes, OddHalves, OddNibbles, Bits, Words, Complexes,
        ],
        threads: 32,
        arguments: { which: u32, source: Slice<u8>, target: SliceMut<u8> },
        helpers: r#"
            template <class First, class... Rest>
            TILE_DEVICE void run(u32 which, const u8* source, u8* target) {
                if (which == 0) {
                    struct Inputs { typename First::Input vectors[First::NX]; };
                    struct Outputs { typename First::Output vectors[First::NY]; } outputs;
                    const Inputs inputs = detail::load_global<Inputs>(source + threadIdx.x * sizeof(Inputs));
                    First::apply(inputs.vectors, outputs.vectors);
                    detail::store_global(target + threadIdx.x * sizeof(Outputs), outputs);
                } else if constexpr (sizeof...(Rest) > 0) {
                    run<Rest...>(which - 1, source, target);
                }
            }
        "#,
        body: r#"
            run<Halves, Floats, Flip, Signed, Pairs, WidePairs, TallPairs, Nibbles, MoreNibbles,
                OddBytes, OddHalves, OddNibbles, Bits, Words, Complexes>(which, source.data, target.data);
        "#,
    }
}

/// Calls `$check!(item, strategy, permutes)` for each item, in the kernel's order.
macro_rules! for_each_item {
    ($check:ident) => {
        $check!(Halves, TwoByte2x2, 2);
        $check!(Floats, TwoByte2x2, 12);
        $check!(Flip, OneByte4x4, 16);
        $check!(Signed, OneByte4x4, 24);
        $check!(Pairs, OneByte2x2, 2);
        $check!(WidePairs, OneByte2x2, 24);
        $check!(TallPairs, OneByte2x2, 12);
        $check!(Nibbles, Nibble8x8, 16);
        $check!(MoreNibbles, Nibble8x8, 96);
        $check!(OddBytes, Generic, 0);
        $check!(OddHalves, Generic, 0);
        $check!(OddNibbles, Generic, 0);
        $check!(Bits, Generic, 0);
        $check!(Words, Generic, 0);
        $check!(Complexes, Generic, 0);
    };
}

#[test]
fn both_sides_transpose_every_bit() {
    let stream = stream_for(Transpose::CUDA);
    let kernel = Transpose::load(stream.device()).unwrap();
    let mut positions = 0..;
    macro_rules! check {
        ($item:ident, $strategy:ident, $permutes:literal) => {
            compare(&stream, &kernel, positions.next().unwrap(), $item::apply)
        };
    }
    for_each_item!(check);
}

fn compare<T: VectorElement<NX> + VectorElement<NY>, const NX: usize, const NY: usize>(
    stream: &Stream,
    kernel: &CustomKernel<Transpose<'static>>,
    which: u32,
    apply: fn(&[[T; NY]; NX]) -> [[T; NX]; NY],
) {
    let case = format!("{NX} by {NY} of {}", T::TYPE);
    let mut rng = fastrand::Rng::with_seed(which.into());
    let (mut source, mut expected) = (Vec::new(), Vec::new());
    for thread in 0..Transpose::THREADS {
        // Distinct bytes with their top bits set, and then random ones, since narrow elements cannot all differ.
        let byte = |index: usize| if thread == 0 { !(index as u8) } else { rng.u8(..) };
        let bytes: Vec<_> = (0..NX * NY * size_of::<T>()).map(byte).collect();
        let storage: Vec<T::Storage> = bytemuck::pod_collect_to_vec(&bytes);
        let input = array::from_fn(|x| array::from_fn(|y| T::read(&storage, x * NY + y)));
        let output = bytes_of(apply(&input));
        assert_eq!(
            output,
            bytes_of::<T, NX, NY>(array::from_fn(|y| array::from_fn(|x| input[x][y]))),
            "{case} in Rust"
        );
        source.extend(bytes_of(input));
        expected.extend(output);
    }
    let source = stream.upload(&source).unwrap();
    let mut target = stream.upload(&vec![0xAA_u8; expected.len()]).unwrap();
    let arguments = Transpose { which, source: source.as_slice(), target: target.as_mut_slice() };
    // SAFETY: the buffers hold one input and one output for each thread.
    unsafe { kernel.launch(stream, [1], arguments) }.unwrap();
    assert_eq!(stream.download(&target).unwrap(), expected, "{case} on the device");
}

fn bytes_of<T: VectorElement<N>, const N: usize, const COUNT: usize>(vectors: [[T; N]; COUNT]) -> Vec<u8> {
    vectors.into_iter().flat_map(|vector| bytemuck::cast_slice(Vector::from(vector).storage()).to_vec()).collect()
}

#[test]
fn the_ptx_has_the_permutes_of_the_strategy() {
    macro_rules! check {
        ($item:ident, $strategy:ident, $permutes:literal) => {
            assert_eq!(($item::STRATEGY, $item::PERMUTES), ($strategy, $permutes), stringify!($item));
            let [ours, all] = permutes_in_ptx($item::CUDA, stringify!($item));
            assert_eq!(ours, $permutes, stringify!($item));
            // Where results fill only part of a word, the compiler may join them with permutes of its own.
            assert!(all == ours || matches!($item::STRATEGY, OneByte2x2 | Generic), stringify!($item));
        };
    }
    for_each_item!(check);
}

/// Those written as inline PTX, and all of them.
fn permutes_in_ptx(source: &str, item: &str) -> [usize; 2] {
    let kernel = format!(
        "{source}
        __global__ void transpose(const {item}::Input (*input)[{item}::NX], {item}::Output (*output)[{item}::NY]) {{
            {item}::apply(*input, *output);
        }}"
    );
    let compiled = compile(item, &kernel, Architecture::Sm80).unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(compiled.stack_bytes(), Some(0), "{item} left the registers");
    let inline = compiled.ptx.split("// begin inline asm").filter(|text| text.trim_start().starts_with("prmt.b32"));
    [inline.count(), compiled.ptx.matches("prmt.b32").count()]
}
