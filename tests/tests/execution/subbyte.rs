//! References to packed elements, and threads that write neighbouring ones.

use tile_cuda::prelude::*;
use tile_cuda::subbyte::{PackedSlice, PackedSliceMut, Subbyte};
use tile_cuda::{ErrorKind, SliceMut, Vector};
use tile_tests::subbyte_table::{Operation, Row};

use crate::stream_for;

tile! {
    /// Thread i sets element `first + i` of each slice, if i is below `count`.
    struct SetEach: CustomKernel {
        threads: 256,
        arguments: { nibbles: SliceMut<i4>, pairs: SliceMut<u2>, bits: SliceMut<u1>, first: u32, count: u32 },
        body: r#"
            const u32 thread = blockIdx.x * blockDim.x + threadIdx.x;
            if (thread >= count) return;
            SubbyteReference<i4>(nibbles.data, first + thread) = i4(thread % 15);
            SubbyteReference<u2, u16>(pairs.data, first + thread) = u2(thread % 3);
            SubbyteReference<u1, u32>(bits.data, first + thread) = u1(thread % 3 == 0);
        "#,
    }

    struct Replay: CustomKernel {
        threads: 1,
        arguments: {
            element_bits: u32, is_signed: u32, storage_bits: u32,
            storage: SliceMut<u8>, operations: Slice<i64>, results: SliceMut<i64>,
        },
        helpers_file: "bodies/replay.cuh",
        body: r#"
            const Replayer replay{storage.data, operations, results};
            if (element_bits == 4) is_signed ? replay.in<i4>(storage_bits) : replay.in<u4>(storage_bits);
            if (element_bits == 2) is_signed ? replay.in<i2>(storage_bits) : replay.in<u2>(storage_bits);
            if (element_bits == 1) replay.in<u1>(storage_bits);
        "#,
    }

    struct Examples: CustomKernel {
        threads: 1,
        arguments: { source: Slice<i4>, target: SliceMut<i4>, numbers: SliceMut<f64> },
        body: r#"
            const SubbyteReference<const i4> fifth(source.data, 4);
            const SubbyteReference<i4> first(target.data);
            first = i4(1);
            first + 1 = i4(-2);
            first + 2 = i4::saturating(100);
            first + 4 = fifth - 3;
            first + 5 = first + 1;
            for (const auto element : PackedSlice<i4>(first + 7, 2)) element = i4::saturating(-100);

            const SubbyteReference<const i4> second = first + 1;
            numbers[0] = i32(fifth + -3);
            numbers[1] = f32(second);
            numbers[2] = f64(second);
            numbers[3] = i64(second);
            numbers[4] = f32(f16(second.get()));
            numbers[5] = fifth - 3 - fifth;
            i32 digits = 0;
            for (const auto element : PackedSlice<const i4>(fifth - 3, 4)) digits = 10 * digits + element.get();
            numbers[6] = digits;
        "#,
    }

    /// Each thread stores part of a vector in its own 24 bytes: thread (end, first) of block `misalignment`.
    struct StoreParts: CustomKernel {
        threads: 21 * 21,
        arguments: { source: Slice<u4>, target: SliceMut<u4> },
        body: r#"
            u8* line = reinterpret_cast<u8*>(target.data) + 24 * (blockIdx.x * blockDim.x + threadIdx.x) + blockIdx.x;
            const u32 first = threadIdx.x / 21, end = threadIdx.x % 21;
            detail::store_elements(line, detail::load_global<Vector<u4, 16>>(source.data), first, end);
            detail::store_elements(line + 12, detail::load_global<Vector<u4, 5>>(source.data), first, end);
        "#,
    }
}

const PREFILL: u8 = 0xFF;

fn prefilled<T: Subbyte>(stream: &Stream, len: usize) -> Buffer<T> {
    stream.upload_packed(&vec![PREFILL; (len * T::TYPE.bits()).div_ceil(8)], len).unwrap()
}

#[test]
fn no_thread_loses_a_neighbours_write_or_touches_an_element_outside() {
    let stream = stream_for(SetEach::CUDA);
    let kernel = SetEach::load(stream.device()).unwrap();
    for (first, count, len) in [(0, 1024, 1024), (3, 1002, 1011), (1, 1, 3), (2, 1, 3)] {
        let (mut nibbles, mut pairs, mut bits) =
            (prefilled(&stream, len), prefilled(&stream, len), prefilled(&stream, len));
        let arguments = SetEach {
            nibbles: nibbles.as_mut_slice(),
            pairs: pairs.as_mut_slice(),
            bits: bits.as_mut_slice(),
            first: first as u32,
            count: count as u32,
        };
        // SAFETY: `first + count` is within each buffer.
        unsafe { kernel.launch(&stream, [4], arguments) }.unwrap();
        expect_written(&stream, &nibbles, first..first + count, |thread| i4::wrapping(thread % 15));
        expect_written(&stream, &pairs, first..first + count, |thread| u2::wrapping(thread % 3));
        expect_written(&stream, &bits, first..first + count, |thread| u1::from(thread % 3 == 0));
    }
}

fn expect_written<T: Subbyte>(stream: &Stream, buffer: &Buffer<T>, range: std::ops::Range<usize>, value: fn(i32) -> T) {
    let found = stream.download(buffer).unwrap();
    let mut expected = vec![PREFILL; found.len()];
    let written = PackedSliceMut::<T>::from_mut(&mut expected).slice(range.clone()).unwrap();
    written.references().zip(0..).for_each(|(element, thread)| element.set(value(thread)));
    assert_eq!(found, expected, "{range:?} of {}", T::TYPE);
}

#[test]
fn every_row_of_the_reference_table() {
    let stream = stream_for(Replay::CUDA);
    let kernel = Replay::load(stream.device()).unwrap();
    let table = include_str!("../../tables/subbyte.jsonl");
    assert!(table.lines().count() >= 5);
    for line in table.lines() {
        let row: Row = serde_json::from_str(line).unwrap();
        let start = Operation::Add { offset: row.start as isize, position: row.position };
        let (operations, expected): (Vec<_>, Vec<_>) = [start].iter().chain(&row.ops).map(encode).unzip();
        let operations = stream.upload(operations.as_flattened()).unwrap();
        let mut storage = stream.upload(&row.initial_bytes).unwrap();
        let mut results = stream.zeros(operations.len()).unwrap();
        let arguments = Replay {
            element_bits: row.element_bits as u32,
            is_signed: row.signed.into(),
            storage_bits: row.storage_bits as u32,
            storage: storage.as_mut_slice(),
            operations: operations.as_slice(),
            results: results.as_mut_slice(),
        };
        // SAFETY: a row's reference stays within its bytes, and each operation has room for its results.
        unsafe { kernel.launch(&stream, [1], arguments) }.unwrap();
        assert_eq!(stream.download(&results).unwrap(), expected.as_flattened(), "{line}");
        assert_eq!(stream.download(&storage).unwrap(), row.final_bytes, "{line}");
    }
}

/// The operation as `replay.cuh` reads it, and the results that it must write.
fn encode(operation: &Operation) -> ([i64; 2], [i64; 2]) {
    match *operation {
        Operation::Set { value } => ([0, value.into()], [0, 0]),
        Operation::Get { value } => ([1, 0], [value.into(), 0]),
        Operation::Add { offset, position } => ([2, offset as i64], position.to_pair()),
        Operation::Sub { offset, position } => ([3, offset as i64], position.to_pair()),
        Operation::Diff { other, value } => ([4, other as i64], [value as i64, 0]),
    }
}

#[test]
fn packing_negative_moves_assignment_and_conversions() {
    const SOURCE: [u8; 3] = [0x21, 0x43, 0x65];
    const TARGET: [u8; 5] = [0xE1, 0xF7, 0xE2, 0x8F, 0xF8];
    const NUMBERS: [f64; 7] = [2.0, -2.0, -2.0, -2.0, -2.0, -3.0, 2345.0];

    let mut bytes = [PREFILL; 5];
    let (source, target) = (PackedSlice::<i4>::new(&SOURCE), PackedSliceMut::<i4>::from_mut(&mut bytes));
    let (fifth, first) = (source.reference(4).unwrap(), target.reference(0).unwrap());
    first.set(i4::wrapping(1));
    (first + 1).set(i4::wrapping(-2));
    (first + 2).set(i4::saturating(100));
    (first + 4).set(fifth - 3);
    (first + 5).set(first + 1);
    target.slice(7..9).unwrap().fill(i4::saturating(-100));
    let second = first + 1;
    let numbers: [f64; 7] = [
        i32::from(fifth + -3).into(),
        f32::from(second).into(),
        second.into(),
        i64::from(second) as f64,
        f16::from(second.get()).into(),
        (fifth - 3).offset_from(fifth).unwrap() as f64,
        source.slice(1..5).unwrap().iter().fold(0.0, |digits, element| 10.0 * digits + f64::from(element)),
    ];
    assert_eq!((bytes, numbers), (TARGET, NUMBERS), "in Rust");

    let stream = stream_for(Examples::CUDA);
    let source = stream.upload_packed(&SOURCE, 6).unwrap();
    let (mut target, mut numbers) = (prefilled(&stream, 10), stream.zeros(NUMBERS.len()).unwrap());
    let arguments =
        Examples { source: source.as_slice(), target: target.as_mut_slice(), numbers: numbers.as_mut_slice() };
    // SAFETY: the body's indices are constants within these lengths.
    unsafe { Examples::load(stream.device()).unwrap().launch(&stream, [1], arguments) }.unwrap();
    assert_eq!(stream.download(&target).unwrap(), TARGET);
    assert_eq!(stream.download(&numbers).unwrap(), NUMBERS);
}

#[test]
fn any_part_of_a_vector_is_stored_at_any_byte() {
    const LINE: usize = 48;
    let vector = Vector::<u4, 16>::from(std::array::from_fn(|index| u4::wrapping(index as i32 % 15)));
    let lines = 4 * StoreParts::THREADS;
    let mut expected = vec![PREFILL; lines * LINE / 2];
    let elements = PackedSliceMut::<u4>::from_mut(&mut expected);
    for line in 0..lines {
        let (misalignment, first, end) = (line / (21 * 21), line / 21 % 21, line % 21);
        let start = elements.reference(line * LINE + 2 * misalignment).unwrap();
        (first..end.min(16)).for_each(|index| (start + index as isize).set(vector.get(index)));
        (first..end.min(5)).for_each(|index| (start + 24 + index as isize).set(vector.get(index)));
    }

    let stream = stream_for(StoreParts::CUDA);
    let source = stream.upload_packed(vector.storage(), 16).unwrap();
    let mut target = prefilled(&stream, lines * LINE);
    let arguments = StoreParts { source: source.as_slice(), target: target.as_mut_slice() };
    // SAFETY: each thread of the four blocks has a line of the target.
    unsafe { StoreParts::load(stream.device()).unwrap().launch(&stream, [4], arguments) }.unwrap();
    assert_eq!(stream.download(&target).unwrap(), expected);
}

#[test]
fn foreign_storage_must_start_and_end_on_a_word() {
    let device = Device::from_env().unwrap();
    let memory = device.stream().unwrap().zeros::<u8>(16).unwrap();
    // SAFETY: each range lies within `memory`, and nothing is launched on it.
    let lend =
        |skip: u64, len| unsafe { SliceMut::<i4>::from_raw_parts(&device, memory.as_slice().address() + skip, len) };
    assert_eq!(lend(4, 16).unwrap().len(), 16);
    for (skip, len) in [(1, 16), (2, 12), (4, 10)] {
        assert_eq!(lend(skip, len).unwrap_err().kind(), ErrorKind::Argument, "{len} elements at byte {skip}");
    }
}

#[test]
fn a_rust_reference_stays_within_its_slice() {
    let (bytes, other) = ([0x21, 0x43, 0x65], [0]);
    let middle = PackedSlice::<u4>::new(&bytes).slice(1..4).unwrap();
    let first = middle.reference(0).unwrap();
    let moved = [-1, 0, 2, 3, isize::MIN, isize::MAX].map(|offset| first.checked_offset(offset).map(u32::from));
    assert_eq!(moved, [None, Some(2), Some(4), None, None, None]);
    assert_eq!(first.offset_from(PackedSlice::new(&other).reference(0).unwrap()), None);
    assert!(middle.slice(1..4).is_none() && middle.get(3).is_none());
    assert!(middle.iter().rev().map(u8::from).eq([4, 3, 2]));
}

#[test]
fn integers_are_checked_wrapped_or_saturated_and_ordered_by_value() {
    assert_eq!([-9, -8, 7, 8, 256].map(|value| i4::new(value).map(i4::get)), [None, Some(-8), Some(7), None, None]);
    assert_eq!([-3, -2, 1, 2].map(|value| i2::wrapping(value).get()), [1, -2, 1, -2]);
    assert_eq!([i32::MIN, 2, i32::MAX].map(|value| u2::saturating(value).get()), [0, 2, 3]);
    assert!(i4::MIN < i4::wrapping(-1) && i4::wrapping(-1) < i4::MAX);
}
