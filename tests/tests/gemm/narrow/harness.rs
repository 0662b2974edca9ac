//! Checks a product of narrow factors bit for bit. Every bit that is not an element of a factor is set.

use tile_cuda::__private::{GemmSpec, LoadedGemm};
use tile_cuda::prelude::*;
use tile_cuda::{Element, KernelSpec, MatrixLayout, Result};

use crate::harness::{Case, Placing, each_affordable};

/// An element of a factor or of the output.
pub(super) trait Number: Element {
    /// What the tests draw from: every integer of the type, or floats whose sums any tensor core holds exactly.
    const RANGE: [i32; 2];

    fn of(value: i32) -> Self;
}

macro_rules! numbers {
    ($($type:ty: $range:expr, $of:expr;)*) => {$(
        impl Number for $type {
            const RANGE: [i32; 2] = $range;

            fn of(value: i32) -> Self {
                $of(value)
            }
        }
    )*};
}

numbers! {
    i8: [-128, 127], |value| value as i8;
    u8: [0, 255], |value| value as u8;
    i4: [-8, 7], i4::wrapping;
    u4: [0, 15], u4::wrapping;
    u1: [0, 1], u1::wrapping;
    e4m3: [-4, 4], |value| e4m3::from_f32(value as f32);
    e5m2: [-4, 4], |value| e5m2::from_f32(value as f32);
    i32: [i32::MIN, i32::MAX], |value| value;
    f32: [-1 << 24, 1 << 24], |value| value as f32;
}

/// The types of a spec, so that one test serves all.
pub(super) trait Subject: GemmSpec + KernelSpec<Loaded = LoadedGemm> {
    type Left: Number;
    type Right: Number;
    type Sum: Number;
    type A: MatrixLayout;
    type B: MatrixLayout;

    fn arguments<'a>(
        a: Matrix<'a, Self::Left, Self::A>,
        b: Matrix<'a, Self::Right, Self::B>,
        d: MatrixMut<'a, Self::Sum, RowMajor>,
    ) -> Self::Arguments<'a>;
}

/// Matrices on the host.
struct Host<T: Element> {
    storage: Vec<T::Storage>,
    len: usize,
    start: usize,
    stride: usize,
    batch_stride: usize,
}

impl<T: Number> Host<T> {
    fn new<L: MatrixLayout>(size: [usize; 3], placing: Placing, value: impl Fn(usize, usize, usize) -> i32) -> Self {
        let ([batches, rows, columns], bits) = (size, T::TYPE.bits());
        let (packed, vector, unit) = (L::packed_stride([rows, columns]), 128 / bits, 8usize.div_ceil(bits));
        let (start, stride) = match placing {
            Placing::Packed => (0, packed),
            Placing::Aligned => (vector, packed.next_multiple_of(vector) + vector),
            // A view starts on a byte, but its other lines need not.
            Placing::Unaligned => (unit, (packed + 1) | 1),
        };
        let batch_stride = (L::capacity([rows, columns], stride) + start).next_multiple_of(unit);
        let len = start + batches * batch_stride;
        let mut storage = vec![bytemuck::Zeroable::zeroed(); len / unit];
        bytemuck::cast_slice_mut::<_, u8>(&mut storage).fill(0xFF);
        for (batch, row) in (0..batches).flat_map(|batch| (0..rows).map(move |row| (batch, row))) {
            for column in 0..columns {
                let index = start + batch * batch_stride + L::offset([row, column], stride);
                T::of(value(batch, row, column)).write(&mut storage, index);
            }
        }
        Self { storage, len, start, stride, batch_stride }
    }
}

/// Runs a product of random factors.
pub(super) fn check<S: Subject>(stream: &Stream, kernel: &Kernel<S>, name: &str, case: Case) {
    let Case([m, n, k], batches, _) = case;
    let mut random = fastrand::Rng::with_seed((m * 31 + n * 7 + k) as u64);
    let mut lines = |count, [least, most]: [i32; 2]| -> Vec<Vec<_>> {
        (0..count).map(|_| (0..k).map(|_| random.i32(least..=most)).collect()).collect()
    };
    let (rows, columns) = (lines(batches[0] * m, S::Left::RANGE), lines(batches[1] * n, S::Right::RANGE));
    check_lines(stream, kernel, name, case, [&rows, &columns]).unwrap_or_else(|e| panic!("{name}, {case:?}: {e}"));
}

/// Multiplies these rows of A by these columns of B, and compares all of D's buffer with their sums modulo 2³².
pub(super) fn check_lines<S: Subject>(
    stream: &Stream,
    kernel: &Kernel<S>,
    name: &str,
    case: Case,
    [rows, columns]: [&[Vec<i32>]; 2],
) -> Result<()> {
    let Case([m, n, k], batches, placing) = case;
    let (row, column) = (|batch, i| &rows[batch % batches[0] * m + i], |batch, j| &columns[batch % batches[1] * n + j]);
    let a = Host::<S::Left>::new::<S::A>([batches[0], m, k], placing[0], |batch, i, step| row(batch, i)[step]);
    let b = Host::<S::Right>::new::<S::B>([batches[1], k, n], placing[1], |batch, step, j| column(batch, j)[step]);
    let d = Host::<S::Sum>::new::<RowMajor>([batches[2], m, n], placing[2], |batch, i, j| {
        dot(row(batch, i), column(batch, j))
    });
    let mut poisoned = d.storage.clone();
    bytemuck::cast_slice_mut::<_, u8>(&mut poisoned).fill(0xFF);

    let (on_a, on_b) = (stream.upload_packed(&a.storage, a.len)?, stream.upload_packed(&b.storage, b.len)?);
    let mut on_d = stream.upload_packed(&poisoned, d.len)?;
    let arguments = S::arguments(
        on_a.slice(a.start..)?.strided_matrices(batches[0], m, k, a.stride, a.batch_stride)?,
        on_b.slice(b.start..)?.strided_matrices(batches[1], k, n, b.stride, b.batch_stride)?,
        on_d.slice_mut(d.start..)?.strided_matrices_mut(batches[2], m, n, d.stride, d.batch_stride)?,
    );
    // Scratch memory that is not zero shows any padding that packing leaves unwritten.
    let mut scratch = stream.upload(&vec![0xFF; kernel.scratch_bytes(&arguments)])?;
    kernel.launch_with_scratch(stream, arguments, &mut scratch)?;
    let found = stream.download(&on_d)?;
    let bits = |storage| bytemuck::cast_slice::<_, u32>(storage);
    for (index, (found_bits, expected_bits)) in bits(&found).iter().zip(bits(&d.storage)).enumerate() {
        let read = |storage| S::Sum::read(storage, index);
        let is_right = found_bits == expected_bits || read(&found) == read(&d.storage);
        assert!(is_right, "{name}, {case:?}: {:?} for {:?} at {index}", read(&found), read(&d.storage));
    }
    Ok(())
}

/// Tests are not optimised, and this loop is then several times quicker than one of iterators.
fn dot(mut left: &[i32], mut right: &[i32]) -> i32 {
    let mut sum = 0;
    while let ([a, more_left @ ..], [b, more_right @ ..]) = (left, right) {
        (sum, left, right) = (sum + (*a * *b) as i64, more_left, more_right);
    }
    sum as i32
}

/// Takes every candidate through the sizes at which its own tiles and stages could go wrong.
pub(super) fn check_every_candidate<S: Subject>(stream: &Stream, kernel: &Kernel<S>) {
    use Placing::{Aligned, Packed};
    for (candidate, kernel) in each_affordable(kernel, stream) {
        let ([m, n, k], one, splits) = (candidate.tile, [1; 3], candidate.most_splits);
        let cases = [
            Case([m + 1, n + 1, splits * k - 8], one, [Aligned, Aligned, Packed]),
            // Round the ring of stages, with less of K in the last block of a split.
            Case([11, 13, (9usize.next_multiple_of(splits) + splits - 1) * k - 24], one, [Aligned; 3]),
            Case([5, 8, splits * k], [2, 1, 2], [Packed; 3]),
        ];
        let name = format!("{} in {splits} splits", candidate.entry);
        cases.into_iter().for_each(|case| check(stream, &kernel, &name, case));
    }
}

/// Takes the factors through the sizes and the places at which packing them could go wrong.
pub(super) fn check_every_placing<S: Subject>(stream: &Stream, kernel: &Kernel<S>) {
    use Placing::{Aligned, Packed, Unaligned};
    let one = [1; 3];
    let cases = [
        Case([1, 1, 1], one, [Packed; 3]),
        Case([67, 9, 531], one, [Unaligned, Packed, Unaligned]),
        Case([9, 131, 77], one, [Packed, Unaligned, Aligned]),
        Case([3, 2, 4101], one, [Aligned; 3]),
        Case([515, 3, 40], one, [Aligned, Unaligned, Packed]),
        Case([7, 5, 35], [3, 3, 3], [Unaligned, Aligned, Aligned]),
        Case([7, 5, 64], [1, 2, 2], [Aligned, Unaligned, Unaligned]),
        Case([17, 3, 0], one, [Aligned; 3]),
        Case([0, 5, 8], one, [Aligned; 3]),
        Case([5, 0, 8], one, [Aligned; 3]),
        Case([5, 5, 8], [0, 1, 0], [Aligned; 3]),
    ];
    cases.into_iter().for_each(|case| check(stream, kernel, S::NAME, case));
}
