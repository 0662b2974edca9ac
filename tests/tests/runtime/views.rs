//! Buffers, their slices and their matrices.

use tile_cuda::prelude::*;
use tile_cuda::{Slice, SliceMut};

use crate::{Incrementer, assert_refused, stream};

#[test]
fn elements_come_back_as_they_went() {
    let stream = stream();
    let values = [Complex64::new(1.5, -2.0), Complex64::new(f64::MAX, f64::MIN_POSITIVE)];
    assert_eq!(stream.download(&stream.upload(&values).unwrap()).unwrap(), values);
    assert_eq!(stream.download(&stream.zeros::<i16>(5).unwrap()).unwrap(), [0; 5]);
    assert_eq!(stream.download(&stream.upload::<f32>(&[]).unwrap()).unwrap(), []);
}

#[test]
fn a_slice_starts_at_any_element() {
    let stream = stream();
    let mut buffer = stream.upload(&[0u8, 1, 2, 3, 4, 5, 6]).unwrap();
    assert_eq!(stream.download(buffer.slice(1..).unwrap().slice(2..=3).unwrap()).unwrap(), [3, 4]);
    assert!(buffer.slice(7..).unwrap().is_empty());

    stream.upload_into(&[9, 8], buffer.slice_mut(3..5).unwrap()).unwrap();
    assert_eq!(stream.download(&buffer).unwrap(), [0, 1, 2, 9, 8, 5, 6]);
    assert_refused(stream.upload_into(&[9, 8], &mut buffer), "length 7, not 2");
}

#[test]
fn a_slice_past_the_end_is_refused() {
    let buffer = stream().zeros::<f32>(7).unwrap();
    assert_refused(buffer.slice(..8), "0..8 is not a range within 7 elements");
    assert_refused(buffer.slice(8..), "8..7");
    assert_refused(buffer.slice(..=usize::MAX), "within 7 elements");
    assert_refused(buffer.slice(2..5).unwrap().slice(..4), "within 3 elements");
}

#[test]
fn a_matrix_needs_no_gap_after_its_last_line() {
    let buffer = stream().zeros::<f16>(23).unwrap();
    assert_eq!(buffer.strided_matrix::<RowMajor>(3, 3, 10).unwrap().stride(), 10);
    assert_refused(buffer.strided_matrix::<RowMajor>(3, 4, 10), "needs 24 elements, but its memory has 23");
    assert_eq!(buffer.strided_matrix::<ColumnMajor>(9, 2, 14).unwrap().rows(), 9);
    assert_refused(buffer.strided_matrix::<ColumnMajor>(2, 9, 14), "needs 114 elements");
    assert_refused(buffer.slice(1..).unwrap().strided_matrix::<RowMajor>(3, 3, 10), "its memory has 22");
}

#[test]
fn an_interleaved_matrix_needs_the_whole_of_its_last_group() {
    let buffer = stream().zeros::<i8>(24).unwrap();
    assert_eq!(buffer.matrix::<ColumnMajorInterleaved<4>>(3, 5).unwrap().stride(), 12);
    assert_refused(buffer.matrix::<ColumnMajorInterleaved<4>>(3, 9), "needs 36 elements");
    assert_refused(buffer.matrix::<RowMajorInterleaved<4>>(5, 4), "needs 32 elements");
}

#[test]
fn the_stride_of_one_line_or_none_is_ignored() {
    let mut buffer = stream().zeros::<f16>(5).unwrap();
    for stride in [0, 1, usize::MAX] {
        assert_eq!(buffer.strided_matrix_mut::<RowMajor>(1, 5, stride).unwrap().stride(), 5);
        assert_eq!(buffer.strided_matrix_mut::<ColumnMajor>(5, 1, stride).unwrap().stride(), 5);
        assert_eq!(buffer.strided_matrix_mut::<RowMajor>(0, 1000, stride).unwrap().columns(), 1000);
        assert_eq!(buffer.strided_matrix_mut::<RowMajor>(1000, 0, stride).unwrap().rows(), 1000);
    }
}

#[test]
fn overlapping_lines_can_be_read_but_not_written() {
    let mut buffer = stream().zeros::<f32>(16).unwrap();
    assert_eq!(buffer.strided_matrix::<RowMajor>(1000, 16, 0).unwrap().rows(), 1000);
    assert_refused(buffer.strided_matrix_mut::<RowMajor>(3, 4, 3), "use a stride of 4 or more");
    assert_refused(buffer.strided_matrix_mut::<ColumnMajorInterleaved<2>>(3, 4, 5), "use a stride of 6 or more");
}

#[test]
fn batches_lie_within_their_memory() {
    let buffer = stream().zeros::<f32>(60).unwrap();
    let packed = buffer.matrices::<ColumnMajor>(5, 3, 4).unwrap();
    assert_eq!([packed.batches(), packed.stride(), packed.batch_stride()], [5, 3, 12]);
    assert_refused(buffer.matrices::<RowMajor>(6, 3, 4), "in 6 batches with stride 4 and batch stride 12 needs 72");
    assert_refused(buffer.strided_matrices::<RowMajor>(2, 3, 4, 5, 47), "needs 61 elements");
    assert_eq!(buffer.strided_matrices::<RowMajor>(1, 3, 4, 5, usize::MAX).unwrap().batch_stride(), 0);
    assert_eq!(buffer.matrices::<RowMajor>(0, 1000, 1000).unwrap().batches(), 0);
    assert_refused(buffer.strided_matrices::<RowMajor>(usize::MAX, 1, 1, 0, 0), "more than 2^48 batches");
    assert_refused(stream().zeros::<i4>(18).unwrap().matrices::<RowMajor>(2, 3, 3), "use a multiple of 2");
}

#[test]
fn batches_that_are_written_may_interleave_but_not_overlap() {
    let mut buffer = stream().zeros::<f32>(60).unwrap();
    assert_eq!(buffer.strided_matrices_mut::<RowMajor>(3, 5, 4, 12, 4).unwrap().batch_stride(), 4);
    assert_refused(buffer.strided_matrices_mut::<RowMajor>(4, 4, 4, 12, 4), "use a batch stride of 40 or more");
    assert_refused(buffer.strided_matrices_mut::<RowMajor>(2, 3, 4, 4, 0), "the batches of a 3x4 matrix");
    assert_eq!(buffer.strided_matrices::<RowMajor>(1000, 3, 4, 4, 0).unwrap().batches(), 1000);
}

#[test]
fn sizes_that_overflow_are_refused() {
    let buffer = stream().zeros::<f16>(16).unwrap();
    assert_refused(buffer.matrix::<RowMajor>(1 << 32, 1 << 32), "needs 18446744073709551616 elements");
    assert_refused(buffer.strided_matrix::<RowMajor>(3, 2, 1 << 63), "needs 18446744073709551618 elements");
    assert_refused(buffer.matrix::<RowMajor>(usize::MAX, 0), "more than 2^48 rows");
}

#[test]
fn elements_smaller_than_a_byte_are_counted_singly_and_travel_packed() {
    let stream = stream();
    let mut nibbles = stream.upload_packed::<i4>(&[0x21, 0x43, 0x05], 5).unwrap();
    assert_eq!(nibbles.matrix::<RowMajor>(1, 5).unwrap().columns(), 5);
    assert_refused(nibbles.matrix::<RowMajor>(2, 3), "needs 6 elements");
    assert_refused(nibbles.slice(1..), "start the slice at a multiple of 2");
    assert_refused(stream.upload_packed::<u1>(&[0], 9), "length 2, not 1");

    assert_refused(stream.upload_into(&[0x07], nibbles.slice_mut(2..3).unwrap()), "end inside a byte");
    stream.upload_into(&[0x07], nibbles.slice_mut(4..).unwrap()).unwrap();
    assert_eq!(stream.download(nibbles.slice(2..).unwrap()).unwrap(), [0x43, 0x07]);
}

#[test]
fn a_kernel_runs_on_raw_pointers() {
    let stream = stream();
    let (device, buffer) = (stream.device(), stream.upload(&[10u32, 20, 30, 40, 50]).unwrap());
    let address = buffer.as_slice().address();
    // SAFETY: the two ranges lie apart within the buffer, which is otherwise unused until the download.
    let (source, target) = unsafe {
        (Slice::from_raw_parts(device, address, 2).unwrap(), SliceMut::from_raw_parts(device, address + 12, 2).unwrap())
    };
    Incrementer::load(device).launch(&stream, source, target, 0).unwrap();
    assert_eq!(stream.download(&buffer).unwrap(), [10, 20, 30, 11, 21]);
}

#[test]
fn a_raw_pointer_that_cannot_be_right_is_refused() {
    let stream = stream();
    let (device, buffer) = (stream.device(), stream.zeros::<u8>(64).unwrap());
    let address = buffer.as_slice().address();
    // SAFETY: no slice is ever used.
    unsafe {
        assert_refused(Slice::<f32>::from_raw_parts(device, 0, 1), "is null");
        assert_refused(Slice::<Complex64>::from_raw_parts(device, address + 8, 1), "aligned to 16 bytes");
        assert_refused(Slice::<f32>::from_raw_parts(device, address, usize::MAX), "overflow");
        assert_refused(SliceMut::<i4>::from_raw_parts(device, address + 1, 8), "start and end on one");
        assert_refused(SliceMut::<i4>::from_raw_parts(device, address, 6), "start and end on one");
        assert_eq!(SliceMut::<i4>::from_raw_parts(device, address + 4, 8).unwrap().len(), 8);
    }
}
