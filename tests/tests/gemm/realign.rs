//! The route that copies unaligned factors to scratch memory.

use std::thread;

use tile_cuda::cudarc_0_19::cuda_stream;
use tile_cuda::cudarc_0_19::cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use tile_cuda::prelude::*;
use tile_cuda::{Result, SliceMut};

use crate::harness::Placing::{Aligned, Packed, Unaligned};
use crate::harness::{Case, check, launches, launches_of};
use crate::specs::{Product, Transposed};

const M: usize = 37;
const N: usize = 21;
/// Deep enough for the copies to pay.
const K: usize = 131;

fn stream() -> Stream {
    Device::from_env().unwrap().stream().unwrap()
}

/// Packed factors of small integers, and their product.
struct Example {
    a: Buffer<bf16>,
    b: Buffer<bf16>,
    expected: Vec<bf16>,
}

impl Example {
    /// A has `batches`, and B has one.
    fn new(stream: &Stream, batches: usize) -> Result<Self> {
        let mut random = fastrand::Rng::with_seed(5);
        let [a, b] =
            [batches * M, N].map(|lines| (0..lines * K).map(|_| f32::from(random.i8(-3..=3))).collect::<Vec<_>>());
        let dot = |row: &[f32], column: &[f32]| bf16::from_f32(row.iter().zip(column).map(|(a, b)| a * b).sum());
        let expected = a.chunks(K).flat_map(|row| b.chunks(K).map(move |column| dot(row, column))).collect();
        let upload = |values: &[f32]| stream.upload(&values.iter().copied().map(bf16::from_f32).collect::<Vec<_>>());
        Ok(Self { a: upload(&a)?, b: upload(&b)?, expected })
    }

    fn arguments<'a>(&'a self, d: &'a mut Buffer<bf16>) -> Result<Product<'a>> {
        let batches = self.expected.len() / (M * N);
        Ok(Product { a: self.a.matrices(batches, M, K)?, b: self.b.matrix(K, N)?, d: d.matrices_mut(batches, M, N)? })
    }
}

#[test]
fn either_factor_or_both_may_be_copied_in_either_order() -> Result<()> {
    let stream = stream();
    let (product, transposed) = (Product::load(stream.device())?, Transposed::load(stream.device())?);
    for placing in [[Unaligned; 3], [Aligned, Unaligned, Aligned], [Packed, Aligned, Packed]] {
        check(&stream, &product, "Product", Case([M, N, K], [1, 2, 2], placing));
        check(&stream, &transposed, "Transposed", Case([M, N, K], [2, 1, 2], placing));
    }
    Ok(())
}

#[test]
fn unaligned_f64_is_copied_too_or_read_in_place_without_scratch() -> Result<()> {
    tile! {
        struct Doubles: Gemm {
            a: Matrix<f64, RowMajor>, b: Matrix<f64, ColumnMajor>, d: Matrix<f64, RowMajor>,
            threadblock_shape: [32, 32, 16],
        }
    }
    let (stream, mut random) = (stream(), fastrand::Rng::with_seed(7));
    let [a, b] = [M, N].map(|lines| (0..lines * K).map(|_| f64::from(random.i8(..))).collect::<Vec<_>>());
    let dot = |row: &[f64], column: &[f64]| row.iter().zip(column).map(|(a, b)| a * b).sum();
    let expected: Vec<f64> = a.chunks(K).flat_map(|row| b.chunks(K).map(move |column| dot(row, column))).collect();
    let (kernel, a, b) = (Doubles::load(stream.device())?, stream.upload(&a)?, stream.upload(&b)?);
    for has_scratch in [true, false] {
        let mut d = stream.zeros(M * N)?;
        let arguments = Doubles { a: a.matrix(M, K)?, b: b.matrix(K, N)?, d: d.matrix_mut(M, N)? };
        let wanted = kernel.scratch_bytes(&arguments);
        assert!(wanted >= (M + N) * K * size_of::<f64>(), "{wanted}");
        let mut scratch = stream.zeros::<u8>(if has_scratch { wanted } else { 0 })?;
        kernel.launch_with_scratch(&stream, arguments, scratch.slice_mut(..)?)?;
        assert_eq!(stream.download(&d)?, expected);
        assert_eq!(stream.download(&scratch)?.iter().any(|&byte| byte != 0), has_scratch);
    }
    Ok(())
}

#[test]
fn scratch_is_wanted_only_where_it_pays_and_never_past_twice_the_factors() -> Result<()> {
    let stream = stream();
    let (kernel, factor, mut d) = (Product::load(stream.device())?, stream.zeros(1 << 20)?, stream.zeros(1 << 20)?);
    let mut wanted = |side, k, stride| {
        let (a, b) = (factor.strided_matrix(side, k, stride)?, factor.strided_matrix(k, side, stride)?);
        Result::<_>::Ok(kernel.scratch_bytes(&Product { a, b, d: d.matrix_mut(side, side)? }))
    };
    assert_eq!(wanted(1000, 1001, 1001)?, 2 * 1000 * 2048 + 256);
    assert_eq!(wanted(1000, 1001, 1008)?, 0, "the lines are aligned");
    assert_eq!(wanted(9, 9, 9)?, 0, "the product is tiny");
    assert_eq!(wanted(1000, 1001, 1)?, 0, "the lines overlap, so their copy would be far larger");
    Ok(())
}

#[test]
fn a_thin_product_reads_a_large_unaligned_factor_in_place() -> Result<()> {
    let copies =
        |shape| launches_of::<Product>(shape).map(|all| !all[0].ends_with("unaligned") && !all[0].ends_with("gemv"));
    for thin in [[1, 4096, 4099], [16, 14336, 4099], [4096, 1, 4099]] {
        assert!(!copies(thin)?, "{thin:?}");
    }
    assert!(copies([256, 4096, 4099])?);
    Ok(())
}

#[test]
fn a_launch_chooses_alike_whatever_the_kernel_was_given_before() -> Result<()> {
    let last_launches = |strides: &[usize]| {
        let mut all = launches(|device, function| {
            let (kernel, factor) = (Product::load(device)?, function.input("factor", 1 << 22)?);
            let mut d = function.output("d", 1 << 20)?;
            strides.iter().try_for_each(|&stride| {
                let (a, b) = (factor.strided_matrix(1000, 1000, stride)?, factor.strided_matrix(1000, 1000, stride)?);
                kernel.launch(function.stream(), Product { a, b, d: d.reborrow().matrix_mut(1000, 1000)? })
            })
        })?;
        Result::<_>::Ok(all.pop())
    };
    // Overlapping rows are unaligned, and are not copied.
    let alone = [1024, 1].map(|stride| last_launches(&[stride]).unwrap());
    assert_ne!(alone[0], alone[1]);
    assert_eq!([last_launches(&[1, 1024])?, last_launches(&[1024, 1])?], alone);
    Ok(())
}

#[test]
fn the_callers_scratch_is_used_if_it_is_enough_and_only_within_its_bounds() -> Result<()> {
    let stream = stream();
    let (kernel, example) = (Product::load(stream.device())?, Example::new(&stream, 1)?);
    let wanted = kernel.scratch_bytes(&example.arguments(&mut stream.zeros(M * N)?)?);
    for given in [wanted, wanted - 1, 0] {
        let (mut d, mut memory) = (stream.zeros(M * N)?, stream.upload(&vec![0xff; wanted + 2])?);
        let scratch: SliceMut<'_, u8> = memory.slice_mut(1..1 + given)?;
        kernel.launch_with_scratch(&stream, example.arguments(&mut d)?, scratch)?;
        assert_eq!(stream.download(&d)?, example.expected);
        let memory = stream.download(&memory)?;
        assert_eq!([memory[0], memory[wanted + 1]], [0xff; 2]);
        assert_eq!(memory.iter().any(|&byte| byte != 0xff), given == wanted);
    }
    Ok(())
}

#[test]
fn batches_are_copied_and_a_shared_factor_stays_shared() -> Result<()> {
    let stream = stream();
    let (kernel, example) = (Product::load(stream.device())?, Example::new(&stream, 3)?);
    let mut d = stream.zeros(3 * M * N)?;
    assert_eq!(kernel.scratch_bytes(&example.arguments(&mut d)?), (3 * M + N) * 2 * 192 + 256);
    kernel.launch(&stream, example.arguments(&mut d)?)?;
    assert_eq!(stream.download(&d)?, example.expected);
    Ok(())
}

#[test]
fn concurrent_launches_share_no_scratch() {
    let device = Device::from_env().unwrap();
    let kernel = Product::load(&device).unwrap();
    let rounds = if device.multiprocessors() > 16 { 20 } else { 1 };
    thread::scope(|scope| {
        for index in 0..8 {
            let (stream, kernel) = (device.stream().unwrap(), &kernel);
            scope.spawn(move || {
                (0..rounds).for_each(|round| {
                    check(&stream, kernel, "Product", Case([M + index, N + round, K], [1; 3], [Unaligned; 3]))
                })
            });
        }
    });
}

#[test]
#[ignore = "needs a GPU"]
fn a_launch_with_pooled_scratch_is_captured_and_replayed() -> Result<()> {
    let stream = stream();
    let (kernel, example, mut d) = (Product::load(stream.device())?, Example::new(&stream, 1)?, stream.zeros(M * N)?);
    let cuda = cuda_stream(&stream).unwrap();
    cuda.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL).unwrap();
    (0..2).try_for_each(|_| kernel.launch(&stream, example.arguments(&mut d)?))?;
    let graph = cuda.end_capture(CUgraphInstantiate_flags(0)).unwrap().unwrap();
    for _ in 0..3 {
        stream.upload_into(&[bf16::NAN; M * N], &mut d)?;
        graph.launch().unwrap();
        assert_eq!(stream.download(&d)?, example.expected);
    }
    Ok(())
}
