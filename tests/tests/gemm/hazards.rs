//! The ways in which GEMM libraries have gone wrong.

use std::{mem, thread};

use tile_cuda::__private::each_candidate;
use tile_cuda::cudarc_0_19::cuda_stream;
use tile_cuda::cudarc_0_19::cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use tile_cuda::prelude::*;
use tile_cuda::{Result, Slice};

use crate::harness::{Case, Placing, check, each_affordable};
use crate::specs::{Pinned, Product};

fn stream() -> Stream {
    Device::from_env().unwrap().stream().unwrap()
}

fn noise(count: usize, seed: u64) -> Vec<bf16> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| bf16::from_f32(random.f32() - 0.5)).collect()
}

#[test]
fn a_small_product_is_right_wherever_its_buffers_start() -> Result<()> {
    let stream = stream();
    let kernel = Pinned::load(stream.device())?;
    for start in [0, 1] {
        let counting = |count| (-(start as i32)..count).map(|value| f16::from_f32(value as f32)).collect::<Vec<_>>();
        let (a, b, mut d) = (stream.upload(&counting(6))?, stream.upload(&counting(12))?, stream.zeros(8 + start)?);
        let (a, b) = (a.slice(start..)?.matrix(2, 3)?, b.slice(start..)?.matrix(3, 4)?);
        kernel.launch(&stream, Pinned { a, b, d: d.slice_mut(start..)?.matrix_mut(2, 4)? })?;
        assert_eq!(stream.download(&d)?[start..], [20.0, 23.0, 26.0, 29.0, 56.0, 68.0, 80.0, 92.0]);
    }
    Ok(())
}

#[test]
fn the_rows_of_a_factor_may_overlap_or_repeat() -> Result<()> {
    let stream = stream();
    let counting: Vec<_> = (0..32).map(|value| bf16::from_f32(value as f32)).collect();
    let (a, b) = (stream.upload(&counting)?, stream.upload(&[bf16::ONE; 16])?);
    for (_, kernel) in each_candidate(&Product::load(stream.device())?) {
        for (stride, expected) in [(0, [120.0, 120.0, 120.0]), (8, [120.0, 248.0, 376.0])] {
            let mut d = stream.zeros(3)?;
            kernel.launch(
                &stream,
                Product { a: a.strided_matrix(3, 16, stride)?, b: b.matrix(16, 1)?, d: d.matrix_mut(3, 1)? },
            )?;
            assert_eq!(stream.download(&d)?, expected.map(bf16::from_f32));
        }
    }
    Ok(())
}

#[test]
fn repeated_runs_give_identical_bits() -> Result<()> {
    let stream = stream();
    // The emulator orders its warps differently each time, so a few runs there are worth many on a GPU.
    let on_card = stream.device().multiprocessors() > 16;
    let (runs, [m, n, k]) = if on_card { (200, [1100, 2100, 1000]) } else { (3, [140, 260, 328]) };
    let (a, b) = (stream.upload(&noise(m * k, 1))?, stream.upload(&noise(k * n, 2))?);
    for (candidate, kernel) in each_affordable(&Product::load(stream.device())?, &stream) {
        let run = || {
            let mut d = stream.zeros(m * n)?;
            kernel.launch(&stream, Product { a: a.matrix(m, k)?, b: b.matrix(k, n)?, d: d.matrix_mut(m, n)? })?;
            stream.download(&d)
        };
        let first = run()?;
        for _ in 1..runs {
            let same = bytemuck::cast_slice::<_, u8>(&run()?) == bytemuck::cast_slice::<_, u8>(&first);
            assert!(same, "{} gave different bits", candidate.entry);
        }
    }
    Ok(())
}

#[test]
fn a_launch_sees_what_the_launch_before_it_wrote() -> Result<()> {
    check_chain(|_, launches| launches().map(|()| 1))
}

#[test]
#[ignore = "needs a GPU"]
fn launches_are_captured_in_a_graph_and_replayed() -> Result<()> {
    check_chain(|stream, launches| {
        let cuda = cuda_stream(stream).unwrap();
        stream.synchronize()?;
        cuda.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL).unwrap();
        launches()?;
        let graph = cuda.end_capture(CUgraphInstantiate_flags(0)).unwrap().unwrap();
        (0..20).for_each(|_| graph.launch().unwrap());
        stream.synchronize().map(|()| 20)
    })
}

/// Each product reads the one before. `queue` says how many times it ran the launches that it is given.
fn check_chain(queue: impl Fn(&Stream, &mut dyn FnMut() -> Result<()>) -> Result<usize>) -> Result<()> {
    const TURNS: usize = 6;
    const SIDE: usize = 192;
    let stream = stream();
    let kernel = Product::load(stream.device())?;
    // Column j of B picks column j + 1 of A, so each product turns the rows of A by one.
    let turn: Vec<_> = (0..SIDE * SIDE).map(|at| bf16::from(u8::from(at % SIDE == (at / SIDE + 1) % SIDE))).collect();
    let (mut expected, turn) = (noise(SIDE * SIDE, 3), stream.upload(&turn)?);
    let (mut from, mut to) = (stream.upload(&expected)?, stream.zeros(SIDE * SIDE)?);
    let turns = queue(&stream, &mut || {
        for _ in 0..TURNS {
            let (a, b) = (from.matrix(SIDE, SIDE)?, turn.matrix(SIDE, SIDE)?);
            kernel.launch(&stream, Product { a, b, d: to.matrix_mut(SIDE, SIDE)? })?;
            mem::swap(&mut from, &mut to);
        }
        Ok(())
    })? * TURNS;
    expected.chunks_mut(SIDE).for_each(|row| row.rotate_left(turns));
    assert!(stream.download(&from)? == expected);
    Ok(())
}

#[test]
fn tuning_leaves_the_output_alone_and_gives_a_kernel_that_is_right_at_any_size() -> Result<()> {
    let stream = stream();
    let mut kernel = Product::load(stream.device())?;
    let shapes = [[70, 90, 1024], [3, 200, 131]];
    for [m, n, k] in shapes {
        let (a, b, before) = (stream.upload(&noise(m * k, 1))?, stream.upload(&noise(k * n, 2))?, noise(m * n, 3));
        let mut d = stream.upload(&before)?;
        kernel = kernel.tune(&stream, Product { a: a.matrix(m, k)?, b: b.matrix(k, n)?, d: d.matrix_mut(m, n)? })?;
        assert!(stream.download(&d)? == before);
    }
    for shape in shapes.into_iter().chain([[33, 9, 40]]) {
        for placing in [Placing::Packed, Placing::Unaligned] {
            check(&stream, &kernel, "tuned", Case(shape, [1; 3], [placing; 3]));
        }
    }
    Ok(())
}

#[test]
fn eight_threads_launch_one_kernel_on_their_own_streams() {
    let device = Device::from_env().unwrap();
    let kernel = Product::load(&device).unwrap();
    thread::scope(|scope| {
        for index in 0..8 {
            let (stream, kernel) = (device.stream().unwrap(), &kernel);
            scope.spawn(move || {
                check(&stream, kernel, "Product", Case([70 + index, 90, 136], [1; 3], [Placing::Aligned; 3]))
            });
        }
    });
}

#[test]
#[ignore = "needs a GPU"]
fn many_tiles_and_more_than_65535_batches_work() {
    let stream = stream();
    let routes = each_candidate(&Product::load(stream.device()).unwrap());
    thread::scope(|scope| {
        for (candidate, kernel) in routes.iter().filter(|(candidate, _)| candidate.most_splits == 1) {
            let check = |case| check(&stream, kernel, candidate.entry, case);
            scope.spawn(move || check(Case([2100, 2200, 8], [1; 3], [Placing::Aligned; 3])));
            scope.spawn(move || check(Case([2, 3, 8], [70_000; 3], [Placing::Aligned; 3])));
        }
    });
}

/// A and D have more than 2³¹ elements, and more than 65535 tiles along M.
#[test]
#[ignore = "needs a GPU"]
fn matrices_past_two_billion_elements_work() -> Result<()> {
    const M: usize = (1 << 25) + 3;
    let stream = stream();
    let (row, b) = (vec![bf16::ONE; 64], stream.upload(&vec![bf16::ONE; 64 * 64])?);
    let mut a = stream.zeros(M * 64)?;
    stream.upload_into(&row, a.slice_mut((M - 1) * 64..)?)?;
    for (candidate, kernel) in each_candidate(&Product::load(stream.device())?) {
        let mut d = stream.zeros(M * 64)?;
        kernel.launch(&stream, Product { a: a.matrix(M, 64)?, b: b.matrix(64, 64)?, d: d.matrix_mut(M, 64)? })?;
        let is_all = |rows: Slice<'_, bf16>, value| {
            stream.download(rows).map(|all| all.iter().all(|found| found.to_f32() == value))
        };
        assert!(is_all(d.slice((M - 1) * 64..)?, 64.0)?, "{}", candidate.entry);
        assert!(is_all(d.slice(..1024)?, 0.0)?, "{}", candidate.entry);
    }
    Ok(())
}
