//! Draws the README's chart from the benchmark's results:
//!
//! ```sh
//! cargo run --release --example bench -- --json | cargo run --example chart > docs/speed.svg
//! ```

use std::io::stdin;

use anyhow::{Context, Result};
use serde_json::{Deserializer, Value};

/// Each bar's case and shape, what to call it, and its peer.
const BARS: &[[&str; 4]] = &[
    ["bf16", "4096x4096x4096", "bf16, 4096³", "cuBLAS"],
    ["bf16", "4095x4097x4099", "bf16, 4095x4097x4099", "cuBLAS"],
    ["fused", "8192x4096x1024", "Bias + GELU + residual, 8192x4096x1024", "cuBLASLt, then an add"],
    ["w4a16", "1x14336x4096", "4-bit weights, 1x14336x4096", "cuBLAS on bf16"],
    ["w4a16", "64x14336x4096", "4-bit weights, 64x14336x4096", "cuBLAS on bf16"],
    ["w4a16", "4096x4096x4096", "4-bit weights, 4096³", "cuBLAS on bf16"],
    ["int8", "4096x4096x4096", "int8, 4096³", "cuBLASLt"],
    ["fp8", "4096x4096x4096", "fp8, 4096³", "cuBLASLt"],
    ["f32", "4096x4096x4096", "f32, 4096³", "Sgemm"],
    ["c32", "4096x4096x4096", "Complex f32, 4096³", "Cgemm"],
    ["c32-fast", "4096x4096x4096", "Complex f32 with SplitF16, 4096³", "Cgemm"],
    ["f64", "4096x4096x4096", "f64, 4096³", "Dgemm"],
    ["c64", "4096x4096x4096", "Complex f64, 4096³", "Zgemm"],
];
const WIDTH: f64 = 800.0;
const ROW: f64 = 24.0;
/// Where the bars start, and how long the longest is.
const LEFT: f64 = 300.0;
const LONGEST: f64 = 380.0;

fn main() -> Result<()> {
    let results = Deserializer::from_reader(stdin().lock()).into_iter().collect::<Result<Vec<Value>, _>>();
    let results = results.context("standard input is not the output of `bench --json`")?;
    let speeds: Vec<f64> = BARS.iter().map(|[case, shape, ..]| speed(&results, case, shape)).collect::<Result<_>>()?;
    let unit = LONGEST / speeds.iter().copied().fold(1.0, f64::max);
    let (level, bottom) = (LEFT + unit, ROW * (BARS.len() as f64 + 2.0));

    println!(r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{}" role="img""#, bottom + 1.5 * ROW);
    println!(r##"  font-family="sans-serif" font-size="13" fill="#1f2328">"##);
    println!(r#"<title>Speed as a multiple of the peer's</title><rect width="100%" height="100%" fill="white"/>"#);
    println!(r#"<text x="16" y="28" font-weight="bold">Speed as a multiple of the peer's (longer is faster)</text>"#);
    for (index, ([.., label, peer], speed)) in BARS.iter().zip(speeds).enumerate() {
        let (top, length) = (ROW * (index as f64 + 2.0), speed * unit);
        let (baseline, after) = (top + 13.0, LEFT + length.max(unit) + 6.0);
        println!(r#"<text x="{}" y="{baseline}" text-anchor="end">{label}</text>"#, LEFT - 8.0);
        println!(r##"<rect x="{LEFT}" y="{top}" width="{length:.1}" height="17" fill="#3b78c3"/>"##);
        println!(r##"<text x="{after:.1}" y="{baseline}">{speed:.2}× <tspan fill="#59636e">{peer}</tspan></text>"##);
    }
    println!(r##"<path d="M{level:.1} {}V{bottom}" stroke="#1f2328" stroke-dasharray="3 3"/>"##, 1.75 * ROW);
    println!(r#"<text x="{level:.1}" y="{}" text-anchor="middle">the peer</text></svg>"#, bottom + 16.0);
    Ok(())
}

fn speed(results: &[Value], case: &str, shape: &str) -> Result<f64> {
    let result = results.iter().find(|result| result["case"] == case && result["shape"] == shape);
    let speed = result.and_then(|result| Some(result["peer_micros"].as_f64()? / result["micros"].as_f64()?));
    speed.with_context(|| format!("the results have no time for {case} at {shape}"))
}
