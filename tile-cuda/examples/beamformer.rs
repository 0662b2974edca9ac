//! Finds two transmitters with a line of antennas. One kernel steers every beam and outputs its power, |Wᴴ·X|².
//!
//! `TILE_DEVICE=emulator cargo run --example beamformer` runs it without a GPU.

use std::f64::consts::PI;

use anyhow::{Result, ensure};
use tile_cuda::prelude::*;

tile! {
    /// A row of `a` steers one beam, and a column of `b` is what the antennas saw at one instant.
    struct Power: Gemm {
        a: Matrix<Complex<f32>, RowMajor>, b: Matrix<Complex<f32>, ColumnMajor>, d: Matrix<f32, RowMajor>,
        conjugate: [a],
        epilogue: |acc| norm_sqr(acc),
    }
}

const ANTENNAS: usize = 48;
const BEAMS: usize = 61;
const SAMPLES: usize = 100;
/// The beam that each lies in, its amplitude, and the radians by which its carrier turns between samples.
const TRANSMITTERS: [(usize, f64, f64); 2] = [(17, 1.0, 0.3), (42, 0.5, 1.1)];

/// The phase of a wave from that beam's direction, at antennas half a wavelength apart.
fn response(beam: usize, antenna: usize) -> Complex64 {
    let angle = (2.0 * beam as f64 - 60.0).to_radians();
    Complex::cis(PI * angle.sin() * antenna as f64)
}

/// `count` lines with a value for each antenna.
fn lines(count: usize, mut value: impl FnMut(usize, usize) -> Complex64) -> Vec<Complex32> {
    let values = (0..count * ANTENNAS).map(|index| value(index / ANTENNAS, index % ANTENNAS));
    values.map(|value| Complex::new(value.re as f32, value.im as f32)).collect()
}

fn main() -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let weights = lines(BEAMS, |beam, antenna| response(beam, antenna) / ANTENNAS as f64);
    let samples = lines(SAMPLES, |time, antenna| {
        let wave =
            |(beam, amplitude, turn)| Complex::from_polar(amplitude, turn * time as f64) * response(beam, antenna);
        TRANSMITTERS.map(wave).iter().sum::<Complex64>() + Complex::new(random.f64() - 0.5, random.f64() - 0.5)
    });

    let device = Device::from_env()?;
    let stream = device.stream()?;
    let (a, b, mut d) = (stream.upload(&weights)?, stream.upload(&samples)?, stream.zeros(BEAMS * SAMPLES)?);
    let arguments =
        Power { a: a.matrix(BEAMS, ANTENNAS)?, b: b.matrix(ANTENNAS, SAMPLES)?, d: d.matrix_mut(BEAMS, SAMPLES)? };
    Power::load(&device)?.launch(&stream, arguments)?;
    let powers = stream.download(&d)?;

    let wide = |value: &Complex32| Complex64::new(value.re.into(), value.im.into());
    for (beam, weights) in weights.chunks(ANTENNAS).enumerate() {
        for (time, sample) in samples.chunks(ANTENNAS).enumerate() {
            let sum: Complex64 = weights.iter().zip(sample).map(|(weight, x)| wide(weight).conj() * wide(x)).sum();
            let (found, expected) = (f64::from(powers[beam * SAMPLES + time]), sum.norm_sqr());
            ensure!((found - expected).abs() < 1e-5, "beam {beam} has the power {found} at {time}, not {expected}");
        }
    }

    let means: Vec<_> = powers.chunks(SAMPLES).map(|beam| beam.iter().sum::<f32>() / SAMPLES as f32).collect();
    let is_peak = |&beam: &usize| means[beam] > means[beam - 1].max(means[beam + 1]).max(0.1);
    let peaks: Vec<_> = (1..BEAMS - 1).filter(is_peak).collect();
    ensure!(peaks == TRANSMITTERS.map(|(beam, ..)| beam), "the power peaks in the wrong beams: {peaks:?}");
    for beam in peaks {
        println!("a transmitter of power {:.2} is in beam {beam}, found on {}", means[beam], device.name());
    }
    Ok(())
}
