//! Shuffles, votes, `ldmatrix`, `stmatrix`, `cp.async`, atomics and `__shared__` variables.

use tile_cuda::Device;

use crate::harness::{Kernel, assert_compiles_for_a_gpu, assert_same, random_words};

const KERNEL: &str = include_str!("kernels/warps.cu");

/// The kernel's `Case`.
#[derive(Clone, Copy, Debug)]
enum Case {
    Shuffles,
    LoadMatrices,
    StoreMatrices,
    Copies,
    Atomics,
    SharedVariables,
}

twins!(shuffles_and_votes, ldmatrix, stmatrix, cp_async, atomics, shared_variables);

#[test]
fn compiles_for_a_gpu() {
    assert_compiles_for_a_gpu(KERNEL);
}

fn check(device: &Device, case: Case, blocks: u32, input: &[u32], expected: &[u32]) -> Vec<u32> {
    let mut kernel = Kernel::load(device, KERNEL, 64, 2048).unwrap();
    kernel.blocks[0] = blocks;
    let output = kernel.run(case as u32, input, expected.len()).unwrap();
    assert_same(&format!("{case:?}"), &output, expected);
    output
}

fn shuffles_and_votes(device: &Device) -> Vec<u32> {
    let input = random_words(2, 128);
    let mut expected = Vec::new();
    for thread in 0..64 {
        let (warp, lane) = (&input[thread / 32 * 32..][..32], thread % 32);
        for width in [32, 16, 8, 4] {
            let (step, place) = (input[64 + width] as usize % 31 + 1, lane % width);
            let delta = step % width;
            expected.push(warp[lane - place + warp[lane] as usize % width]);
            expected.push(warp[if place >= delta { lane - delta } else { lane }]);
            expected.push(warp[if place + delta < width { lane + delta } else { lane }]);
            expected.push(warp[if (lane ^ step) / width <= lane / width { lane ^ step } else { lane }]);
        }
        let half = &warp[lane / 16 * 16..][..16];
        let (any, all) = (half.iter().any(|value| value % 16 == 0), half.iter().all(|value| value % 16 != 1));
        expected.push(warp[lane ^ 1]);
        expected.push((0..32).map(|voter| (warp[voter] % 2) << voter).sum());
        expected.push(u32::from(any) | u32::from(all) << 1);
        expected.push(input[..64].iter().map(|value| value % 2).sum());
    }
    check(device, Case::Shuffles, 1, &input, &expected)
}

/// 64 rows of eight 16-bit values, then a permutation of them.
fn matrix_input() -> Vec<u32> {
    let mut rows: Vec<u32> = (0..64).collect();
    fastrand::Rng::with_seed(3).shuffle(&mut rows);
    [random_words(4, 256), rows].concat()
}

/// Which 16-bit value of shared memory is that half of the register that `thread` has for `matrix`.
fn matrix_place(input: &[u32], thread: usize, matrix: usize, half: usize, transposed: bool) -> usize {
    let (group, column) = (thread % 32 / 4, thread % 4 * 2 + half);
    let (row, column) = if transposed { (column, group) } else { (group, column) };
    8 * input[256 + thread / 32 * 32 + 8 * matrix + row] as usize + column
}

fn ldmatrix(device: &Device) -> Vec<u32> {
    let input = matrix_input();
    let values: &[u16] = bytemuck::cast_slice(&input);
    let mut expected = Vec::new();
    for thread in 0..64 {
        for transposed in [false, true] {
            for matrix in [1, 2, 4].into_iter().flat_map(|matrices| 0..matrices) {
                expected.extend([0, 1].map(|half| values[matrix_place(&input, thread, matrix, half, transposed)]));
            }
        }
    }
    check(device, Case::LoadMatrices, 1, &input, &bytemuck::pod_collect_to_vec(&expected))
}

fn stmatrix(device: &Device) -> Vec<u32> {
    let input = matrix_input();
    let mut expected = [0; 1024];
    for (index, &value) in bytemuck::cast_slice::<_, u16>(&input[..256]).iter().enumerate() {
        expected[matrix_place(&input, index / 8, index / 2 % 4, index % 2, false)] = value;
        expected[512 + matrix_place(&input, index / 8, index / 2 % 4, index % 2, true)] = value;
    }
    check(device, Case::StoreMatrices, 1, &input, &bytemuck::pod_collect_to_vec(&expected))
}

fn cp_async(device: &Device) -> Vec<u32> {
    let input = random_words(5, 256);
    let mut expected = Vec::new();
    for (thread, source) in bytemuck::cast_slice::<_, u8>(&input).chunks(16).enumerate() {
        for bytes in [16, 8, 4] {
            expected.extend((0..bytes).map(|byte| if byte < thread % (bytes + 1) { source[byte] } else { 0 }));
        }
        expected.extend((thread as u32).to_le_bytes());
    }
    check(device, Case::Copies, 1, &input, &bytemuck::pod_collect_to_vec(&expected))
}

fn atomics(device: &Device) -> Vec<u32> {
    let input = random_words(6, 256);
    let values = || input.iter().copied();
    let sum: u64 = values().map(u64::from).sum();
    let mut expected = vec![
        sum as u32,
        values().fold(0, |all, value| all ^ value),
        values().max().unwrap(),
        values().map(|value| value as i32).min().unwrap() as u32,
        sum as u32,
        (sum >> 32) as u32,
        values().map(|value| (value % 256) as f32).sum::<f32>().to_bits(),
    ];
    expected.extend([256, 3 * 256, 5 * 255, 5, 0]);
    expected.extend([u32::MAX; 8]);
    check(device, Case::Atomics, 4, &input, &expected)
}

fn shared_variables(device: &Device) -> Vec<u32> {
    let input = random_words(7, 3 * 64);
    let reversed = input.chunks(64).flat_map(|block| {
        let sum = block.iter().copied().fold(0, u32::wrapping_add);
        block.iter().rev().map(move |value| value ^ sum)
    });
    check(device, Case::SharedVariables, 3, &input, &reversed.collect::<Vec<_>>())
}
