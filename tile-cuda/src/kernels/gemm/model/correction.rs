//! What the formula misses, such as how L2 serves blocks that read the same lines. A small neural network learns it.

use bytemuck::{Pod, Zeroable};

use super::workload::{FAMILIES, LINE_BYTES, SECTOR_BYTES, Traffic, Waves, Workload, real};

const MEASURES: usize = 28;
const INPUTS: usize = MEASURES + FAMILIES;
const UNITS: usize = 16;
/// What the units' sum is multiplied by, so that all weights are of one size.
const SCALE: f64 = 0.3;
/// The most that it may change a time's logarithm. The formula still rules out poor choices far from the fit's shapes.
const LIMIT: f64 = 0.5;

/// One hidden layer of softsign units.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Correction {
    /// A row for each of [`inputs`].
    pub(super) hidden: [[f64; UNITS]; INPUTS],
    pub(super) output: [f64; UNITS],
}

impl Correction {
    /// What to add to the logarithm of the formula's time.
    pub(super) fn logarithm(&self, work: &Workload) -> f64 {
        self.unlimited(&self.sums(&inputs(work))).clamp(-LIMIT, LIMIT)
    }

    /// The derivative of that by each weight.
    pub fn gradient(&self, work: &Workload) -> Self {
        let inputs = inputs(work);
        let sums = self.sums(&inputs);
        let scale = if self.unlimited(&sums).abs() < LIMIT { SCALE } else { 0.0 };
        let slopes: [_; UNITS] =
            std::array::from_fn(|unit| scale * self.output[unit] / (1.0 + sums[unit].abs()).powi(2));
        Self {
            hidden: inputs.map(|input| slopes.map(|slope| slope * input)),
            output: sums.map(|sum| scale * softsign(sum)),
        }
    }

    fn sums(&self, inputs: &[f64; INPUTS]) -> [f64; UNITS] {
        let mut sums = [0.0; UNITS];
        for (input, weights) in inputs.iter().zip(&self.hidden).filter(|(input, _)| **input != 0.0) {
            sums.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += input * weight);
        }
        sums
    }

    fn unlimited(&self, sums: &[f64; UNITS]) -> f64 {
        SCALE * sums.iter().zip(self.output).map(|(&sum, weight)| weight * softsign(sum)).sum::<f64>()
    }
}

fn softsign(value: f64) -> f64 {
    value / (1.0 + value.abs())
}

/// Measures that are each about 1 in size, and then a flag for each family.
fn inputs(work: &Workload) -> [f64; INPUTS] {
    let Waves { tile_rows, tile_columns, waves, busy, own_k_blocks, .. } = work.waves();
    let ([rows, columns, depth, _], [m, n, _], [down, across]) =
        (real(work.sizes), real(work.tile), real(work.cluster));
    let Traffic { from_memory, from_l2, .. } = work.traffic([tile_rows, tile_columns]);
    let (log, flag) = (|value: f64| value.max(1.0).log2(), |is_so: bool| f64::from(u8::from(is_so)));
    let measures: [_; MEASURES] = [
        log(rows) / 8.0 - 1.0,
        log(columns) / 8.0 - 1.0,
        log(depth) / 8.0 - 1.0,
        log(own_k_blocks) / 4.0 - 1.0,
        log(waves) / 3.0,
        busy,
        log(m) / 2.0 - 3.0,
        log(n) / 2.0 - 3.0,
        log(work.max_width as f64 / n),
        log(down),
        log(across),
        log(work.splits as f64) / 2.0,
        log(work.slices as f64) / 3.0,
        work.straddles_lines as f64,
        work.is_transposed as f64,
        log(work.output_bits as f64) / 2.0 - 2.0,
        log(work.operand_bits[1] as f64) / 2.0 - 2.0,
        flag(work.has_straddling_stores()),
        rows.min(m) / m,
        log(work.resident as f64 / work.side_by_side as f64),
        flag(work.is_ragged != [0, 0]),
        log(tile_rows) / 4.0,
        log(tile_columns) / 4.0,
        (work.depth_bytes().wrapping_neg() % LINE_BYTES) as f64 / LINE_BYTES as f64,
        flag(work.straddles_lines == 1 && !work.depth_bytes().is_multiple_of(SECTOR_BYTES)),
        flag(!work.output_rows_fill(LINE_BYTES)),
        flag(!work.output_rows_fill(SECTOR_BYTES)),
        (from_l2.max(1.0) / from_memory.max(1.0)).log2() / 3.0,
    ];
    std::array::from_fn(|at| measures.get(at).copied().unwrap_or(flag(at == MEASURES + work.family)))
}

#[test]
fn the_gradient_is_the_slope_of_the_correction() {
    let work = Workload {
        sizes: [300, 4096, 1000, 1],
        tile: [128, 96, 64],
        cluster: [2, 1],
        max_width: 128,
        ..bytemuck::cast([1_usize; size_of::<Workload>() / size_of::<usize>()])
    };
    let weights: [f64; size_of::<Correction>() / 8] = std::array::from_fn(|at| (at as f64).sin() / 10.0);
    let correction: Correction = *bytemuck::from_bytes(bytemuck::cast_slice(&weights));
    for (at, slope) in bytemuck::cast_slice::<_, f64>(&[correction.gradient(&work)]).iter().enumerate() {
        let mut moved = [correction];
        bytemuck::cast_slice_mut::<_, f64>(&mut moved)[at] += 1e-7;
        let found = (moved[0].logarithm(&work) - correction.logarithm(&work)) / 1e-7;
        assert!((found - slope).abs() < 1e-5, "weight {at}: {found} and {slope}");
    }
}
