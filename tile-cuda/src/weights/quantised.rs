//! Quantised weights on the host.

use std::marker::PhantomData;
use std::num::NonZero;
use std::ops::Range;
use std::{array, fmt, panic, thread};

use tile_core::__private::WeightOrder;

use super::groups::Arrangement;
use super::order::{BLOCK_DEPTH, STRIP, pack_block, unpack_block};
use super::{Activation, Axes, PackedWeights};
use crate::{Element, Error, ErrorKind, Result, Stream, u4};

/// Fewer words than this are packed sooner than a thread starts.
const WORDS_PER_THREAD: usize = 1 << 16;

/// A K by N matrix of integers `Q` on the host, with the scales and zero points that make them weights of type `T`.
///
/// It comes from [`import`](Self::import) or [`round_to_nearest`](Self::round_to_nearest), which need no device and
/// use all of the host's cores on a large layer.
#[derive(Clone)]
pub struct QuantisedWeights<Q, T> {
    extent: [usize; 2],
    arrangement: Arrangement,
    /// Already in the kernels' order.
    words: Vec<u32>,
    /// Those of each group, for each strip.
    levels: Vec<StripLevels<T>>,
    integer: PhantomData<Q>,
}

/// The values that one group of one column can take.
#[derive(Clone, Copy, Default)]
pub(super) struct Levels<T> {
    pub(super) scale: T,
    pub(super) zero: u8,
}

type StripLevels<T> = Vec<[Levels<T>; STRIP]>;

impl<T: Activation> Levels<T> {
    /// `None` unless all are finite. Even an unused one must be, since padding multiplies it by zero.
    pub(super) fn new(scale: T, zero: u8) -> Option<Self> {
        let levels = Self { scale, zero };
        levels.value(if zero < 8 { 15 } else { 0 }).into().is_finite().then_some(levels)
    }

    /// The product is exact in `f32`, so it is rounded once, as in a kernel.
    fn value(self, nibble: u8) -> T {
        T::nearest(self.scale.into() * (f32::from(nibble) - f32::from(self.zero)))
    }
}

impl<Q, T> QuantisedWeights<Q, T> {
    /// K: the inputs of the layer.
    pub fn rows(&self) -> usize {
        self.extent[0]
    }

    /// N: the outputs of the layer.
    pub fn columns(&self) -> usize {
        self.extent[1]
    }
}

impl<T: Activation> QuantisedWeights<u4, T> {
    /// `read` is given the columns of a strip. It writes their nibbles in each row, and returns each group's levels.
    pub(super) fn from_strips(
        extent @ [rows, columns]: [usize; 2],
        group_of: &[u32],
        read: impl Fn(Range<usize>, &mut [u64]) -> Result<StripLevels<T>> + Sync,
    ) -> Result<Self> {
        let arrangement = Arrangement::new(group_of)?;
        let [length, lines] = WeightOrder::shapes([columns, arrangement.depth])[0];
        let mut words = zeroed(length * lines)?;

        let pack_strips = |strips: Range<usize>, mut lines: Vec<&mut [u32]>| -> Result<Vec<_>> {
            let mut values = vec![0; rows];
            let pack_strip = |(own, strip)| {
                let levels = read(strip_columns(strip, columns), &mut values)?;
                pack_strip(&arrangement, &values, &mut lines, own);
                Ok(levels)
            };
            strips.enumerate().map(pack_strip).collect()
        };
        let levels = thread::scope(|scope| {
            let mut shares = shares(&mut words, columns.div_ceil(STRIP)).into_iter();
            let own = shares.next();
            let others: Vec<_> = shares.map(|(strips, lines)| scope.spawn(|| pack_strips(strips, lines))).collect();
            let others = others.into_iter().map(|other| other.join().unwrap_or_else(|at| panic::resume_unwind(at)));
            own.map(|(strips, lines)| pack_strips(strips, lines)).into_iter().chain(others).collect::<Result<Vec<_>>>()
        })?;
        Ok(Self { extent, arrangement, words, levels: levels.into_iter().flatten().collect(), integer: PhantomData })
    }

    /// Exactly the values that a kernel multiplies by: each is `scale * (q - zero)`, rounded to `T`.
    pub fn dequantise(&self, axes: Axes) -> Vec<T> {
        let Arrangement { shift, ref groups, .. } = self.arrangement;
        let mut weights = vec![T::default(); self.rows() * self.columns()];
        let [row_step, column_step] = axes.orient([axes.orient(self.extent)[1], 1]);
        for (block, words) in self.words.chunks(WeightOrder::WORDS).enumerate() {
            let (line, strip) = (block / self.levels.len(), block % self.levels.len());
            for (packed, nibbles) in (line * BLOCK_DEPTH..).zip(unpack_block(words)) {
                let Some(row) = self.arrangement.source(packed) else { continue };
                let levels = &self.levels[strip][groups[packed >> shift] as usize];
                for (lane, column) in strip_columns(strip, self.columns()).enumerate() {
                    let nibble = (nibbles >> (4 * lane) & 15) as u8;
                    weights[row * row_step + column * column_step] = levels[lane].value(nibble);
                }
            }
        }
        weights
    }

    /// Copies them to the stream's device, for a `Gemm` to take as `b`.
    pub fn upload(&self, stream: &Stream) -> Result<PackedWeights<u4, T>> {
        PackedWeights::upload(stream, self.extent, &self.arrangement, &self.words, &self.scale_words()?)
    }

    /// A line for each packed group that a block reaches into.
    fn scale_words(&self) -> Result<Vec<u32>> {
        let Arrangement { depth, shift, ref groups, .. } = self.arrangement;
        let lanes: [usize; STRIP] = array::from_fn(|index| WeightOrder::SCALES.offset(index));
        let (strips, lines) = (self.levels.len(), depth.next_multiple_of(BLOCK_DEPTH).div_ceil(1 << shift));
        let mut words = zeroed(lines * strips * STRIP)?;
        for (block, words) in words.chunks_mut(STRIP).enumerate() {
            let levels = groups.get(block / strips).map(|&group| self.levels[block % strips][group as usize]);
            let levels = levels.unwrap_or_default();
            for (word, lane) in words.iter_mut().zip(lanes) {
                *word = WeightOrder::scale_word(T::TYPE, bytemuck::cast(levels[lane].scale), levels[lane].zero);
            }
        }
        Ok(words)
    }
}

fn strip_columns(strip: usize, columns: usize) -> Range<usize> {
    strip * STRIP..columns.min((strip + 1) * STRIP)
}

/// Fills block `block` of each of the `lines` from the rows of a strip.
fn pack_strip(arrangement: &Arrangement, values: &[u64], lines: &mut [&mut [u32]], block: usize) {
    for (line, words) in lines.iter_mut().enumerate() {
        let rows = array::from_fn(|row| arrangement.source(line * BLOCK_DEPTH + row).map_or(0, |row| values[row]));
        pack_block(&rows, &mut words[block * WeightOrder::WORDS..][..WeightOrder::WORDS]);
    }
}

/// For each thread, a range of the `strips` and their part of each line of `words`.
fn shares(words: &mut [u32], strips: usize) -> Vec<(Range<usize>, Vec<&mut [u32]>)> {
    let threads = match words.len() / WORDS_PER_THREAD {
        0 | 1 => 1,
        busy => busy.min(thread::available_parallelism().map_or(1, NonZero::get)),
    };
    let each = strips.div_ceil(threads).max(1);
    let share = |first: usize| (first..strips.min(first + each), Vec::new());
    let mut shares: Vec<_> = (0..strips).step_by(each).map(share).collect();
    for line in words.chunks_mut(strips.max(1) * WeightOrder::WORDS) {
        shares.iter_mut().zip(line.chunks_mut(each * WeightOrder::WORDS)).for_each(|(share, part)| share.1.push(part));
    }
    shares
}

/// Padding can make packed weights far larger than their checkpoint.
fn zeroed(len: usize) -> Result<Vec<u32>> {
    bytemuck::try_zeroed_vec(len)
        .map_err(|()| Error::new(ErrorKind::OutOfMemory, format!("the host has no room for {len} words of weights")))
}

impl<Q: Element, T: Element> fmt::Debug for QuantisedWeights<Q, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "QuantisedWeights({}x{} of {} for {})", self.rows(), self.columns(), Q::TYPE, T::TYPE)
    }
}
