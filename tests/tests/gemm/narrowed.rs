//! Tiles that a launch makes narrower than their kernel's.

use tile_cuda::__private::{GemmCandidate, each_narrowing};
use tile_cuda::Result;
use tile_cuda::prelude::*;

use crate::harness::Placing::{Aligned, Packed, Unaligned};
use crate::harness::{Case, Subject, check, thinned};
use crate::specs::{Product, Transposed};

fn check_every_width<S: Subject>(takes: impl Fn(usize) -> bool) -> Result<()> {
    let stream = Device::from_env()?.stream()?;
    let kernels = thinned::<S, _>(each_narrowing(&Kernel::<S>::load(stream.device())?), &stream);
    assert!(kernels.len() > 4);
    for (candidate, kernel) in kernels.into_iter().filter(|(candidate, _)| candidate.most_splits <= 2) {
        let GemmCandidate { entry, tile: [_, n, _], cluster: [_, across], min_width, width_step, .. } = candidate;
        for (number, width) in (min_width..n).step_by(width_step).enumerate().filter(|&(number, _)| takes(number)) {
            // Two tiles where one would not do, of which the last ends early.
            let (tiles, depth) =
                (if 2 * width > n { 2 } else { 1 }, (candidate.most_splits - 1) * candidate.tile[2] + 8);
            let columns = tiles * across * width - 3;
            let shape = if candidate.is_transposed { [columns, 9, depth] } else { [9, columns, depth] };
            let of_d = [Aligned, Unaligned, Packed][number % 3];
            check(&stream, &kernel, &format!("{entry} at {width}"), Case(shape, [1; 3], [Aligned, Aligned, of_d]));
        }
    }
    Ok(())
}

#[test]
fn every_width_is_exact() -> Result<()> {
    check_every_width::<Product>(|_| true)
}

#[test]
fn operands_that_lie_across_k_are_narrowed_too() -> Result<()> {
    check_every_width::<Transposed>(|number| number % 3 == 1)
}
