//! Matrix and tensor layouts.

use serde::Deserialize;
use tile_cuda::{ColumnMajor, ColumnMajorInterleaved, MatrixLayout, RowMajor, RowMajorInterleaved, TensorNCxHWx};

use crate::table;

#[derive(Deserialize)]
#[serde(tag = "layout", rename_all = "snake_case")]
enum Case {
    RowMajor(MatrixCase),
    ColumnMajor(MatrixCase),
    RowMajorInterleaved(MatrixCase),
    ColumnMajorInterleaved(MatrixCase),
    TensorNcxhwx(TensorCase),
}

#[derive(Deserialize)]
struct MatrixCase {
    interleave: Option<usize>,
    extent: [usize; 2],
    packed: bool,
    stride: usize,
    capacity: usize,
    offsets: Vec<Vec<usize>>,
}

#[derive(Deserialize)]
struct TensorCase {
    interleave: usize,
    extent: [usize; 4],
    packed: bool,
    stride: [usize; 3],
    capacity: usize,
    offsets: Vec<usize>,
}

/// Evaluates `$check` with the constant `K` equal to `$interleave`.
macro_rules! with_interleave {
    ($interleave:expr, $check:expr) => {
        with_interleave!($interleave, $check; 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 24 32 48 64 96 128 192 256 512)
    };
    ($interleave:expr, $check:expr; $($k:literal)*) => {
        match $interleave {
            $($k => {
                const K: usize = $k;
                $check
            })*
            other => panic!("this test has no type for interleave {other}; add it to `with_interleave`"),
        }
    };
}

#[test]
fn every_row() {
    table::check("layout", |case| match case {
        Case::RowMajor(case) => check_matrix::<RowMajor>(&case),
        Case::ColumnMajor(case) => check_matrix::<ColumnMajor>(&case),
        Case::RowMajorInterleaved(case) => {
            with_interleave!(case.interleave.expect("no interleave"), check_matrix::<RowMajorInterleaved<K>>(&case))
        }
        Case::ColumnMajorInterleaved(case) => {
            with_interleave!(case.interleave.expect("no interleave"), check_matrix::<ColumnMajorInterleaved<K>>(&case))
        }
        Case::TensorNcxhwx(case) => with_interleave!(case.interleave, check_tensor::<K>(&case)),
    });
}

fn check_matrix<L: MatrixLayout>(case: &MatrixCase) {
    case.compare(L::packed_stride(case.extent), L::capacity(case.extent, case.stride), L::offset);
}

fn check_tensor<const K: usize>(case: &TensorCase) {
    let capacity = TensorNCxHWx::<K>::capacity(case.extent, case.stride);
    case.compare(TensorNCxHWx::<K>::packed_stride(case.extent), capacity, TensorNCxHWx::<K>::offset);
}

impl MatrixCase {
    fn compare(&self, packed_stride: usize, capacity: usize, offset: fn([usize; 2], usize) -> usize) {
        let [rows, columns] = self.extent;
        let offsets: Vec<Vec<_>> =
            (0..rows).map(|row| (0..columns).map(|column| offset([row, column], self.stride)).collect()).collect();
        assert_eq!(offsets, self.offsets, "offsets");
        assert_eq!(capacity, self.capacity, "capacity");
        if self.packed {
            assert_eq!(packed_stride, self.stride, "packed stride");
        }
    }
}

impl TensorCase {
    fn compare(&self, packed_stride: [usize; 3], capacity: usize, offset: fn([usize; 4], [usize; 3]) -> usize) {
        let offsets: Vec<_> = coordinates(self.extent).map(|coordinate| offset(coordinate, self.stride)).collect();
        assert_eq!(offsets, self.offsets, "offsets");
        assert_eq!(capacity, self.capacity, "capacity");
        if self.packed {
            // CUTLASS's packed images overlap when the last group of channels is partial, and ours do not.
            let shared = if self.extent[3].is_multiple_of(self.interleave) { 3 } else { 2 };
            assert_eq!(packed_stride[..shared], self.stride[..shared], "packed stride");
        }
    }
}

/// Each `[n, h, w, c]`, with `c` fastest.
fn coordinates([n, h, w, c]: [usize; 4]) -> impl Iterator<Item = [usize; 4]> {
    (0..n * h * w * c).map(move |index| [index / (h * w * c), index / (w * c) % h, index / c % w, index % c])
}

#[test]
fn a_packed_tensor_with_a_partial_group_of_channels_gives_each_element_its_own_place() {
    type Tensor = TensorNCxHWx<4>;
    let extent = [3, 2, 5, 6];
    let stride = Tensor::packed_stride(extent);
    assert_eq!((stride, Tensor::capacity(extent, stride)), ([20, 40, 80], 240));
    let mut taken = [false; 240];
    for coordinate in coordinates(extent) {
        assert!(!std::mem::replace(&mut taken[Tensor::offset(coordinate, stride)], true), "{coordinate:?} collides");
    }
}
