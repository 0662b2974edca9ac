//! What a kernel says of itself with no device.

use tile_cuda::__private::{Explained, GemmSpec, Loads};
use tile_cuda::prelude::*;

/// The words of the first line that starts with `first`.
fn row<'a>(text: &'a str, first: &str) -> Vec<&'a str> {
    let line = text.lines().find(|line| line.trim_start().starts_with(first));
    line.unwrap_or_else(|| panic!("no `{first}` in {text}")).split_whitespace().collect()
}

#[test]
fn a_gemm_lists_each_candidate_under_its_architectures() {
    tile! {
        struct Product: Gemm { a: Matrix<f16, RowMajor>, b: Matrix<f16, ColumnMajor>, d: Matrix<f32, RowMajor> }
    }
    for &architecture in Architecture::ALL {
        let is_for = |section: &&str| section.lines().next().is_some_and(|names| names.contains(architecture.name()));
        let section = Product::EXPLANATION.split("\n\n").find(is_for).unwrap();
        for candidate in Product::CANDIDATES {
            let (_, line) = Product::TABLE.rows.iter().find(|(entry, _)| *entry == candidate.entry).unwrap();
            assert_eq!(section.contains(line.trim_end()), candidate.architectures.contains(&architecture), "{line}");
            let [.., threads, shared, _, proven] = line.split_whitespace().collect::<Vec<_>>()[..] else {
                panic!("{line}")
            };
            assert_eq!((threads.parse(), shared.parse()), (Ok(candidate.threads), Ok(candidate.shared_bytes)));
            assert_eq!(proven, if matches!(candidate.loads, Loads::Boxes(_)) { "SFCIBTW" } else { "SFCIB" });
        }
    }
}

#[test]
fn a_copy_claims_only_what_its_schedule_was_checked_for() {
    tile! {
        struct Turn: Convert { source: Matrix<f16, RowMajor>, destination: Matrix<f16, ColumnMajor> }
        struct Thirds: Convert { source: Matrix<f16, RowMajor>, destination: Matrix<f16, ColumnMajorInterleaved<3>> }
    }
    assert_eq!(row(Turn::EXPLANATION, "tiled copy").last(), Some(&"CIVR"));
    assert_eq!(row(Thirds::EXPLANATION, "copy of elements")[5..], ["0", "C"]);
    assert!(Turn::EXPLANATION.contains("bank") && !Thirds::EXPLANATION.contains("bank"));
}

#[test]
fn a_kernel_lists_its_shared_memory_and_claims_no_more_than_its_items_have() {
    tile! {
        struct Rows: ThreadMap { kind: Stripmined, shape: [32, 32], threads: 32, elements_per_access: 1 }
        struct Columns: ThreadMap { kind: Transposed, thread_map: Rows }
        struct Free: SharedTile { element: u32, accesses: [Rows, Columns] }
        struct Slow: SharedTile { element: u32, accesses: [Rows, Columns], swizzle: None, allow_conflicts: [Columns] }
        struct Wide: Operator { element: f64, operator_shape: [16, 8, 4] }
        struct Own: CustomKernel {
            uses: [Rows, Wide, Free], threads: 32, arguments: {}, body: "",
            shared: { flags: [u8; 3], free: Free, ring: [Slow; 2] },
        }
    }
    let text = Own::EXPLANATION;
    assert!(text.contains("body is not checked") && text.contains("On sm_90a, sm_120:\n"), "{text}");
    assert_eq!(row(text, "Own "), ["Own", "32", &Own::SHARED_BYTES.to_string(), "HF"]);
    assert_eq!(row(text, "ring"), ["ring", "[Slow;", "2]", "4224", "8192"]);
    assert_eq!(row(text, "Free"), ["Free", "SharedTile", "IB"]);
    assert_eq!(row(text, "Slow"), ["Slow", "SharedTile", "I"]);
    assert_eq!(text.matches("  Free  SharedTile").count(), 1, "{text}");
}
