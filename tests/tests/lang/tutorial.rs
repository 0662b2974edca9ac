//! The tutorial's kernels are the benchmark's and these, and none spills. Its own examples check their results.

#[allow(unused_imports)]
#[path = "../../../tile-cuda/examples/bench/kernels.rs"]
mod bench;

use tile_cuda::Result;

use crate::harness::assert_compiles_well;

const TUTORIAL: &str = include_str!("../../../docs/tutorial.md");

#[tile_cuda::kernels]
mod kernels {
    use tile_cuda::lang::*;

    #[kernel]
    pub(crate) fn swiglu(y: Owned<f32, 4, 256>, gate: View<f32>, up: View<f32>) {
        let gate = gate.load::<4, 256>(y.origin());
        y.store(gate.map(silu) * up.load::<4, 256>(y.origin()));
    }

    tile! {
        pub(crate) struct Lines: ThreadMap { kind: Stripmined, shape: [64, 32], threads: 128, elements_per_access: 8 }
    }

    #[kernel]
    pub(crate) fn transpose(y: Owned<u16, 64, 32>, x: View<u16>) {
        let [row, column] = y.origin();
        y.store(x.load::<32, 64>([column, row]).pin::<Lines>().t());
    }

    #[kernel]
    pub(crate) fn complex_product(
        d: Owned<Complex32, 128, 64>,
        a: View<Complex<f16>>,
        b: View<Complex<f16>, ColumnMajor>,
        alpha: Complex32,
    ) {
        let [row, column] = d.origin();
        let (tiles_a, tiles_b) = (Pipeline::<3>::new(), Pipeline::<3>::new());
        let mut sum = Tile::zeros();
        for k in (0..a.columns()).step_by(32) {
            sum = mma(tiles_a.load::<128, 32>(a, [row, k]), tiles_b.load::<32, 64>(b, [k, column]), sum).wait();
        }
        d.store(sum * alpha + d.load());
    }

    #[kernel]
    pub(crate) fn quantised_product(
        d: Owned<i8, 128, 128, ColumnMajorInterleaved<32>>,
        a: View<i8>,
        b: View<i8, ColumnMajor>,
        scales: Array<f32>,
    ) {
        let [row, column] = d.origin();
        let (tiles_a, tiles_b) = (Pipeline::<4>::new(), Pipeline::<4>::new());
        let mut sum = Tile::zeros();
        for k in (0..a.columns()).step_by(128) {
            sum = mma(tiles_a.load::<128, 128>(a, [row, k]), tiles_b.load::<128, 128>(b, [k, column]), sum).wait();
        }
        d.store((sum.cast::<f32>() * scales.load::<128>(column)).cast());
    }
}

/// Without what differs between a program and a module: the visibility, and the line breaks that follow from it.
fn squeezed(code: &str) -> String {
    code.replace("pub(crate)", "pub").split_whitespace().collect::<String>().replace(",)", ")")
}

#[test]
fn the_tutorial_shows_these_kernels_and_the_benchmarks() {
    let sources = [include_str!("../../../tile-cuda/examples/bench/kernels.rs"), include_str!("tutorial.rs")];
    let sources = squeezed(&sources.concat());
    let modules = TUTORIAL.split("use tile_cuda::lang::*;\n\n").skip(1).map(|rest| rest.split_once("\n}\n").unwrap().0);
    assert_eq!(modules.clone().count(), 7);
    for item in modules.flat_map(|module| module.split("\n\n")) {
        assert!(sources.contains(&squeezed(item)), "only docs/tutorial.md has:\n{item}");
    }
    assert!(!TUTORIAL.contains("unsafe"));
}

#[test]
fn the_explanations_that_it_quotes_are_current() {
    let explanations = [kernels::Swiglu::EXPLANATION, kernels::Transpose::EXPLANATION].concat();
    let quoted = TUTORIAL.split("```text\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    for line in quoted.flat_map(str::lines) {
        let words = line.split_once(": ").map_or(line, |(_, after_its_number)| after_its_number);
        assert!(explanations.contains(words), "no {words:?} in {explanations}");
    }
}

#[test]
fn no_row_kernel_spills() -> Result<()> {
    assert_compiles_well!(kernels::Swiglu, Sm90a, Sm80);
    assert_compiles_well!(bench::RmsNorm<4096>, Sm90a, Sm80);
    assert_compiles_well!(bench::Softmax<4096>, Sm90a, Sm80);
    assert_compiles_well!(kernels::Transpose, Sm90a, Sm80);
    Ok(())
}

#[test]
#[ignore = "slow"]
fn no_other_width_spills() -> Result<()> {
    macro_rules! widths {
        ($($width:literal),*) => {$(
            assert_compiles_well!(bench::RmsNorm<$width>, Sm90a, Sm80);
            assert_compiles_well!(bench::Softmax<$width>, Sm90a, Sm80);
        )*};
    }
    widths!(16384, 8192, 2048, 1024);
    Ok(())
}

#[test]
fn no_product_spills() -> Result<()> {
    assert_compiles_well!(bench::Product, Sm90a, Sm80);
    assert_compiles_well!(kernels::ComplexProduct, Sm90a, Sm80);
    assert_compiles_well!(kernels::QuantisedProduct, Sm90a, Sm80);
    Ok(())
}

#[test]
#[ignore = "tests/oldest-nvrtc runs it"]
fn a_product_compiles_with_the_oldest_nvrtc() -> Result<()> {
    let report = bench::Product::report(tile_cuda::Architecture::Sm90a)?.to_string();
    assert!(report.lines().count() > 1, "it lists no kernel: {report}");
    Ok(())
}
