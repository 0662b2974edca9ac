//! Complex arithmetic and functions, on ordinary numbers and at the edges.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, LN_10, PI};

use tile_cuda::CustomKernel;
use tile_cuda::complex::{self, Real};
use tile_cuda::prelude::*;

use crate::stream_for;

tile! {
    /// Applies a formula to each pair of inputs, in f32 or in f64.
    struct Evaluate: CustomKernel {
        threads: 128,
        arguments: { which: u32, bits: u32, inputs: Slice<Complex64>, outputs: SliceMut<Complex64> },
        helpers_file: "bodies/complex.cuh",
        body: r#"
            for (i64 index = threadIdx.x; outputs.contains(index); index += blockDim.x) {
                const Complex<f64> z = inputs[2 * index], w = inputs[2 * index + 1];
                outputs[index] =
                    bits == 64 ? formula(which, z, w) : Complex<f64>(formula(which, Complex<f32>(z), Complex<f32>(w)));
            }
        "#,
    }

    struct Narrow: CustomKernel {
        threads: 32,
        arguments: {
            inputs: Slice<Complex32>, halves: SliceMut<Complex<f16>>, brains: SliceMut<Complex<bf16>>,
            widened: SliceMut<Complex64>,
        },
        body: r#"
            const Complex<f16> half(inputs[threadIdx.x]);
            halves[threadIdx.x] = half;
            brains[threadIdx.x] = conj(Complex<bf16>(inputs[threadIdx.x]));
            widened[threadIdx.x] = half == conj(conj(half)) && half != conj(half) ? Complex<f64>(half) : 0.0;
        "#,
    }
}

/// In units of the epsilon times the larger part. CUDA's real functions are each within 3 units in the last place, and
/// the longest formula multiplies five of them.
const TOLERANCE: f64 = 24.0;

/// The formulas that hold for any input come first. The rest overflow as their textbook forms do.
const GUARDED_FORMULAS: usize = 13;

type Pair = [Complex64; 2];
type Formula = fn(Complex64, Complex64) -> Complex64;

const fn c(re: f64, im: f64) -> Complex64 {
    Complex::new(re, im)
}

/// In the order of `bodies/complex.cuh`.
const FORMULAS: &[(&str, Formula)] = &[
    ("z / w", complex::div),
    ("z /= w", complex::div),
    ("x / z", |z, w| complex::div(c(w.re, 0.0), z)),
    ("abs, arg", |z, _| c(complex::abs(z), z.arg())),
    ("proj", |z, _| complex::proj(z)),
    ("polar", |z, _| complex::polar(z.re, z.im)),
    ("sqrt", |z, _| complex::sqrt(z)),
    ("exp", |z, _| complex::exp(z)),
    ("log", |z, _| complex::log(z)),
    ("log10", |z, _| complex::log10(z)),
    ("sin", |z, _| complex::sin(z)),
    ("cos", |z, _| complex::cos(z)),
    ("==, !=", |z, w| c((z == w).into(), (z != w).into())),
    ("imag, norm_sqr", |z, _| c(z.im, z.norm_sqr())),
    ("-z", |z, _| -z),
    ("z + w", |z, w| z + w),
    ("z - w", |z, w| z - w),
    ("z * w", |z, w| z * w),
    ("conj(z) * w", |z, w| z.conj() * w),
    ("z * conj(w)", |z, w| z * w.conj()),
    ("conj(z) * conj(w)", |z, w| z.conj() * w.conj()),
    ("z + x", |z, w| z + w.re),
    ("z - x", |z, w| z - w.re),
    ("z * x", |z, w| z * w.re),
    ("z / x", |z, w| z / w.re),
    ("x + z", |z, w| w.re + z),
    ("x - z", |z, w| w.re - z),
    ("x * z", |z, w| w.re * z),
    ("z += w", |z, w| z + w),
    ("z -= w", |z, w| z - w),
    ("z *= w", |z, w| z * w),
    ("z += x", |z, w| z + w.re),
    ("z -= x", |z, w| z - w.re),
    ("z *= x", |z, w| z * w.re),
    ("z /= x", |z, w| z / w.re),
];

/// A type of parts. Values travel as f64, which holds either exactly.
#[derive(Clone, Copy)]
struct Precision {
    bits: u32,
    epsilon: f64,
    least: f64,
    greatest: f64,
    round: fn(f64) -> f64,
}

const SINGLE: Precision = Precision {
    bits: 32,
    epsilon: f32::EPSILON as f64,
    least: f32::from_bits(1) as f64,
    greatest: f32::MAX as f64,
    round: |value| value as f32 as f64,
};
const DOUBLE: Precision =
    Precision { bits: 64, epsilon: f64::EPSILON, least: f64::from_bits(1), greatest: f64::MAX, round: |value| value };

impl Precision {
    fn round(self, z: Complex64) -> Complex64 {
        c((self.round)(z.re), (self.round)(z.im))
    }

    /// Whether the parts are the same infinity, both NaN, or within the tolerance of a number of size `scale`.
    fn is_near(self, found: f64, expected: f64, scale: f64) -> bool {
        if found.is_finite() && expected.is_finite() {
            (found - expected).abs() <= TOLERANCE * (self.epsilon * scale + self.least)
        } else {
            found == expected || found.is_nan() && expected.is_nan()
        }
    }

    fn agrees(self, found: Complex64, expected: Complex64) -> bool {
        let scale = expected.re.abs().max(expected.im.abs());
        self.is_near(found.re, expected.re, scale) && self.is_near(found.im, expected.im, scale)
    }
}

struct Evaluator(Stream, CustomKernel<Evaluate<'static>>);

impl Evaluator {
    fn new() -> Self {
        let stream = stream_for(Evaluate::CUDA);
        let kernel = Evaluate::load(stream.device()).unwrap();
        Self(stream, kernel)
    }

    /// The results of the host and of the device.
    fn run(&self, name: &str, precision: Precision, pairs: &[Pair]) -> Vec<Pair> {
        let Self(stream, kernel) = self;
        let which = FORMULAS.iter().position(|formula| formula.0 == name).unwrap();
        let pairs: Vec<_> = pairs.iter().map(|pair| pair.map(|z| precision.round(z))).collect();
        let inputs = stream.upload(pairs.as_flattened()).unwrap();
        let mut outputs = stream.zeros(pairs.len()).unwrap();
        let arguments = Evaluate {
            which: which as u32,
            bits: precision.bits,
            inputs: inputs.as_slice(),
            outputs: outputs.as_mut_slice(),
        };
        // SAFETY: there are two inputs for each output.
        unsafe { kernel.launch(stream, [1], arguments) }.unwrap();
        let host = pairs.iter().map(|&[z, w]| precision.round(FORMULAS[which].1(z, w)));
        host.zip(stream.download(&outputs).unwrap()).map(Pair::from).collect()
    }

    fn expect_agreement(&self, formulas: &[(&str, Formula)], precision: Precision, pairs: &[Pair]) {
        for (name, _) in formulas {
            for ([z, w], [host, device]) in pairs.iter().zip(self.run(name, precision, pairs)) {
                let bits = precision.bits;
                assert!(precision.agrees(device, host), "{name} of {z:e}, {w:e} in f{bits}: {device:e}, not {host:e}");
            }
        }
    }
}

fn ordinary_pairs() -> Vec<Pair> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut number = || c(8.0 * rng.f64() - 4.0, 8.0 * rng.f64() - 4.0);
    (0..500).map(|_| [number(), number()]).collect()
}

#[test]
fn the_device_agrees_with_the_host_on_ordinary_numbers() {
    let evaluator = Evaluator::new();
    for precision in [SINGLE, DOUBLE] {
        evaluator.expect_agreement(FORMULAS, precision, &ordinary_pairs());
    }
}

#[test]
fn the_device_agrees_with_the_host_at_the_edges() {
    let evaluator = Evaluator::new();
    for precision in [SINGLE, DOUBLE] {
        let (tiny, huge) = (3.0 * precision.least, 0.75 * precision.greatest);
        let sizes = [0.0, tiny, 1e-30, 0.5, 1.0, 3.0, 89.0, 100.0, 710.0, 1e20, huge, f64::INFINITY, f64::NAN];
        let parts: Vec<_> = sizes.iter().flat_map(|&size| [size, -size]).collect();
        let numbers: Vec<_> = parts.iter().flat_map(|&re| parts.iter().map(move |&im| c(re, im))).collect();
        let mut rng = fastrand::Rng::with_seed(2);
        let mut other = || numbers[rng.usize(..numbers.len())];
        let pairs: Vec<_> = numbers.iter().flat_map(|&z| [[z, z], [z, other()], [z, other()]]).collect();
        evaluator.expect_agreement(&FORMULAS[..GUARDED_FORMULAS], precision, &pairs);
    }
}

#[test]
fn the_host_agrees_with_num_complex_on_ordinary_numbers() {
    fn ours<T: Real>(z: Complex<T>, w: Complex<T>) -> [Complex64; 9] {
        use complex::{abs, cos, div, exp, log, log10, polar, sin, sqrt};
        [div(z, w), Complex::new(abs(z), w.im), polar(z.re, z.im), sqrt(z), exp(z), log(z), log10(z), sin(z), cos(z)]
            .map(|result| c(result.re.into(), result.im.into()))
    }
    for pair in ordinary_pairs() {
        let [z, w] = pair.map(|z| SINGLE.round(z));
        let polar = Complex::from_polar(z.re, z.im);
        let theirs = [z / w, c(z.norm(), w.im), polar, z.sqrt(), z.exp(), z.ln(), z.ln() / LN_10, z.sin(), z.cos()];
        let narrow = |z: Complex64| Complex32::new(z.re as f32, z.im as f32);
        for (precision, ours) in [(DOUBLE, ours(z, w)), (SINGLE, ours(narrow(z), narrow(w)))] {
            assert!((0..9).all(|index| precision.agrees(ours[index], theirs[index])), "{ours:?}, not {theirs:?}");
        }
    }
}

/// Unlike agreement, this holds each part to its own size, and a zero to its sign.
#[test]
fn both_sides_give_known_values() {
    const INFINITY: f64 = f64::INFINITY;
    let (both, single, double) = (&[SINGLE, DOUBLE][..], &[SINGLE][..], &[DOUBLE][..]);
    let (a, b, tiny) = (c(1.0, 2.0), c(3.0, 4.0), 2.0_f64.powi(-70));
    let cases = [
        (both, "z * w", a, b, c(-5.0, 10.0)),
        (both, "conj(z) * w", a, b, c(11.0, -2.0)),
        (both, "z * conj(w)", a, b, c(11.0, 2.0)),
        (both, "conj(z) * conj(w)", a, b, c(-5.0, -10.0)),
        (both, "z / w", c(-5.0, 10.0), b, a),
        (both, "z / w", c(1e20, 7e19), c(1e20, 7e19), c(1.0, 0.0)),
        (both, "z / w", c(1e-30, -3e-30), c(1e-30, -3e-30), c(1.0, 0.0)),
        (double, "z / w", c(1.7e308, 1.7e308), c(1.7e308, 1.7e308), c(1.0, 0.0)),
        (double, "z / w", c(5e-324, 1e-323), c(5e-324, 1e-323), c(1.0, 0.0)),
        (both, "z / w", a, c(0.0, 0.0), c(INFINITY, INFINITY)),
        (both, "z / w", a, c(INFINITY, 1.0), c(0.0, 0.0)),
        (both, "z / w", c(INFINITY, 1.0), b, c(INFINITY, -INFINITY)),
        (both, "sqrt", c(-4.0, -0.0), b, c(0.0, -2.0)),
        (both, "sqrt", c(-4.0, 0.0), b, c(0.0, 2.0)),
        (both, "sqrt", c(-4.0, tiny), b, c(tiny / 4.0, 2.0)),
        (both, "sqrt", c(-INFINITY, -1.0), b, c(0.0, -INFINITY)),
        (double, "sqrt", c(1.2e308, 1.6e308), b, c(1.6e308_f64.sqrt(), 0.4e308_f64.sqrt())),
        (both, "proj", b, b, b),
        (both, "proj", c(f64::NAN, -INFINITY), b, c(INFINITY, -0.0)),
        (both, "polar", c(INFINITY, 0.0), b, c(INFINITY, 0.0)),
        (single, "abs, arg", c(1e30, 1e30), b, c(1e30 * 2.0_f64.sqrt(), FRAC_PI_4)),
        (double, "abs, arg", c(1e200, 1e200), b, c(1e200 * 2.0_f64.sqrt(), FRAC_PI_4)),
        (both, "exp", c(1000.0, -0.0), b, c(INFINITY, -0.0)),
        (both, "exp", c(-INFINITY, INFINITY), b, c(0.0, 0.0)),
        (single, "exp", c(100.0, tiny), b, c(INFINITY, 100.0_f64.exp() * tiny)),
        (double, "exp", c(720.0, tiny), b, c(INFINITY, 360.0_f64.exp() * tiny * 360.0_f64.exp())),
        (both, "log", c(-1.0, -0.0), b, c(0.0, -PI)),
        (both, "log", c(0.0, 0.0), b, c(-INFINITY, 0.0)),
        (both, "log", c(1.0, 2.0_f64.powi(-40)), b, c(2.0_f64.powi(-81), 2.0_f64.powi(-40))),
        (double, "log", c(1.5e308, 1.5e308), b, c(1.5e308_f64.ln() + 2.0_f64.ln() / 2.0, FRAC_PI_4)),
        (both, "log10", c(0.0, 1000.0), b, c(3.0, FRAC_PI_2 / LN_10)),
        (both, "sin", c(0.0, -1000.0), b, c(0.0, -INFINITY)),
        (both, "cos", c(0.0, 1000.0), b, c(INFINITY, -0.0)),
        (single, "sin", c(tiny, 100.0), b, c(tiny * 100.0_f64.cosh(), INFINITY)),
    ];
    let evaluator = Evaluator::new();
    for (precisions, name, z, w, expected) in cases {
        for &precision in precisions {
            let matches = |found: f64, expected: f64| match expected {
                0.0 | 1.0 => found.to_bits() == expected.to_bits(),
                _ => precision.is_near(found, expected, expected.abs()),
            };
            for (side, found) in ["host", "device"].into_iter().zip(evaluator.run(name, precision, &[[z, w]])[0]) {
                let is_right = matches(found.re, expected.re) && matches(found.im, expected.im);
                assert!(is_right, "{name} of {z:e}, {w:e} in f{} on the {side}: {found:?}", precision.bits);
            }
        }
    }
}

#[test]
fn sixteen_bit_parts_convert_as_on_the_host() {
    let pairs = ordinary_pairs();
    let mut numbers: Vec<_> =
        pairs[..Narrow::THREADS].iter().map(|[z, _]| Complex::new(z.re as f32, z.im as f32)).collect();
    // Past the greatest f16, below its least normal value, and a tie.
    numbers[..2].copy_from_slice(&[Complex::new(1e5, -1e-6), Complex::new(2049.0, 257.0)]);

    let stream = stream_for(Narrow::CUDA);
    let (inputs, len) = (stream.upload(&numbers).unwrap(), numbers.len());
    let (mut halves, mut brains, mut widened) =
        (stream.zeros(len).unwrap(), stream.zeros(len).unwrap(), stream.zeros(len).unwrap());
    let arguments = Narrow {
        inputs: inputs.as_slice(),
        halves: halves.as_mut_slice(),
        brains: brains.as_mut_slice(),
        widened: widened.as_mut_slice(),
    };
    // SAFETY: each buffer has an element for each thread.
    unsafe { Narrow::load(stream.device()).unwrap().launch(&stream, [1], arguments) }.unwrap();

    let expected: Vec<_> = numbers.iter().map(|z| Complex::new(f16::from_f32(z.re), f16::from_f32(z.im))).collect();
    assert_eq!(stream.download(&halves).unwrap(), expected);
    let expected: Vec<_> = expected.iter().map(|z| c(z.re.into(), z.im.into())).collect();
    assert_eq!(stream.download(&widened).unwrap(), expected);
    let expected: Vec<_> = numbers.iter().map(|z| Complex::new(bf16::from_f32(z.re), bf16::from_f32(-z.im))).collect();
    assert_eq!(stream.download(&brains).unwrap(), expected);
}
