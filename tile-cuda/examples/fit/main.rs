//! Fits the model that chooses a `Gemm`'s kernel to a GPU:
//!
//! ```sh
//! cargo run --release --example fit -- measure SEED COUNT > times.jsonl
//! cargo run --release --example fit -- solve < times.jsonl
//! ```
//!
//! The first times every likely choice for each type of product, on a sample of shapes. The second prints the constants
//! for `src/kernels/gemm/model/h100.rs`, after some minutes. Several runs' times can be joined, and a line that is
//! repeated weighs more. Times of only the f64 kernels refit only those. Judge the constants on another seed, with
//! `bench --sample`.

mod measure;
#[path = "../bench/models.rs"]
mod models;
#[path = "../bench/sample.rs"]
mod sample;
mod solve;
#[path = "../bench/summary.rs"]
mod summary;

use anyhow::{Context, Result, bail};

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["measure", seed, count] => {
            measure::all(&sample::shapes(seed.parse().context("SEED")?, count.parse::<u16>().context("COUNT")?.into()))
        }
        ["solve"] => solve::run(),
        _ => bail!("usage: fit measure SEED COUNT > FILE, and then fit solve < FILE"),
    }
}
