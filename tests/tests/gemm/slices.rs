//! Products whose output is too small to fill the GPU, and whose K is cut into slices.

use tile_cuda::__private::{GemmCandidate, each_slicing};
use tile_cuda::Result;
use tile_cuda::prelude::*;

use crate::harness::{Case, Placing, check, launches_of};
use crate::specs::Product;

tile! {
    pub(crate) struct Accumulating: Gemm {
        a: Matrix<f32, RowMajor>, b: Matrix<f32, RowMajor>, d: Matrix<f32, RowMajor>,
        epilogue: |acc, old: Old| relu(acc) + old, architectures: [sm_90a],
    }
}

fn stream() -> Stream {
    Device::from_env().unwrap().stream().unwrap()
}

#[test]
fn slices_are_exact_however_few_or_many() -> Result<()> {
    use Placing::{Aligned, Packed, Unaligned};
    for device in [Device::from_env()?, Device::emulator(Architecture::Sm86)?] {
        let (stream, product) = (device.stream()?, Product::load(&device)?);
        let kernels = each_slicing(&product, 4);
        assert!(kernels.len() > 2);
        for (GemmCandidate { entry, tile: [m, n, k], is_transposed, .. }, kernel) in &kernels {
            let [m, n] = if *is_transposed { [n, m] } else { [m, n] };
            check(&stream, kernel, entry, Case([m + 1, n + 3, 2 * k - 5], [2, 1, 2], [Aligned; 3]));
        }
        // Each warp of the join then adds several rounds of slices.
        let (GemmCandidate { entry, tile: [.., k], .. }, kernel) = &kernels[kernels.len() - 1];
        check(&stream, kernel, entry, Case([3, 5, 23 * k - 1], [1; 3], [Aligned, Unaligned, Packed]));
    }
    Ok(())
}

#[test]
fn the_epilogue_sees_the_whole_sum_once_whatever_scratch_there_is() -> Result<()> {
    const K: usize = 1024;
    let stream = stream();
    // The first half of K sums to less than 0, and so would be lost to a `relu` of its own.
    let a = stream.upload(&(0..K).map(|step| if step < K / 2 { -1.0 } else { 2.0 }).collect::<Vec<f32>>())?;
    let b = stream.upload(&(0..4 * K).map(|at| [1.0, -1.0, 0.5, 3.0][at % 4]).collect::<Vec<f32>>())?;
    let kernels = each_slicing(&Accumulating::load(stream.device())?, 8);
    let (_, kernel) = kernels.iter().rfind(|(candidate, _)| candidate.splits_in_registers[0]).unwrap();
    for lacking in [0, 1] {
        let mut d = stream.upload(&[7.0; 4])?;
        let arguments = Accumulating { a: a.matrix(1, K)?, b: b.matrix(K, 4)?, d: d.matrix_mut(1, 4)? };
        let wanted = kernel.scratch_bytes(&arguments);
        let mut scratch = stream.upload(&vec![0xFF; 1 + wanted])?;
        kernel.launch_with_scratch(&stream, arguments, scratch.slice_mut(1 + lacking..)?)?;
        assert_eq!(stream.download(&d)?, [519.0, 7.0, 263.0, 1543.0]);
        assert_eq!(stream.download(&scratch)?.iter().any(|&byte| byte != 0xFF), lacking == 0);
    }
    Ok(())
}

#[test]
fn only_a_small_output_with_a_long_k_is_sliced() -> Result<()> {
    let count = |shape| launches_of::<Product>(shape).map(|all| all.len());
    assert_eq!([count([16, 16, 1 << 20])?, count([256, 256, 16384])?], [2, 2]);
    for shape in [[64, 64, 4096], [1, 4096, 4096], [512; 3], [4096; 3]] {
        assert_eq!(count(shape)?, 1, "{shape:?}");
    }
    Ok(())
}
