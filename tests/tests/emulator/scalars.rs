//! Conversions, `prmt` and the integer built-ins.

use tile_cuda::{Device, bf16, f16};

use crate::harness::{Kernel, assert_compiles_for_a_gpu, assert_same, random_words};

const KERNEL: &str = include_str!("kernels/scalars.cu");
/// One for each f16.
const THREADS: usize = 1 << 16;

twins!(scalar_instructions);

#[test]
fn compiles_for_a_gpu() {
    assert_compiles_for_a_gpu(KERNEL);
}

fn scalar_instructions(device: &Device) -> Vec<u32> {
    let mut input = random_words(1, 3 * THREADS);
    for (index, words) in input.chunks_mut(3).enumerate() {
        // Random bits are seldom ties, or in f16's range.
        let here = f16::from_bits(index as u16).to_f32();
        let tie = (here + f16::from_bits((index as u16).wrapping_add(1)).to_f32()) / 2.0;
        words[1] =
            if index % 2 == 0 { tie.to_bits().wrapping_add(words[1] % 3).wrapping_sub(1) } else { tie.to_bits() };
        if index % 4 == 0 {
            words[0] = words[0] & 0xFFFF_0000 | 0x8000;
        }
    }
    for (words, edge) in input.chunks_mut(3).zip([65520.0, 65519.996, f32::MAX, f32::NEG_INFINITY, -0.0, 2.5, -3.5]) {
        words[0] = f32::to_bits(edge);
    }
    let mut kernel = Kernel::load(device, KERNEL, 256, 0).unwrap();
    kernel.blocks[0] = THREADS as u32 / 256;
    let expected: Vec<u32> = input.chunks(3).enumerate().flat_map(|(index, words)| expect(index, words)).collect();
    let output = kernel.run(0, &input, expected.len()).unwrap();
    assert_same("13 results a thread", &output, &expected);
    output
}

fn expect(index: usize, words: &[u32]) -> [u32; 13] {
    let (a, b, c) = (words[0], words[1], words[2]);
    let (x, y, widened) = (f32::from_bits(a), f32::from_bits(b), f16::from_bits(index as u16).to_f32());
    let pack = |narrow: fn(f32) -> u16| {
        let [low, high] = [x, y].map(|value| if value.is_nan() { 0x7FFF } else { u32::from(narrow(value)) });
        low | high << 16
    };
    let pair = u64::from(b) << 32 | u64::from(a);
    let permute = |selector: u32| {
        u32::from_le_bytes([0, 4, 8, 12].map(|shift| {
            let byte = pair.to_le_bytes()[(selector >> shift & 7) as usize];
            if selector >> shift & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 }
        }))
    };
    let lowest = (a << (c % 32)).trailing_zeros();
    [
        pack(|value| f16::from_f32(value).to_bits()),
        pack(|value| bf16::from_f32(value).to_bits()),
        if widened.is_nan() { 1 } else { widened.to_bits() },
        permute(c),
        permute(c & 0x7777),
        x.round_ties_even() as i32 as u32,
        x as u32,
        a.count_ones() | (a >> (c % 32)).leading_zeros() << 8 | ((lowest + 1) % 33) << 16,
        a.reverse_bits(),
        ((u64::from(a) * u64::from(b)) >> 32) as u32,
        (pair << (c % 32) >> 32) as u32,
        (pair >> (c % 32)) as u32,
        (a as i32).min(b as i32) as u32 ^ a.max(c),
    ]
}
