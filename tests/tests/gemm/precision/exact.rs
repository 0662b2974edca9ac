//! Small integers, whose products every mode has exactly.

use tile_cuda::prelude::*;

use super::subject::{Lines, Mode, Subject, dot};
use crate::harness::Case;
use crate::harness::Placing::{Aligned, Packed, Unaligned};

/// The sizes at which a candidate's tiles, stages and packing could go wrong.
pub(super) fn at_every_kind_of_size(subject: &Subject) {
    let ([m, n, k], splits) = (subject.candidate.tile, subject.candidate.most_splits);
    // A tile counts packed rows, columns and depth.
    let is_stacked = subject.is_complex && !matches!(subject.mode, Mode::Doubles | Mode::Gaussian);
    let [m, n] = [m, n].map(|side| if is_stacked { side / 2 } else { side });
    let k = if matches!(subject.mode, Mode::SplitTf32 | Mode::SplitF16) { k / 2 } else { k };
    let one = [1; 3];
    let cases = [
        Case([m, n, splits * k], one, [Packed; 3]),
        Case([1, 1, 1], one, [Unaligned; 3]),
        // Round the ring of stages, with less of K in the last block of a split.
        Case([m / 2 + 3, n / 2 + 1, (9usize.next_multiple_of(splits) + splits - 1) * k - 1], one, [Aligned; 3]),
        Case([2 * m + 1, n + 9, splits * k + 3], one, [Unaligned, Aligned, Unaligned]),
        Case([9, n + 1, splits * k], [2, 2, 2], [Aligned, Unaligned, Aligned]),
        Case([7, 5, splits * k - 1], [1, 2, 2], [Packed, Aligned, Unaligned]),
        Case([5, 8, splits * k], [2, 1, 2], [Unaligned, Packed, Packed]),
        Case([m + 1, 3, 0], one, [Aligned; 3]),
        Case([0, 5, 8], one, [Aligned; 3]),
        Case([5, 0, 8], one, [Aligned; 3]),
    ];
    let mut random = fastrand::Rng::with_seed(6);
    for Case([m, n, k], [of_a, of_b, _], placing) in cases {
        let [a, b] = [[of_a, m, k], [of_b, n, k]].map(|size| subject.factor(size, |_| random.i32(-8..=8).into()));
        subject.assert([&a, &b], placing, |found, row, column| found == dot(row, column));
    }
}

pub(super) fn with_no_conjugate_lost(subject: &Subject) {
    let [a, b] = [[1.0, 2.0], [3.0, 4.0]]
        .map(|[re, im]| Lines { size: [1; 3], values: vec![(subject.round)(Complex::new(re, im))] });
    let [re, im] = match subject.conjugate {
        _ if !subject.is_complex => [3.0, 0.0],
        [false, false] => [-5.0, 10.0],
        [true, false] => [11.0, -2.0],
        [false, true] => [11.0, 2.0],
        [true, true] => [-5.0, -10.0],
    };
    subject.assert([&a, &b], [Packed; 3], |found, _, _| found == Complex::new(re, im));
}
