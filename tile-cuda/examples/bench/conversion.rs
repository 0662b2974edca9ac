//! Checking and timing a conversion of a row-major matrix to columns, or to groups of them.

use anyhow::{Result, bail};
use cudarc::driver::result::memcpy_dtod_async;
use rayon::prelude::*;
use tile_cuda::{Element, Matrix, MatrixLayout, MatrixMut, RowMajor};

use crate::inputs::random;
use crate::report::Timing;
use crate::sets::{PITCH_BYTES, Sets};
use crate::timing::{Contender, RACING};
use crate::{Bench, Outcome};

const SEED: u64 = 4;
/// In a graph, the driver gives a larger copy to a copy engine, which on an H100 is a fifth slower.
const PIECE_BYTES: usize = 256 << 20;

/// `group` is the number of columns that the destination interleaves.
pub(crate) fn run<T: Element, L: MatrixLayout>(
    bench: &Bench,
    group: usize,
    shape: &[usize],
    outcome: &mut Outcome,
    launch: impl for<'a> Fn(Matrix<'a, T, RowMajor>, MatrixMut<'a, T, L>) -> tile_cuda::Result<()>,
) -> Result<()> {
    let (stream, [m, n]) = (&bench.stream, shape.try_into()?);
    let timer = bench.timer.as_ref().filter(|_| !shape.contains(&0));
    let bytes = (m * n * T::TYPE.bits()).div_ceil(8);
    let sets = timer.map_or(1, |timer| timer.sets(2 * bytes));

    // Each element starts as the complement of what it should become, and the last group's padding as 0.
    let converted = |flip: u64| {
        packed::<T>(m * n.next_multiple_of(group), |index| {
            let (row, column) = (index / group % m, index / (group * m) * group + index % group);
            if column < n { random(SEED, row * n + column) ^ flip } else { 0 }
        })
    };
    let source = Sets::<T>::upload(stream, &packed::<T>(m * n, |index| random(SEED, index)), sets)?;
    let mut destination = Sets::upload(stream, &converted(!0), sets)?;
    let ours = |destination: &mut Sets<T>, set| {
        Ok(launch(source.get(set)?.matrix(m, n)?, destination.get_mut(set)?.matrix_mut(m, n)?)?)
    };

    ours(&mut destination, 0)?;
    let (found, expected) = (stream.download(destination.get(0)?)?, converted(0));
    let [found, expected] = [&found, &expected].map(|storage| bytemuck::cast_slice::<_, u8>(storage));
    if found != expected {
        let at = found.iter().zip(expected).take_while(|(found, expected)| found == expected).count();
        bail!("byte {at} of the destination is {:#04x}, but should be {:#04x}", found[at], expected[at]);
    }
    outcome.error = Some(0.0);
    let Some(timer) = timer else { return Ok(()) };

    let addresses = |set| Ok([source.get(set)?.address(), destination.get(set)?.address()]);
    let addresses: Vec<_> = (0..sets).map(addresses).collect::<Result<_>>()?;
    // A copy of a ragged size is slower too.
    let whole = bytes.next_multiple_of(PITCH_BYTES);
    let peer = |set: usize| {
        let [from, to] = addresses[set];
        (0..whole).step_by(PIECE_BYTES).try_for_each(|done| {
            let (to, from, piece) = (to + done as u64, from + done as u64, PIECE_BYTES.min(whole - done));
            // SAFETY: both sets have room for `whole`, and outlive the stream's work.
            Ok(unsafe { memcpy_dtod_async(to, from, piece, timer.stream().cu_stream()) }?)
        })
    };
    let mut contenders: [Contender<'_>; 2] = [Box::new(|set| ours(&mut destination, set)), Box::new(peer)];
    let micros = timer.race(&mut contenders, sets, RACING)?;
    let (peer, work) = ("device copy".to_owned(), 2e-9 * bytes as f64);
    outcome.timing =
        Some(Timing { micros: micros[0], peer, peer_micros: micros[1], peer_error: None, work, rate: "GB/s" });
    Ok(())
}

/// `len` elements of at most 64 bits, each the low bits of `value(index)`.
fn packed<T: Element>(len: usize, value: impl Fn(usize) -> u64 + Sync) -> Vec<T::Storage> {
    let (bits, size) = (T::TYPE.bits(), size_of::<T::Storage>());
    let per_storage = 8 * size / bits;
    let storage = |at: usize| {
        let indices = (at * per_storage..len.min((at + 1) * per_storage)).rev();
        let word =
            indices.fold(0, |word: u64, index| word.unbounded_shl(bits as u32) | value(index) & !0 >> (64 - bits));
        bytemuck::pod_read_unaligned(&word.to_le_bytes()[..size])
    };
    (0..len.div_ceil(per_storage)).into_par_iter().map(storage).collect()
}
