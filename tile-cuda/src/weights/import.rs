//! Reads the tensors of a quantised checkpoint.

use std::ops::Range;

use super::order::{NIBBLES, STRIP};
use super::quantised::Levels;
use super::tensor::{Checked, FLOATS, WORDS};
use super::{Activation, Groups, QuantisedWeights, Tensor};
use crate::{ElementType, Error, Result, u4};

/// How a checkpoint stores a layer. Its `scales` are always `[groups, N]`, of `f16`, `bf16` or `f32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// `checkpoint_format: "gptq"`, or none. `qweight` is `[K/8, N]` and `qzeros` is `[groups, N/8]`, in 32-bit words.
    ///
    /// Each nibble of `qzeros` is one less than its zero point, modulo 16.
    Gptq,
    /// `checkpoint_format: "gptq_v2"`: the same, but `qzeros` holds the zero points themselves.
    GptqV2,
    /// AWQ's `version: "gemm"`. `qweight` is `[K, N/8]` and `qzeros` is `[groups, N/8]`, in 32-bit words.
    Awq,
    /// For the output of any other quantiser: `qweight` is `[K, N]` and `qzeros` is `[groups, N]`, of `u8` up to 15.
    Unpacked,
}

impl<T: Activation> QuantisedWeights<u4, T> {
    /// The weights `scales[g][n] * (qweight[k][n] - qzeros[g][n])` of a checkpoint, where row `k` is in group `g`.
    ///
    /// The scales are rounded to `T`. Fails, naming the tensor, if types or sizes disagree, a group's index is out of
    /// range, or a scale is not finite or makes a weight too large for `T`.
    pub fn import(
        format: Format,
        qweight: Tensor<'_>,
        qzeros: Tensor<'_>,
        scales: Tensor<'_>,
        groups: Groups<'_>,
    ) -> Result<Self> {
        let integers = if format == Format::Unpacked { &[ElementType::U8] } else { WORDS };
        let (qweight, qzeros) = (qweight.check("qweight", integers)?, qzeros.check("qzeros", integers)?);
        let scales = scales.check("scales", FLOATS)?;
        let [rows, columns] = qweight.limited(format.extent(qweight.shape))?;

        let group_of = groups.of_each_row(rows, (scales.shape[0], "groups of `scales`"))?;
        let count = groups.count(rows).unwrap_or(scales.shape[0]);
        let (shape, groups) = (qweight.shape, groups.describe());
        let cause =
            format!("{groups} and a `qweight` of {shape:?}, which in {format:?} is K = {rows} by N = {columns}");
        scales.expect_shape([count, columns], &cause)?;
        if format == Format::Unpacked {
            qzeros.expect_shape([count, columns], &cause)?;
            [qweight, qzeros].iter().try_for_each(expect_nibbles)?;
        } else {
            qzeros.expect_shape([count, columns.div_ceil(NIBBLES)], &cause)?;
        }

        Self::from_strips([rows, columns], &group_of, |strip, values| {
            format.read_values(&qweight, strip.clone(), values);
            let mut levels = vec![[Levels::default(); STRIP]; count];
            for (group, levels) in levels.iter_mut().enumerate() {
                let zeros = format.read_line(&qzeros, group, strip.clone());
                for (lane, column) in strip.clone().enumerate() {
                    let zero = ((zeros >> (4 * lane) & 15) as u8 + u8::from(format == Format::Gptq)) % 16;
                    let scale = scales.float(group * columns + column);
                    levels[lane] = Levels::new(T::nearest(scale), zero).ok_or_else(|| {
                        let fault = if scale.is_finite() { "makes weights too large for" } else { "is not a finite" };
                        Error::argument(format!("`scales`[{group}, {column}] is {scale:?}, which {fault} {}", T::TYPE))
                    })?;
                }
            }
            Ok(levels)
        })
    }
}

impl Format {
    /// `[K, N]` for a `qweight` of this shape.
    fn extent(self, [lines, length]: [usize; 2]) -> [usize; 2] {
        match self {
            Self::Gptq | Self::GptqV2 => [lines.saturating_mul(NIBBLES), length],
            Self::Awq => [lines, length.saturating_mul(NIBBLES)],
            Self::Unpacked => [lines, length],
        }
    }

    /// Fills `values` with the strip's nibbles in each row.
    fn read_values(self, qweight: &Checked<'_, 2>, strip: Range<usize>, values: &mut [u64]) {
        if !matches!(self, Self::Gptq | Self::GptqV2) {
            let rows = values.iter_mut().enumerate();
            return rows.for_each(|(row, values)| *values = self.read_line(qweight, row, strip.clone()));
        }
        for (line, rows) in values.as_chunks_mut::<NIBBLES>().0.iter_mut().enumerate() {
            *rows = [0; NIBBLES];
            for (lane, column) in strip.clone().enumerate() {
                let word = qweight.word(line * qweight.shape[1] + column);
                rows[lane % NIBBLES] |= u64::from(word) << (lane / NIBBLES * 32);
            }
            transpose_nibbles(rows);
        }
    }

    /// The strip's nibbles in one line of a tensor that is packed along N.
    #[inline]
    fn read_line(self, tensor: &Checked<'_, 2>, line: usize, strip: Range<usize>) -> u64 {
        let start = line * tensor.shape[1];
        if self == Self::Unpacked {
            return tensor.bytes[start..][strip].iter().rfold(0, |nibbles, &byte| nibbles << 4 | u64::from(byte));
        }
        let words = start + strip.start / NIBBLES..start + strip.end.div_ceil(NIBBLES);
        let nibbles = words.rfold(0, |nibbles, index| nibbles << 32 | u64::from(tensor.word(index)));
        if self == Self::Awq { interleave_nibbles(nibbles) } else { nibbles }
    }
}

fn expect_nibbles(tensor: &Checked<'_, 2>) -> Result<()> {
    let Some(index) = tensor.bytes.iter().position(|&byte| byte > 15) else { return Ok(()) };
    let (name, place, value) = (tensor.name, [index / tensor.shape[1], index % tensor.shape[1]], tensor.bytes[index]);
    Err(Error::argument(format!("`{name}`{place:?} is {value}, but 4 bits hold at most 15")))
}

/// In each half, puts AWQ's four even columns and four odd ones back in order.
fn interleave_nibbles(nibbles: u64) -> u64 {
    [(8, 0x0000_ff00_0000_ff00), (4, 0x00f0_00f0_00f0_00f0)].into_iter().fold(nibbles, |nibbles, (distance, mask)| {
        let difference = (nibbles ^ nibbles >> distance) & mask;
        nibbles ^ difference ^ difference << distance
    })
}

/// Transposes the 8 by 8 nibbles in the low halves, and those in the high halves.
fn transpose_nibbles(rows: &mut [u64; NIBBLES]) {
    for (side, mask) in [(4, 0x0000_ffff_0000_ffff), (2, 0x00ff_00ff_00ff_00ff), (1, 0x0f0f_0f0f_0f0f_0f0f)] {
        for upper in 0..NIBBLES {
            if upper & side == 0 {
                let difference = (rows[upper] >> (4 * side) ^ rows[upper + side]) & mask;
                rows[upper] ^= difference << (4 * side);
                rows[upper + side] ^= difference;
            }
        }
    }
}
