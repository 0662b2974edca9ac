//! Every form of `mma.sync`.

use fastrand::Rng;
use tile_cuda::{Architecture, Device};

use crate::formats::{Format, fragment, operands};
use crate::harness::{Kernel, assert_compiles_for_a_gpu, assert_fails, assert_same};

/// The formats of A and B, m, k, and what ends the opcode.
const FORMS: &[(&str, &str, usize, usize, &str)] = &[
    ("f16", "f16", 16, 8, ""),
    ("f16", "f16", 16, 16, ""),
    ("bf16", "bf16", 16, 8, ""),
    ("bf16", "bf16", 16, 16, ""),
    ("tf32", "tf32", 16, 4, ""),
    ("tf32", "tf32", 16, 8, ""),
    ("f64", "f64", 8, 4, ""),
    ("f64", "f64", 16, 4, ""),
    ("f64", "f64", 16, 8, ""),
    ("f64", "f64", 16, 16, ""),
    ("e4m3", "e4m3", 16, 32, ""),
    ("e5m2", "e4m3", 16, 32, ""),
    ("s8", "s8", 8, 16, ""),
    ("u8", "s8", 16, 16, ""),
    ("s8", "u8", 16, 32, ""),
    ("s4", "s4", 8, 32, ""),
    ("u4", "s4", 16, 32, ""),
    ("s4", "u4", 16, 64, ""),
    ("b1", "b1", 8, 128, ".and.popc"),
    ("b1", "b1", 16, 128, ".and.popc"),
    ("b1", "b1", 16, 256, ".and.popc"),
];
const N: usize = 8;

#[derive(Clone)]
struct Form {
    index: usize,
    opcode: String,
    a: Format,
    b: Format,
    d: Format,
    m: usize,
    k: usize,
}

/// Codes, by rows.
struct Problem {
    a: Vec<u64>,
    b: Vec<u64>,
    c: Vec<u64>,
}

fn forms() -> impl Iterator<Item = Form> {
    FORMS.iter().enumerate().map(|(index, &(a, b, m, k, end))| {
        let d = Format(a).sum();
        let opcode = format!("m{m}n{N}k{k}.row.col.{d}.{a}.{b}.{d}{end}", d = d.0);
        Form { index, opcode, a: Format(a), b: Format(b), d, m, k }
    })
}

fn source() -> String {
    let cases: String = forms().map(|form| form.case()).collect();
    let helpers = include_str!("kernels/fragments.cuh");
    format!("{helpers}TILE_KERNEL(kernel, Arguments, 32, 1) {{\nconst u32* input = parameters.input;\n{cases}}}\n")
}

impl Form {
    fn case(&self) -> String {
        let Self { index, ref opcode, m, k, .. } = *self;
        let registers = |format: Format, values: usize| values / 32 * format.bits() / format.bits().max(32);
        let (ds, r#as, bs) = (registers(self.d, m * N), registers(self.a, m * k), registers(self.b, k * N));
        let (d, outputs) = operands("d", "+", self.d, 0, ds);
        let (a, from_a) = operands("a", "", self.a, ds, r#as);
        let (b, from_b) = operands("b", "", self.b, ds + r#as, bs);
        let (sum, factor) = (self.d.register().0, self.a.register().0);
        format!(
            "if (parameters.which == {index}) {{
                {sum} d[{ds}];
                {factor} a[{as}], b[{bs}];
                take(a, input), take(b, input), take(d, input);
                TILE_MMA(\"{opcode}\", d, a, b, \"{d}, {a}, {b}, {d}\", ({outputs}), ({from_a}, {from_b}));
                give(d, parameters.output);
            }}\n"
        )
    }

    /// Where each register's values belong in A, B and C.
    fn places(&self) -> [Vec<usize>; 3] {
        let atom = match self.a.bits() {
            64 => "SM90_16x8x16_F64",
            32 => "SM80_16x8x8_F32TF32",
            16 => "SM80_16x8x16_F32F16",
            8 => "SM80_16x8x32_S32S8",
            4 => "SM80_16x8x64_S32S4",
            _ => "SM80_16x8x256_S32U1",
        };
        [("a", [self.m, self.k]), ("b", [self.k, N]), ("c", [self.m, N])].map(|(operand, shape)| {
            fragment(atom, operand, shape).into_iter().map(|[row, column]| row * shape[1] + column).collect()
        })
    }

    fn problem(&self, mut codes: impl FnMut(Format, usize) -> Vec<u64>) -> Problem {
        Problem { a: codes(self.a, self.m * self.k), b: codes(self.b, self.k * N), c: codes(self.d, self.m * N) }
    }

    /// What the kernel leaves in the accumulators, and what a sum in f64 says that it should.
    fn run(&self, kernel: &Kernel, Problem { a, b, c }: &Problem) -> tile_cuda::Result<(Vec<u32>, Vec<u32>)> {
        let [in_a, in_b, in_c] = self.places();
        let pack = |format: Format, places: &[usize], codes: &[u64]| {
            format.pack(&places.iter().map(|&place| codes[place]).collect::<Vec<_>>())
        };
        let sum = |place: usize| {
            let factors = |step| (self.a.decode(a[place / N * self.k + step]), self.b.decode(b[step * N + place % N]));
            self.d.encode((0..self.k).map(factors).fold(self.d.decode(c[place]), |sum, (a, b)| a.mul_add(b, sum)))
        };
        let expected = pack(self.d, &in_c, &(0..c.len()).map(sum).collect::<Vec<_>>());
        let input = [pack(self.a, &in_a, a), pack(self.b, &in_b, b), pack(self.d, &in_c, c)].concat();
        Ok((kernel.run(self.index as u32, &input, expected.len())?, expected))
    }
}

/// Checks, bit for bit, each form for which `problem` makes one.
fn check(device: &Device, mut problem: impl FnMut(&Form, &mut Rng) -> Option<Problem>) -> Vec<u32> {
    let (kernel, mut random) = (Kernel::load(device, &source(), 32, 0).unwrap(), Rng::with_seed(8));
    let mut all = Vec::new();
    for form in forms().flat_map(|form| vec![form; 4]) {
        let Some(problem) = problem(&form, &mut random) else { continue };
        let (found, expected) = form.run(&kernel, &problem).unwrap();
        assert_same(&form.opcode, &found, &expected);
        all.extend(found);
    }
    all
}

fn fractions(form: &Form, random: &mut Rng) -> Problem {
    form.problem(|format, count| (0..count).map(|_| format.encode(2.0 * random.f64() - 1.0)).collect())
}

twins!(exact_sums, every_float_is_widened_exactly, f64_sums_are_fused_in_order);

fn exact_sums(device: &Device) -> Vec<u32> {
    check(device, |form, random| Some(form.problem(|format, count| format.random_exact(random, count))))
}

fn every_float_is_widened_exactly(device: &Device) -> Vec<u32> {
    check(device, |form, random| {
        (!form.a.is_integer()).then(|| {
            let mut problem = form.problem(|_, count| vec![0; count]);
            problem.a.fill_with(|| form.a.random_finite(random));
            for column in 0..N {
                problem.b[random.usize(..form.k) * N + column] = form.b.encode(1.0);
            }
            problem
        })
    })
}

fn f64_sums_are_fused_in_order(device: &Device) -> Vec<u32> {
    check(device, |form, random| (form.d.0 == "f64").then(|| fractions(form, random)))
}

/// The hardware cuts each product off a little below the last bit of the largest, where the emulator keeps it.
#[test]
#[ignore = "needs a GPU"]
fn inexact_f32_sums_are_close_to_the_hardware() {
    let kernels = [Device::gpu(0), Device::emulator(Architecture::Sm90a)]
        .map(|device| Kernel::load(&device.unwrap(), &source(), 32, 0).unwrap());
    for form in forms().filter(|form| ["f16", "bf16", "tf32"].contains(&form.a.0)) {
        let problem = fractions(&form, &mut Rng::with_seed(9));
        let [hardware, emulated] = kernels.each_ref().map(|kernel| form.run(kernel, &problem).unwrap().0);
        for (hardware, emulated) in
            hardware.into_iter().map(f32::from_bits).zip(emulated.into_iter().map(f32::from_bits))
        {
            assert!(
                (hardware - emulated).abs() <= form.k as f32 * f32::EPSILON,
                "{}: {hardware}, {emulated}",
                form.opcode
            );
        }
    }
}

#[test]
fn a_form_that_the_architecture_lacks_is_refused() {
    let kernel = Kernel::load(&Device::emulator(Architecture::Sm86).unwrap(), &source(), 32, 0).unwrap();
    for form in forms() {
        let result = form.run(&kernel, &form.problem(|_, count| vec![0; count]));
        if form.a.0.starts_with('e') || (form.a.0 == "f64" && form.m == 16) {
            assert_fails(result, &["this architecture has no mma.sync", &form.opcode]);
        } else {
            result.unwrap();
        }
    }
}

#[test]
fn compiles_for_a_gpu() {
    assert_compiles_for_a_gpu(&source());
}
