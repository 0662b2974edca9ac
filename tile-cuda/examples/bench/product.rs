//! Checking and timing a plain product, D = A·B.

use anyhow::{Context, Result};
use rayon::prelude::*;
use tile_cuda::{Buffer, Element, Matrix, MatrixLayout, MatrixMut, Slice, SliceMut, Stream};

use crate::check::{self, Output};
use crate::cublas::{Algorithm, Cublas, Problem};
use crate::inputs::{Operand, Real};
use crate::report::Timing;
use crate::timing::{Contender, Timer};
use crate::{Bench, Outcome};

/// The seconds spent on choosing the peer's algorithm, and on racing against it.
const CHOOSING: f64 = 0.1;
const RACING: f64 = 0.4;

pub(crate) fn run<T: Real, U: Real, A: MatrixLayout, B: MatrixLayout, D: MatrixLayout>(
    bench: &Bench,
    shape: &[usize],
    outcome: &mut Outcome,
    launch: impl for<'a> Fn(Matrix<'a, T, A>, Matrix<'a, T, B>, MatrixMut<'a, U, D>) -> tile_cuda::Result<()>,
) -> Result<()> {
    let (stream, [m, n, k]) = (&bench.stream, shape.try_into()?);
    let row_major = [is_row_major::<A>(), is_row_major::<B>(), is_row_major::<D>()];
    let timer = bench.timer.as_ref().filter(|_| !shape.contains(&0));
    let sets = timer.map_or(1, |timer| timer.sets((m + n) * k * size_of::<T>() + m * n * size_of::<U>()));

    let (rows, columns) = (Operand::<T>::new(1, m, k), Operand::<T>::new(2, n, k));
    let poison: Vec<_> = rayon::iter::repeat_n(U::round(f64::NAN), m * n).collect();
    let a = Sets::upload(stream, &rows.elements(row_major[0]), sets)?;
    let b = Sets::upload(stream, &columns.elements(!row_major[1]), sets)?;
    let mut d = Sets::upload(stream, &poison, sets)?;
    let ours = |d: &mut Sets<U>, set| {
        Ok(launch(a.get(set)?.matrix(m, k)?, b.get(set)?.matrix(k, n)?, d.get_mut(set)?.matrix_mut(m, n)?)?)
    };

    ours(&mut d, 0)?;
    let result = stream.download(d.get(0)?)?;
    let steps = if row_major[2] { [n, 1] } else { [1, m] };
    outcome.error = Some(check::product(&rows, &columns, &Output { elements: &result, steps })?);
    let Some(timer) = timer else { return Ok(()) };

    let cublas = Cublas::new(timer.stream(), Problem { shape: [m, n, k], input: T::TYPE, output: U::TYPE, row_major })?;
    let addresses = |set| Ok([a.get(set)?.address(), b.get(set)?.address(), d.get(set)?.address()]);
    let addresses: Vec<_> = (0..sets).map(addresses).collect::<Result<_>>()?;
    // SAFETY: those are the problem's matrices, `Sets` aligns them, and they outlive the stream's work.
    let peer = |algorithm: &Algorithm, set: usize| unsafe { cublas.launch(algorithm, addresses[set]) };
    let algorithm = fastest(timer, cublas.algorithms()?, &peer, sets)?;

    stream.upload_into(&poison, d.get_mut(0)?)?;
    peer(&algorithm, 0)?;
    check::agree(&result, &stream.download(d.get(0)?)?, k)?;

    let mut contenders: [Contender<'_>; 2] = [Box::new(|set| ours(&mut d, set)), Box::new(|set| peer(&algorithm, set))];
    let micros = timer.race(&mut contenders, sets, RACING)?;
    let work = 2e-12 * m as f64 * n as f64 * k as f64;
    outcome.timing =
        Some(Timing { micros: micros[0], peer: algorithm.to_string(), peer_micros: micros[1], work, rate: "TFLOP/s" });
    Ok(())
}

fn fastest(
    timer: &Timer,
    mut algorithms: Vec<Algorithm>,
    launch: &impl Fn(&Algorithm, usize) -> Result<()>,
    sets: usize,
) -> Result<Algorithm> {
    // The heuristic can offer an algorithm that then refuses to run.
    algorithms.retain(|algorithm| matches!(algorithm, Algorithm::GemmEx) || launch(algorithm, 0).is_ok());
    let mut contenders: Vec<_> =
        algorithms.iter().map(|algorithm| Box::new(move |set| launch(algorithm, set)) as Contender<'_>).collect();
    let micros = timer.race(&mut contenders, sets, CHOOSING).context("the peer failed")?;
    let best = algorithms.iter().zip(micros).min_by(|(_, left), (_, right)| left.total_cmp(right));
    Ok(*best.context("the peer has no algorithm")?.0)
}

fn is_row_major<L: MatrixLayout>() -> bool {
    L::offset([0, 1], 2) == 1
}

/// Copies of one argument, each aligned as an allocation of its own would be.
struct Sets<T> {
    buffer: Buffer<T>,
    len: usize,
    pitch: usize,
}

impl<T: Element<Storage = T>> Sets<T> {
    fn upload(stream: &Stream, elements: &[T], count: usize) -> Result<Self> {
        let (len, pitch) = (elements.len(), elements.len().next_multiple_of(256));
        let mut sets = Self { buffer: stream.zeros(pitch * count)?, len, pitch };
        (0..count).try_for_each(|set| stream.upload_into(elements, sets.get_mut(set)?))?;
        Ok(sets)
    }

    fn get(&self, set: usize) -> tile_cuda::Result<Slice<'_, T>> {
        self.buffer.slice(set * self.pitch..set * self.pitch + self.len)
    }

    fn get_mut(&mut self, set: usize) -> tile_cuda::Result<SliceMut<'_, T>> {
        self.buffer.slice_mut(set * self.pitch..set * self.pitch + self.len)
    }
}
