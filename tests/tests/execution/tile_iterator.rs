//! Tile iterators, at random offsets, extents, strides, alignments and masks.

use std::marker::PhantomData;
use std::sync::LazyLock;

use fastrand::Rng;
use tile_cuda::blocks::{ThreadMap, TileIterator, TileLayout};
use tile_cuda::prelude::*;
use tile_cuda::{Element, MatrixLayout, TensorNCxHWx};

use crate::{packed, stream_for};

tile! {
    struct Strips: ThreadMap { kind: Stripmined, shape: [32, 32], threads: 64, elements_per_access: 8 }
    struct Threes: ThreadMap { kind: Stripmined, shape: [192, 2], threads: 32, elements_per_access: 3 }
    struct Pairs: ThreadMap {
        kind: WarpRaked, shape: [32, 8], threads: 64, warp_thread_arrangement: [8, 4], elements_per_access: 2,
    }
    struct Listed: ThreadMap {
        kind: Explicit, shape: [48, 32], elements_per_access: 12, layout: "(32,(2,2)):(48,(24,12))",
    }
    struct Optimal: ThreadMap {
        kind: OutputOptimal, threadblock_shape: [16, 64, 8], warp_shape: [16, 32, 8],
        element: f64, elements_per_access: 1,
    }
    struct Groups: ThreadMap {
        kind: InterleavedOutput, threadblock_shape: [32, 32, 64], warp_shape: [16, 32, 64],
        interleave: 32, elements_per_access: 8,
    }
    struct NibbleGroups: ThreadMap {
        kind: InterleavedOutput, threadblock_shape: [16, 128, 64], warp_shape: [16, 64, 64],
        interleave: 64, elements_per_access: 16,
    }

    struct Halves: TileIterator { thread_map: Strips, element: f16, layout: RowMajor }
    struct WiderThanAVector: TileIterator { thread_map: Strips, element: u32, layout: ColumnMajor }
    struct NoPowerOfTwo: TileIterator { thread_map: Threes, element: i8, layout: RowMajor, mask_count: 40 }
    struct Complexes: TileIterator { thread_map: Pairs, element: Complex32, layout: ColumnMajor }
    struct InSteps: TileIterator { thread_map: Optimal, element: f64, layout: RowMajor }
    struct Nibbles: TileIterator { thread_map: Listed, element: i4, layout: RowMajor }
    struct Bits: TileIterator { thread_map: Strips, element: u1, layout: ColumnMajor }
    struct ColumnGroups: TileIterator { thread_map: Groups, element: i8, layout: ColumnMajorInterleaved<32> }
    struct ColumnGroupsOfNibbles: TileIterator {
        thread_map: NibbleGroups, element: u4, layout: ColumnMajorInterleaved<64>,
    }
    struct ShortRowGroups: TileIterator { thread_map: Strips, element: u16, layout: RowMajorInterleaved<4> }
    struct StraddledRowGroups: TileIterator { thread_map: Listed, element: u8, layout: RowMajorInterleaved<8> }
    struct Images: TileIterator { thread_map: Groups, element: i8, layout: TensorNCxHWx<32> }
    struct ThinImages: TileIterator { thread_map: Strips, element: f16, layout: TensorNCxHWx<4> }

    struct Exchange: CustomKernel {
        uses: [
            Halves, WiderThanAVector, NoPowerOfTwo, Complexes, InSteps, Nibbles, Bits, ColumnGroups,
            ColumnGroupsOfNibbles, ShortRowGroups, StraddledRowGroups, Images, ThinImages,
        ],
        threads: 64,
        arguments: { which: u32, fields: Slice<i64>, memory: SliceMut<u8>, fragments: SliceMut<u8> },
        helpers_file: "bodies/walk.cuh",
        body: r#"
            const Trial trial = *reinterpret_cast<const Trial*>(fields.data);
            switch (which) {
                case 0: return in_matrix<Halves>(memory.data, trial, fragments.data);
                case 1: return in_matrix<WiderThanAVector>(memory.data, trial, fragments.data);
                case 2: return in_matrix<NoPowerOfTwo>(memory.data, trial, fragments.data);
                case 3: return in_matrix<Complexes>(memory.data, trial, fragments.data);
                case 4: return in_matrix<InSteps>(memory.data, trial, fragments.data);
                case 5: return in_matrix<Nibbles>(memory.data, trial, fragments.data);
                case 6: return in_matrix<Bits>(memory.data, trial, fragments.data);
                case 7: return in_matrix<ColumnGroups>(memory.data, trial, fragments.data);
                case 8: return in_matrix<ColumnGroupsOfNibbles>(memory.data, trial, fragments.data);
                case 9: return in_matrix<ShortRowGroups>(memory.data, trial, fragments.data);
                case 10: return in_matrix<StraddledRowGroups>(memory.data, trial, fragments.data);
                case 11: return in_tensor<Images, 32>(memory.data, trial, fragments.data);
                case 12: return in_tensor<ThinImages, 4>(memory.data, trial, fragments.data);
            }
        "#,
    }
}

const TRIALS: usize = 40;

/// `Trial` in walk.cuh has the same fields.
#[derive(Clone, Copy, Debug, Default)]
struct Trial {
    start_bytes: isize,
    extent: [usize; 4],
    stride: [usize; 3],
    origin: [isize; 2],
    advance: [isize; 2],
    cleared_bits: i64,
    reenabled: bool,
    in_steps: bool,
}

impl Trial {
    /// Half are `tidy`, which lets accesses go as vectors; the others start anywhere, even before the matrix.
    fn random(rng: &mut Rng, shape: [usize; 2], storage_bytes: usize) -> (Self, bool) {
        let tidy = rng.bool();
        let position = shape.map(|side| side as isize).map(|side| match tidy {
            true => side * rng.isize(0..2),
            false => rng.isize(-side / 2..side),
        });
        let advance = shape.map(|side| rng.isize(-2..3) * side as isize);
        let trial = Self {
            start_bytes: if tidy { 0 } else { (storage_bytes * rng.usize(..4)) as isize },
            origin: [position[0] - advance[0], position[1] - advance[1]],
            advance,
            cleared_bits: [0, 0, 0, rng.i64(0..), rng.i64(0..), -1][rng.usize(..6)],
            reenabled: rng.u8(..4) == 0,
            in_steps: rng.bool(),
            ..Self::default()
        };
        (trial, tidy)
    }

    /// What the memory and the fragments hold after the kernel has exchanged them.
    fn run(&self, which: u32, memory: &[u8], fragments: &[u8]) -> [Vec<u8>; 2] {
        static STREAM: LazyLock<Stream> = LazyLock::new(|| stream_for(Exchange::CUDA));
        static KERNEL: LazyLock<CustomKernel<Exchange>> = LazyLock::new(|| Exchange::load(STREAM.device()).unwrap());
        let sizes = self.extent.into_iter().chain(self.stride).map(|size| size as isize);
        let moves = [self.start_bytes].into_iter().chain(sizes).chain(self.origin).chain(self.advance);
        let flags = [self.cleared_bits, self.reenabled.into(), self.in_steps.into()];
        let fields = STREAM.upload(&moves.map(|field| field as i64).chain(flags).collect::<Vec<_>>()).unwrap();
        let [mut memory, mut fragments] = [memory, fragments].map(|bytes| STREAM.upload(bytes).unwrap());
        let arguments = Exchange {
            which,
            fields: fields.as_slice(),
            memory: memory.as_mut_slice(),
            fragments: fragments.as_mut_slice(),
        };
        // SAFETY: each caller's memory holds the part of its matrix that the tile meets, in whole words.
        unsafe { KERNEL.launch(&STREAM, [1], arguments).unwrap() };
        [memory, fragments].map(|buffer| STREAM.download(&buffer).unwrap())
    }
}

/// Runs the trial on both sides, in memory of `capacity` elements and a margin that must stay as it is.
fn compare<M: ThreadMap, T: Element, L: TileLayout, const MASK: usize, S>(
    (_, which): (PhantomData<TileIterator<M, T, L, MASK, S>>, u32),
    trial: Trial,
    (extent, stride, capacity): (L::Extent, L::Stride, usize),
    rng: &mut Rng,
) {
    let bytes = |elements: usize| (elements * T::TYPE.bits()).div_ceil(8);
    let mut random = |count: usize| (0..count).map(|_| rng.u8(..)).collect::<Vec<_>>();
    let length = TileIterator::<M, T, L, MASK, S>::ACCESSES * TileIterator::<M, T, L, MASK, S>::ELEMENTS_PER_ACCESS;
    let threads = TileIterator::<M, T, L, MASK, S>::THREADS;
    let (before, given) = (random((bytes(capacity) + 80).next_multiple_of(16)), random(threads * bytes(length)));
    let [memory, fragments] = trial.run(which, &before, &given);

    let start = trial.start_bytes as usize / size_of::<T::Storage>();
    let source: Vec<T::Storage> = bytemuck::pod_collect_to_vec(&before);
    let (mut target, given) = (source.clone(), bytemuck::pod_collect_to_vec(&given));
    for (thread, found) in fragments.chunks(bytes(length)).enumerate() {
        let mut iterator = TileIterator::<M, T, L, MASK, S>::new(extent, stride, thread, trial.origin).unwrap();
        iterator.advance(trial.advance);
        let mut mask = iterator.mask();
        (0..TileIterator::<M, T, L, MASK, S>::MASK_COUNT)
            .for_each(|bit| mask.set(bit, trial.cleared_bits >> bit & 1 == 0));
        iterator.set_mask(mask);
        if trial.reenabled {
            iterator.enable_mask();
        }
        let loaded = iterator.load(&source[start..]).unwrap();
        assert_eq!(
            found,
            bytemuck::cast_slice::<_, u8>(&packed(&loaded)),
            "load of thread {thread} of {which}: {trial:?}"
        );
        let fragment = (0..length).map(|index| T::read(&given, thread * length + index)).collect();
        iterator.store(&mut target[start..], &fragment).unwrap();
    }
    let differs = memory.iter().zip(bytemuck::cast_slice::<_, u8>(&target)).position(|(found, wanted)| found != wanted);
    assert_eq!(differs, None, "first wrong byte stored by {which}: {trial:?}");
}

fn check_matrix<M: ThreadMap, T: Element, L: MatrixLayout, const MASK: usize, S>(
    iterator: PhantomData<TileIterator<M, T, L, MASK, S>>,
    which: u32,
) {
    let (rng, shape) = (&mut Rng::with_seed(which.into()), TileIterator::<M, T, L, MASK, S>::SHAPE);
    for _ in 0..TRIALS {
        let (trial, tidy) = Trial::random(rng, shape, size_of::<T::Storage>());
        let extent = shape.map(|side| rng.usize(..3 * side));
        let stride = if tidy {
            L::packed_stride(extent).next_multiple_of(32)
        } else {
            L::packed_stride(extent) + rng.usize(..4)
        };
        let trial = Trial { extent: [extent[0], extent[1], 0, 0], stride: [stride, 0, 0], ..trial };
        compare((iterator, which), trial, (extent, stride, L::capacity(extent, stride)), rng);
    }
}

fn check_tensor<M: ThreadMap, T: Element, const K: usize, const MASK: usize, S>(
    iterator: PhantomData<TileIterator<M, T, TensorNCxHWx<K>, MASK, S>>,
    which: u32,
) {
    let (rng, shape) = (&mut Rng::with_seed(which.into()), TileIterator::<M, T, TensorNCxHWx<K>, MASK, S>::SHAPE);
    for _ in 0..TRIALS {
        let (trial, tidy) = Trial::random(rng, shape, size_of::<T::Storage>());
        let extent @ [n, h, w, c] = [rng.usize(1..4), rng.usize(1..5), rng.usize(1..7), rng.usize(..3 * shape[1])];
        let padded = if tidy { extent } else { [n, h + 1, w + 2, c + K] };
        let stride = TensorNCxHWx::<K>::packed_stride(padded);
        // Strides of 0 ask the kernel to work out the packed ones itself.
        let trial = Trial { extent, stride: if tidy { [0; 3] } else { stride }, ..trial };
        compare((iterator, which), trial, (extent, stride, TensorNCxHWx::<K>::capacity(extent, stride)), rng);
    }
}

#[test]
fn plain_orders() {
    check_matrix(PhantomData::<Halves>, 0);
    check_matrix(PhantomData::<WiderThanAVector>, 1);
    check_matrix(PhantomData::<NoPowerOfTwo>, 2);
    check_matrix(PhantomData::<Complexes>, 3);
    check_matrix(PhantomData::<InSteps>, 4);
}

#[test]
fn elements_smaller_than_a_byte() {
    check_matrix(PhantomData::<Nibbles>, 5);
    check_matrix(PhantomData::<Bits>, 6);
}

#[test]
fn interleaved_orders() {
    check_matrix(PhantomData::<ColumnGroups>, 7);
    check_matrix(PhantomData::<ColumnGroupsOfNibbles>, 8);
    check_matrix(PhantomData::<ShortRowGroups>, 9);
    check_matrix(PhantomData::<StraddledRowGroups>, 10);
}

#[test]
fn tensors() {
    check_tensor(PhantomData::<Images>, 11);
    check_tensor(PhantomData::<ThinImages>, 12);
}

#[test]
fn a_store_at_the_edge_leaves_the_other_nibble_and_the_gap_alone() {
    let trial = Trial { extent: [2, 3, 0, 0], stride: [5, 0, 0], ..Trial::default() };
    let [memory, _] = trial.run(5, &[0xEE; 8], &[0x11; 32 * 24]);
    assert_eq!(memory, [0x11, 0xE1, 0x1E, 0x11, 0xEE, 0xEE, 0xEE, 0xEE]);
}

/// Only the matrix's last line exists, so its start is given as an address far before the buffer.
#[test]
fn offsets_past_32_bits() {
    const LINE: usize = 1 << 29;
    let trial = Trial {
        start_bytes: -(1 << 33),
        extent: [LINE + 1, 8, 0, 0],
        stride: [8, 0, 0],
        origin: [LINE as isize, 0],
        ..Trial::default()
    };
    let [memory, fragments] = trial.run(0, &[7; 16], &[9; 64 * 32]);
    assert_eq!((memory, &fragments[..17]), (vec![9; 16], &[[7; 16].as_slice(), &[0]].concat()[..]));
    let iterator = Halves::new([LINE + 1, 8], 8, 0, trial.origin).unwrap();
    assert!(iterator.offsets().flatten().eq((1 << 32)..(1 << 32) + 8));

    let last_group = [0, 32 << 28];
    let trial = Trial { extent: [1, (32 << 28) + 3, 0, 0], stride: [32, 0, 0], origin: last_group, ..trial };
    let [memory, _] = trial.run(7, &[7; 4], &[9; 64 * 16]);
    assert_eq!(memory, [9, 9, 9, 7]);
    let iterator = ColumnGroups::new([1, (32 << 28) + 3], 32, 0, last_group).unwrap();
    assert!(iterator.offsets().flatten().eq((1 << 33)..(1 << 33) + 3));
}

#[test]
fn the_host_refuses_what_it_cannot_reach() {
    let message = |result: Result<Halves, tile_cuda::Violation>| result.unwrap_err().to_string();
    assert_eq!(message(Halves::new([1, 1], 1, 64, [0, 0])), "thread 64 is not among the 64 of the thread map");
    assert!(message(Halves::new([3, 1], usize::MAX / 2, 0, [0, 0])).contains("offsets exceed"));

    let (iterator, mut short) = (Halves::new([2, 8], 8, 0, [0, 0]).unwrap(), [f16::ONE; 7]);
    let error = iterator.store(&mut short, &Default::default()).unwrap_err();
    assert_eq!(error.to_string(), "the storage holds 7 elements, but element 7 is needed");
    assert_eq!(short, [f16::ONE; 7]);
}
