//! What the building blocks refuse. tests/tests/ui/blocks has their invariants, as rustc shows them.

use super::assert_refused;

const ROWS: &str = "struct Rows: ThreadMap { kind: Stripmined, shape: [32, 32], threads: 64, elements_per_access: 4 }";

#[track_caller]
fn assert_item(kind: &str, fields: &str, expected: &[&str]) {
    assert_refused(&format!("{ROWS} struct Item: {kind} {{ {fields} }}"), expected);
}

#[test]
fn thread_maps() {
    let map = |fields: &str, expected: &str| assert_item("ThreadMap", fields, &[expected]);
    map("kind: Stripmine, shape: [1, 1]", "did you mean `Stripmined`?");
    map("shape: [1, 1]", "needs the field `kind`");
    map("kind: Transposed, thread_map: Rows, threads: 4", "has no field `threads`");

    let strips = |shape, threads, run, expected| {
        map(&format!("kind: Stripmined, shape: {shape}, threads: {threads}, elements_per_access: {run}"), expected);
    };
    strips("[30, 4]", 30, 4, "accesses of 4 elements do not divide a line of 30");
    strips("[48, 8]", 32, 4, "32 threads do not fill whole lines of 12 accesses");
    strips("[2048, 1]", 2048, 1, "use 1 to 1024");
    strips("[1 << 20, 1 << 20]", 1024, 1024, "can make 1024 and hold 4096 elements");

    let explicit = |layout, expected| {
        map(&format!("kind: Explicit, shape: [8, 8], elements_per_access: 1, layout: \"{layout}\""), expected);
    };
    explicit("64:1", "the layout has rank 1");
    explicit("(8,8):(1,9)", "an access starts at element 70, outside the 64");
    explicit("(8,8):(9,0)", "steps along both sides");
}

#[test]
fn tile_iterators_report_each_mistake() {
    let fields = "thread_map: Rows, element: u1, layout: RowMajorInterleaved<24>, mask_count: 7";
    assert_item("TileIterator", fields, &["splits a byte", "split a group of 24", "a mask of 7 bits is too short"]);
    assert_item("TileIterator", "thread_map: Rows, element: u8, layout: NCxHWx<4>", &["`TensorNCxHWx`"]);
}

#[test]
fn fragment_iterators() {
    let sums = |fields: &str, expected: &[&str]| {
        assert_item(
            "FragmentIterator",
            &format!("warp_shape: [32, 32, 8], operator_shape: [16, 8, 8], {fields}"),
            expected,
        );
    };
    sums("element: f32, layout: ColumnMajor", &["use RowMajor or ColumnMajorInterleaved<K>"]);
    sums("element: f32, layout: RowMajor, gaussian: true", &["not f32"]);
    sums(
        "element: f32, layout: RowMajor, operator_fragment_elements: 2, imaginary_index: 32",
        &["give each of 32 lanes 4", "f32 has no imaginary part"],
    );
}

#[test]
fn shared_tiles() {
    let tile = |fields: &str, expected| assert_item("SharedTile", &format!("element: f32, {fields}"), &[expected]);
    tile("accesses: []", "`accesses` is empty");
    tile(&format!("accesses: [{}]", "Rows,".repeat(9)), "at most 8 accesses");
    tile("accesses: [Rows], shape: [32, 64]", "is for a tile of 32 by 32, but this one is 32 by 64");
    tile("accesses: [Rows], padding: 1", "starts at element 33, which is not aligned");
    tile("accesses: [Rows], padding: 4096", "no block has more than 232448");
    tile("accesses: [Rows], swizzle: [2, 1, 3]", "tears apart accesses of 4 elements");
    tile("accesses: [Rows], swizzle: [2, 3, 1]", "overlap at a shift of 1");
    tile("accesses: [Rows], swizzle: [1, 40, 1]", "no block has more than");
    tile("accesses: [Rows], swizzle: 3", "`[bits, base, shift]` or `None`");
}

#[test]
fn operators() {
    let operator = |fields, expected| assert_item("Operator", fields, &[expected]);
    operator("element: f32, operator_shape: [16, 8, 8]", "accept that with `tf32: true`");
    operator("element: i64, operator_shape: [16, 8, 8]", "no operator multiplies i64");
    operator("element: f16, operator_shape: [64, 8, 16]", "is a wgmma");
    operator("element: f16, operator_shape: [16, 8, 16], warp_shape: [16, 8, 24]", "k = 24 is not a multiple");
    operator("element: Complex<f16>, operator_shape: [16, 8, 16], gaussian: true", "use Complex<f64>");
    operator(
        "element: f16, operator_shape: [16, 8, 16], warp_shape: [16, 8, 16], threadblock_shape: [128, 64, 16]",
        "8 by 8 warps are more than a block's 32",
    );
}
