//! What a loaded kernel says of itself.

use tile_cuda::__private::Explained;
use tile_cuda::prelude::*;

tile! {
    struct Packed: Gemm {
        a: Matrix<f32, RowMajor>, b: Matrix<f32, RowMajor>, d: Matrix<f32, RowMajor>,
        threadblock_shape: [32, 32, 32], warp_shape: [32, 32, 32], stages: 2,
    }
    struct Turn: Convert { source: Matrix<f32, RowMajor>, destination: Matrix<f32, ColumnMajor> }
    /// An array that is indexed at run time cannot stay in registers.
    struct Stack: CustomKernel {
        threads: 1,
        arguments: { values: SliceMut<u32> },
        body: r#"
            u32 counts[256] = {};
            for (i64 index = 1; index < values.size(); ++index) ++counts[values[index] % 256];
            values[0] = counts[values[0] % 256];
        "#,
    }
}

/// What follows each of the spec's rows, all of which must be there.
fn counts<S: Explained>(text: &str) -> Vec<Vec<usize>> {
    let after = |(_, row): &(&str, &str)| {
        let rest = text.lines().find_map(|line| line.strip_prefix(row.trim_end()));
        rest.unwrap_or_else(|| panic!("no {row} in {text}"))
            .split_whitespace()
            .map(|count| count.parse().unwrap())
            .collect()
    };
    S::TABLE.rows.iter().map(after).collect()
}

#[test]
fn each_kind_lists_its_kernels_and_a_gpu_adds_the_compilers_counts() -> tile_cuda::Result<()> {
    let device = Device::from_env()?;
    let (product, stack) = (Packed::load(&device)?.explain()?, Stack::load(&device)?.explain()?);
    assert!(product.contains("pack a") && product.contains("pack b"), "{product}");
    let rows = [counts::<Packed>(&product), counts::<Turn>(&Turn::load(&device)?.explain()?), counts::<Stack>(&stack)]
        .concat();
    if device.name().contains("emulator") {
        assert!(rows.iter().all(Vec::is_empty) && stack.contains("only from a GPU"), "{stack}");
    } else {
        assert!(rows.iter().all(|row| matches!(row[..], [8..=255, _])), "{rows:?}");
        assert!(rows[rows.len() - 1][1] >= 1024, "{stack}");
    }
    Ok(())
}
