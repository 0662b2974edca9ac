//! A step of a quantum circuit: the gates on five neighbouring qubits, fused into one dense gate and applied at once.
//!
//! Bit q of an amplitude's index is qubit q. The state is then a batch of row-major matrices as it lies: the qubits
//! below the gate's pick a column, the gate's a row, and those above a batch.
//!
//! `TILE_DEVICE=emulator cargo run --example quantum_gate` runs it without a GPU.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

use anyhow::{Result, ensure};
use tile_cuda::prelude::*;

tile! {
    struct Apply: Gemm {
        a: Matrix<Complex<f64>, ColumnMajor>, b: Matrix<Complex<f64>, RowMajor>, d: Matrix<Complex<f64>, RowMajor>,
    }
}

const QUBITS: usize = 13;
/// The lowest of the gate's qubits, and how many it has.
const FIRST: usize = 6;
const WIDTH: usize = 5;

fn hadamard(state: &mut [Complex64], qubit: usize) {
    for zero in (0..state.len()).filter(|index| index >> qubit & 1 == 0) {
        let one = zero | 1 << qubit;
        (state[zero], state[one]) =
            ((state[zero] + state[one]) * FRAC_1_SQRT_2, (state[zero] - state[one]) * FRAC_1_SQRT_2);
    }
}

fn controlled_phase(state: &mut [Complex64], [control, target]: [usize; 2], angle: f64) {
    let both = 1 << control | 1 << target;
    (0..state.len()).filter(|index| index & both == both).for_each(|index| state[index] *= Complex::cis(angle));
}

/// The quantum Fourier transform of the `WIDTH` qubits from `first`, a gate at a time and without the final swaps.
fn fourier(state: &mut [Complex64], first: usize) {
    for target in (first..first + WIDTH).rev() {
        hadamard(state, target);
        for control in first..target {
            controlled_phase(state, [control, target], PI / f64::from(1 << (target - control)));
        }
    }
}

fn main() -> Result<()> {
    let (rows, columns, batches) = (1 << WIDTH, 1 << FIRST, 1 << (QUBITS - WIDTH - FIRST));
    // Column j of the dense gate is what the circuit makes of the basis state j.
    let mut gate = vec![Complex64::ZERO; rows * rows];
    for (index, column) in gate.chunks_mut(rows).enumerate() {
        column[index] = Complex::ONE;
        fourier(column, 0);
    }
    let mut random = fastrand::Rng::with_seed(1);
    let mut state: Vec<_> = (0..1 << QUBITS).map(|_| Complex::new(random.f64() - 0.5, random.f64() - 0.5)).collect();
    let norm = state.iter().map(Complex::norm_sqr).sum::<f64>().sqrt();
    state.iter_mut().for_each(|amplitude| *amplitude /= norm);

    let device = Device::from_env()?;
    let stream = device.stream()?;
    let (a, b, mut d) = (stream.upload(&gate)?, stream.upload(&state)?, stream.zeros(state.len())?);
    let (b, after) = (b.matrices(batches, rows, columns)?, d.matrices_mut(batches, rows, columns)?);
    Apply::load(&device)?.launch(&stream, Apply { a: a.matrix(rows, rows)?, b, d: after })?;

    fourier(&mut state, FIRST);
    let found = stream.download(&d)?;
    let distance = found.iter().zip(&state).map(|(found, expected)| (found - expected).norm_sqr()).sum::<f64>().sqrt();
    ensure!(distance < 1e-14, "the state is {distance:.1e} away from the one that the gates give one by one");
    println!("applied a gate on {WIDTH} of {QUBITS} qubits, to within {distance:.1e}, on {}", device.name());
    Ok(())
}
