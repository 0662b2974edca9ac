//! Checking and timing a plain product, D = A·B.

use std::cell::RefCell;

use anyhow::Result;
use rayon::prelude::*;
use tile_cuda::{Matrix, MatrixLayout, MatrixMut};

use crate::check::{self, Output};
use crate::cublas::{Algorithm, Cublas, Problem};
use crate::inputs::{Operand, Real};
use crate::sets::Sets;
use crate::{Bench, Outcome};

pub(crate) fn run<T: Real, U: Real, A: MatrixLayout, B: MatrixLayout, D: MatrixLayout>(
    bench: &Bench,
    batches: usize,
    shape: &[usize],
    outcome: &mut Outcome,
    launch: impl for<'a> Fn(Matrix<'a, T, A>, Matrix<'a, T, B>, MatrixMut<'a, U, D>) -> tile_cuda::Result<()>,
) -> Result<()> {
    let (stream, [m, n, k]) = (&bench.stream, shape.try_into()?);
    let row_major = [is_row_major::<A>(), is_row_major::<B>(), is_row_major::<D>()];
    let timer = bench.timer.as_ref().filter(|_| !shape.contains(&0));
    let bytes = (m + n) * k * size_of::<T>() + m * n * size_of::<U>();
    let sets = timer.map_or(1, |timer| timer.sets(batches * bytes));

    let operands = |seed: u64, lines| -> Vec<_> {
        (0..batches).into_par_iter().map(|batch| Operand::<T>::new(seed + 2 * batch as u64, lines, k)).collect()
    };
    let elements = |batches: &[Operand<T>], k_major| {
        batches.iter().map(|batch| batch.elements(k_major)).collect::<Vec<_>>().concat()
    };
    let (rows, columns) = (operands(1, m), operands(2, n));
    let poison: Vec<_> = rayon::iter::repeat_n(U::round(f64::NAN), batches * m * n).collect();
    let a = Sets::<T>::upload(stream, &elements(&rows, row_major[0]), sets)?;
    let b = Sets::<T>::upload(stream, &elements(&columns, !row_major[1]), sets)?;
    let mut d = Sets::upload(stream, &poison, sets)?;
    let ours = |d: &mut Sets<U>, set| {
        let (a, b) = (a.get(set)?.matrices(batches, m, k)?, b.get(set)?.matrices(batches, k, n)?);
        Ok(launch(a, b, d.get_mut(set)?.matrices_mut(batches, m, n)?)?)
    };

    ours(&mut d, 0)?;
    let result = stream.download(d.get(0)?)?;
    let steps = if row_major[2] { [n, 1] } else { [1, m] };
    let worst = (0..batches).try_fold(0.0, |worst: f64, batch| {
        let output = Output { elements: &result[batch * m * n..][..m * n], steps };
        check::product(&rows[batch], &columns[batch], &output).map(|error| worst.max(error))
    });
    outcome.error = Some(worst?);
    let Some(timer) = timer else { return Ok(()) };

    let problem = Problem { shape: [m, n, k], batches, input: T::TYPE, output: U::TYPE, row_major };
    let cublas = Cublas::new(timer.stream(), problem)?;
    let addresses = |set| Ok([a.get(set)?.address(), b.get(set)?.address(), d.get(set)?.address()]);
    let addresses: Vec<_> = (0..sets).map(addresses).collect::<Result<_>>()?;
    // SAFETY: those are the problem's matrices, `Sets` aligns them, and they outlive the stream's work.
    let peer = |algorithm: &Algorithm, set: usize| unsafe { cublas.launch(algorithm, addresses[set]) };
    let d = RefCell::new(d);
    let verify = |algorithm: &Algorithm| {
        stream.upload_into(&poison, d.borrow_mut().get_mut(0)?)?;
        peer(algorithm, 0)?;
        check::agree(&result, &stream.download(d.borrow().get(0)?)?, k)
    };
    let (ours, work) = (Box::new(|set| ours(&mut d.borrow_mut(), set)), 2e-12 * (batches * m * n) as f64 * k as f64);
    outcome.timing = Some(crate::peer::race(timer, ours, cublas.algorithms()?, &peer, verify, (sets, work))?);
    Ok(())
}

fn is_row_major<L: MatrixLayout>() -> bool {
    L::offset([0, 1], 2) == 1
}
