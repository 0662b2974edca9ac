//! The number formats of the tensor cores, and the manual's fragments as CuTe prints them.

use std::sync::LazyLock;

use fastrand::Rng;
use serde::Deserialize;
use tile_cuda::{bf16, f16};

/// A format, by its name in PTX.
#[derive(Clone, Copy)]
pub(crate) struct Format(pub(crate) &'static str);

impl Format {
    pub(crate) fn bits(self) -> usize {
        match self.0 {
            "e4m3" | "e5m2" => 8,
            name => name.trim_start_matches(char::is_alphabetic).parse().unwrap(),
        }
    }

    pub(crate) fn is_integer(self) -> bool {
        self.0 == "b1" || self.0.starts_with(['s', 'u'])
    }

    /// The format of its sums.
    pub(crate) fn sum(self) -> Self {
        match self.0 {
            "f64" => self,
            _ if self.is_integer() => Self("s32"),
            _ => Self("f32"),
        }
    }

    /// The C++ type of a register that holds it, and that register's constraint in `asm`.
    pub(crate) fn register(self) -> (&'static str, char) {
        match self.0 {
            "f64" => ("f64", 'd'),
            "f32" => ("f32", 'f'),
            _ => ("u32", 'r'),
        }
    }

    pub(crate) fn decode(self, code: u64) -> f64 {
        let sign = if code >> (self.bits() - 1) & 1 == 1 { -1.0 } else { 1.0 };
        match self.0 {
            "f64" => f64::from_bits(code),
            "f32" => f32::from_bits(code as u32).into(),
            "tf32" => f32::from_bits(code as u32 >> 13 << 13).into(),
            "f16" => f16::from_bits(code as u16).into(),
            "bf16" => bf16::from_bits(code as u16).into(),
            "e5m2" => f16::from_bits((code as u16) << 8).into(),
            "e4m3" => match (code as i32 >> 3 & 15, (code & 7) as f64) {
                (15, 7.0) => f64::NAN,
                (0, fraction) => sign * fraction / 512.0,
                (exponent, fraction) => sign * (8.0 + fraction) * 2f64.powi(exponent - 10),
            },
            name if name.starts_with('s') && sign < 0.0 => code as f64 - 2f64.powi(self.bits() as i32),
            _ => code as f64,
        }
    }

    /// The code of a value that the format holds exactly, or for the wider floats nearly.
    pub(crate) fn encode(self, value: f64) -> u64 {
        match self.0 {
            "f64" => value.to_bits(),
            "f32" | "tf32" => (value as f32).to_bits().into(),
            "f16" => f16::from_f64(value).to_bits().into(),
            "bf16" => bf16::from_f64(value).to_bits().into(),
            "e4m3" | "e5m2" => (0..256).find(|&code| self.decode(code) == value).unwrap(),
            _ => value as i64 as u64 & self.mask(),
        }
    }

    pub(crate) fn random_finite(self, random: &mut Rng) -> u64 {
        std::iter::repeat_with(|| random.u64(..) & self.mask()).find(|&code| self.decode(code).is_finite()).unwrap()
    }

    /// Codes whose products sum exactly, in any order: any integers, or floats that are small whole numbers.
    pub(crate) fn random_exact(self, random: &mut Rng, count: usize) -> Vec<u64> {
        if self.is_integer() {
            return (0..count).map(|_| random.u64(..) & self.mask()).collect();
        }
        let codes: Vec<_> = (-7..=7).map(|value| self.encode(value.into())).collect();
        // The low bits of a tf32 must make no difference.
        let ignored = if self.0 == "tf32" { 0x1FFF } else { 0 };
        (0..count).map(|_| codes[random.usize(..codes.len())] | random.u64(..) & ignored).collect()
    }

    pub(crate) fn pack(self, codes: &[u64]) -> Vec<u32> {
        if self.bits() == 64 {
            return bytemuck::pod_collect_to_vec(codes);
        }
        let word = |codes: &[u64]| codes.iter().rev().fold(0, |word, code| word << self.bits() | code) as u32;
        codes.chunks(32 / self.bits()).map(word).collect()
    }

    fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }
}

#[derive(Deserialize)]
struct Fragment {
    atom: String,
    operand: String,
    coords: Vec<Vec<[usize; 2]>>,
}

/// The [row, column] of each value of each thread in turn. A smaller shape's fragment is that part of `atom`'s.
pub(crate) fn fragment(atom: &str, operand: &str, [rows, columns]: [usize; 2]) -> Vec<[usize; 2]> {
    static TABLE: LazyLock<Vec<Fragment>> = LazyLock::new(|| {
        let lines = include_str!("../../tables/mma_fragments.jsonl").lines();
        lines.map(|line| serde_json::from_str(line).unwrap()).collect()
    });
    let found = TABLE.iter().find(|fragment| fragment.atom.starts_with(atom) && fragment.operand == operand).unwrap();
    found.coords.iter().flatten().copied().filter(|&[row, column]| row < rows && column < columns).collect()
}

/// For `asm`: `{%first, ...}`, and the constraints that go with it.
pub(crate) fn operands(array: &str, mode: &str, format: Format, first: usize, count: usize) -> (String, String) {
    let constraint = format.register().1;
    let numbers: Vec<_> = (first..first + count).map(|number| format!("%{number}")).collect();
    let constraints: Vec<_> = (0..count).map(|index| format!("\"{mode}{constraint}\"({array}[{index}])")).collect();
    (format!("{{{}}}", numbers.join(", ")), constraints.join(", "))
}
