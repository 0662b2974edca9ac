//! What `tests/oldest-nvrtc` compiles. An old compiler may spill, so only errors count.

use tile_cuda::__private::{GemmSpec, candidate_source, compile};
use tile_cuda::Architecture;

/// The last aligned candidate of each family, which tends to be the quickest to compile.
fn compile_each_family<S: GemmSpec>() {
    let mut families = Vec::new();
    for (number, candidate) in S::CANDIDATES.iter().enumerate().rev().filter(|(_, it)| !it.is_fallback) {
        if candidate.architectures.contains(&Architecture::Sm90a) && !families.contains(&candidate.family) {
            families.push(candidate.family);
            let cubin = compile(S::NAME, &candidate_source(S::SOURCE, number), Architecture::Sm90a).unwrap().cubin;
            assert!(!cubin.is_empty(), "{}", candidate.entry);
        }
    }
    assert!(!families.is_empty());
}

#[test]
#[ignore = "tests/oldest-nvrtc runs it"]
fn f32_compiles() {
    compile_each_family::<crate::unpacked::Real>();
}

#[test]
#[ignore = "tests/oldest-nvrtc runs it"]
fn packed_weights_compile() {
    compile_each_family::<crate::weights::Planned>();
}
