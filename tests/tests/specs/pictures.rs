//! What is drawn, read back from the text and the SVG, against what the iterators do.

use std::collections::HashMap;

use tile_cuda::blocks::{AccumulatorTile, SharedTile, Stripmined, Transposed};
use tile_cuda::prelude::*;
use tile_cuda::{Layout, MatrixLayout, Picture, Swizzle};

/// The label of each cell, by the numbers of its row and its column.
struct Cells {
    marks: [Vec<usize>; 2],
    labels: Vec<Vec<String>>,
}

impl Cells {
    /// Of the whole picture, whose text and SVG must agree.
    fn of(picture: Picture<'_>) -> Self {
        let picture = picture.window(0..usize::MAX, 0..usize::MAX);
        let text = picture.to_string();
        assert!(!text.contains("Cropped"), "{text}");
        let mut rows = text.lines().filter_map(|line| line.split_once('|')).skip(1);
        let across = rows.next().unwrap().1.split_whitespace().map(|mark| mark.parse().unwrap()).collect();
        let row = |(mark, cells): (&str, &str)| {
            (mark.trim().parse::<usize>().unwrap(), cells.split_whitespace().map(str::to_owned).collect::<Vec<_>>())
        };
        let (down, labels): (_, Vec<_>) = rows.map(row).unzip();
        let drawn = svg_cells(&picture);
        assert_eq!(drawn.len(), labels.concat().len());
        for ((_, drawn), label) in drawn.iter().zip(labels.concat()).filter(|(_, label)| label != ".") {
            assert_eq!(drawn, label.trim_matches(['!', '-']));
        }
        Self { marks: [down, across], labels }
    }

    /// The label of the cell that holds `[down, across]`.
    fn at(&self, numbers: [usize; 2]) -> &str {
        let [row, column] = [0, 1].map(|axis| self.marks[axis].partition_point(|&mark| mark <= numbers[axis]) - 1);
        &self.labels[row][column]
    }
}

/// The hover title and the label of each cell.
fn svg_cells(picture: &Picture<'_>) -> Vec<(String, String)> {
    let svg = picture.svg().to_string();
    let document = roxmltree::Document::parse(&svg).unwrap();
    let titles = document.descendants().filter(|node| node.has_tag_name("title"));
    let cell = |title: roxmltree::Node<'_, '_>| {
        let label = title.next_siblings().skip(1).flat_map(|node| node.descendants()).filter(|node| node.is_text());
        (title.text().unwrap().to_owned(), label.filter_map(|node| node.text()).collect())
    };
    titles.map(cell).collect()
}

/// Each element that an iterator reaches is drawn with the first thread that reaches it, and with that access.
macro_rules! assert_follows {
    ($picture:expr, $iterator:ty, $layout:ty) => {{
        let (cells, shape) = (Cells::of($picture), <$iterator>::SHAPE);
        let (stride, mut owners) = (<$layout>::packed_stride(shape), HashMap::new());
        for thread in 0..<$iterator>::THREADS {
            for (index, offset) in <$iterator>::new(shape, stride, thread, [0, 0]).unwrap().offsets().enumerate() {
                owners
                    .entry(offset.unwrap())
                    .or_insert(format!("{thread}:{}", index / <$iterator>::ELEMENTS_PER_ACCESS));
            }
        }
        for at in (0..shape[0]).flat_map(|row| (0..shape[1]).map(move |column| [row, column])) {
            assert_eq!(cells.at(at), owners[&<$layout>::offset(at, stride)], "{} at {at:?}", stringify!($iterator));
        }
    }};
}

#[test]
fn maps_and_tile_iterators_are_drawn_as_they_walk() {
    tile! {
        struct Odd: ThreadMap { kind: Stripmined, shape: [48, 6], threads: 24, elements_per_access: 6 }
        struct Raked: ThreadMap {
            kind: WarpRaked, shape: [64, 16], threads: 128, warp_thread_arrangement: [4, 8], elements_per_access: 4,
        }
        struct Turned: ThreadMap { kind: Transposed, thread_map: Raked }
        struct Given: ThreadMap {
            kind: Explicit, shape: [16, 6], elements_per_access: 2, layout: "((3,2),(2,4)):((32,2),(16,4))",
        }
        struct Output: ThreadMap {
            kind: OutputOptimal, threadblock_shape: [32, 64, 8], warp_shape: [16, 32, 8], element: f32,
            elements_per_access: 4,
        }
        struct OddRows: TileIterator { thread_map: Odd, element: u8, layout: RowMajor }
        struct TurnedRows: TileIterator { thread_map: Turned, element: u8, layout: RowMajor }
        struct GivenRows: TileIterator { thread_map: Given, element: u8, layout: RowMajor }
        struct OutputRows: TileIterator { thread_map: Output, element: f32, layout: RowMajor }
        struct Columns: TileIterator { thread_map: Raked, element: u8, layout: ColumnMajor }
        struct Within: TileIterator { thread_map: Raked, element: u8, layout: ColumnMajorInterleaved<8> }
        struct Across: TileIterator { thread_map: Raked, element: u8, layout: RowMajorInterleaved<2> }
        struct Astride: TileIterator { thread_map: Odd, element: u8, layout: ColumnMajorInterleaved<4> }
    }
    assert_follows!(Odd::picture(), OddRows, RowMajor);
    assert_follows!(Turned::picture(), TurnedRows, RowMajor);
    assert_follows!(Given::picture(), GivenRows, RowMajor);
    assert_follows!(Output::picture(), OutputRows, RowMajor);
    assert_follows!(Columns::picture(), Columns, ColumnMajor);
    assert_follows!(Within::picture(), Within, ColumnMajorInterleaved<8>);
    assert_follows!(Across::picture(), Across, RowMajorInterleaved<2>);
    assert_follows!(Astride::picture(), Astride, ColumnMajorInterleaved<4>);

    let title = "row 1, columns 24-29: thread 12 (warp 0, lane 12), access 0, values 0-5";
    assert_eq!(svg_cells(&OddRows::picture())[12], (title.to_owned(), "12:0".to_owned()));
    assert_eq!(Stripmined::<48, 6, 24, 6>::picture().named("Odd").to_string(), Odd::picture().to_string());
}

tile! {
    struct Multiply: Operator {
        element: f16, operator_shape: [16, 8, 16], warp_shape: [32, 16, 32], threadblock_shape: [64, 32, 32],
    }
    struct MapA: ThreadMap { kind: Operand, operator: Multiply, operand: A, layout: RowMajor }
    struct MapB: ThreadMap { kind: Operand, operator: Multiply, operand: B, layout: ColumnMajor }
    struct MapC: ThreadMap { kind: Operand, operator: Multiply, operand: C, layout: RowMajor }
}

#[test]
fn operands_are_drawn_as_they_are_loaded() {
    type Walk<M, L> = tile_cuda::blocks::TileIterator<M, f16, L>;
    let [a, b, c] = Multiply::pictures();
    assert!(a.to_string().contains("the first of the 2 threads that hold it"), "{a}");
    assert_follows!(a, Walk<MapA, RowMajor>, RowMajor);
    assert_follows!(b, Walk<MapB, ColumnMajor>, ColumnMajor);
    assert_follows!(c, Walk<MapC, RowMajor>, RowMajor);
}

#[test]
fn sums_are_drawn_at_the_step_that_yields_them() {
    tile! {
        struct Rows: FragmentIterator {
            warp_shape: [32, 24, 8], operator_shape: [16, 8, 8], element: u32, layout: RowMajor,
        }
        struct Groups: FragmentIterator {
            warp_shape: [16, 32, 4], operator_shape: [8, 8, 4], element: u32, layout: ColumnMajorInterleaved<16>,
        }
    }
    /// Each step's slots, and where PTX puts the first of an operator tile's: in row `lane / 4`, column `lane % 4 * 2`.
    fn check(cells: Cells, steps: impl Iterator<Item = Vec<u32>>, place: impl Fn(usize) -> [usize; 2]) {
        for (step, slots) in steps.enumerate() {
            for (lane, slot) in (0..32).flat_map(|lane| slots.iter().map(move |&slot| (lane, slot as usize))) {
                let [row, column] = place(slot);
                assert_eq!(cells.at([row + lane / 4, column + lane % 4 * 2]), format!("{lane}:{step}"));
            }
        }
    }
    let steps = Rows::new((0..24).collect::<AccumulatorTile<Rows>>()).map(|step| step.to_vec());
    check(Cells::of(Rows::picture()), steps, |slot| [slot / 2 % 4 * 8, slot / 8 * 8 + slot % 2]);
    let steps = Groups::new((0..16).collect::<AccumulatorTile<Groups>>()).map(|step| step.to_vec());
    check(Cells::of(Groups::picture()), steps, |slot| [slot / 8 * 8, slot / 2 % 4 * 8 + slot % 2]);
}

#[test]
fn a_shared_tile_is_drawn_with_the_bank_of_each_offset() {
    macro_rules! assert_banks {
        ($($tile:ty, $bits:expr;)*) => {$(
            let cells = Cells::of(<$tile>::picture());
            for &row in &cells.marks[0] {
                for &column in &cells.marks[1] {
                    let bank = <$tile>::offset([column, row]).unwrap() * $bits / 32 % 32;
                    assert_eq!(cells.at([row, column]), bank.to_string(), "{}", stringify!($tile));
                }
            }
        )*};
    }
    assert_banks! {
        SharedTile<f16, 64, 16, 0, 3, 3, 3>, 16;
        SharedTile<u8, 24, 9, 1>, 8;
        SharedTile<u4, 512, 4>, 4;
        SharedTile<Complex<f64>, 6, 5, 1>, 128;
    }
}

#[test]
fn an_access_is_drawn_where_its_threads_store() {
    type Columns = Transposed<Stripmined<32, 32, 32, 1>>;
    macro_rules! assert_words {
        ($($tile:ty, $mark:expr, $summary:expr;)*) => {$(
            let picture = <$tile>::access_picture::<Columns>();
            assert!(picture.to_string().contains($summary), "{picture}");
            let mut words = [u32::MAX; <$tile>::STORAGE_LENGTH];
            for thread in 0..32 {
                let fragment = (0..32).map(|access| 32 * access + thread).collect();
                <$tile>::store::<Columns>(&mut words, thread as usize, &fragment).unwrap();
            }
            let (titles, cells) = (svg_cells(&picture), Cells::of(picture));
            for (word, value) in words.into_iter().enumerate() {
                let (thread, access) = (value % 32, value / 32);
                let (label, title) = match value {
                    u32::MAX => ("-".to_owned(), "unused".to_owned()),
                    0..32 => (format!("{}{thread}", $mark), format!("thread {thread}, access 0,")),
                    _ => (".".to_owned(), format!("thread {thread}, access {access},")),
                };
                assert_eq!(cells.at([4 * word, word % 32]), label);
                assert!(titles[word].0.contains(&title), "{title} is not in {:?}", titles[word]);
            }
        )*};
    }
    assert_words! {
        SharedTile<u32, 32, 32>, "!", "a bank conflict of 32 ways among threads 0-31, in access 0";
        SharedTile<u32, 32, 32, 2>, "!", "a bank conflict of 2 ways";
        SharedTile<u32, 32, 32, 1>, "", "no bank conflict";
        SharedTile<u32, 32, 32, 0, 5, 0, 5>, "", "no bank conflict";
    }
    let lines = SharedTile::<f16, 32, 64>::access_picture::<MapA>().to_string();
    assert!(lines.contains("a bank conflict of 4 ways among threads 0-7, in ldmatrix 0"), "{lines}");
}

#[test]
fn a_layout_is_drawn_with_its_offsets() {
    let swizzle = Swizzle::new(2, 0, -3).unwrap();
    for (text, rows) in [("12:3", 1), ("((2,3),4):((1,8),2)", 6), ("(2,3,4):(0,5,1)", 2)] {
        let layout = Layout::parse(text).unwrap();
        let (plain, swizzled) = (Cells::of(layout.picture()), Cells::of(swizzle.picture(&layout)));
        for index in 0..layout.size() {
            assert_eq!(plain.at([index % rows, index / rows]), layout.offset(index).to_string());
            assert_eq!(swizzled.at([index % rows, index / rows]), swizzle.apply(layout.offset(index)).to_string());
        }
    }
}

#[test]
fn large_pictures_are_cropped_and_say_so() {
    let vast = Layout::parse("(4294967295,4294967295):(4294967295,1)").unwrap().picture();
    let text = vast.to_string();
    assert!(text.lines().count() < 40 && text.lines().all(|line| line.len() <= 140), "{text}");
    assert!(text.ends_with("Cropped to mode 0 0..32 of 4294967295, and mode 1 0..9 of 4294967295."), "{text}");
    assert!(svg_cells(&vast).len() <= 64 * 64);

    let corner = vast.clone().window(4294967294..usize::MAX, 4294967294..usize::MAX);
    assert_eq!(svg_cells(&corner)[0].1, (4294967295usize * 4294967295 - 1).to_string());
    let strip = vast.clone().window(0..1, 0..usize::MAX);
    assert_eq!(svg_cells(&strip).len(), 128);
    let (far, near) = (usize::MAX, 3);
    for (down, across) in [(0..0, 0..0), (far..near, 0..4), (far..far, far..far)] {
        let nothing = vast.clone().window(down, across);
        assert!(svg_cells(&nothing).is_empty() && nothing.to_string().contains("Cropped"));
    }

    let part = Stripmined::<1024, 1024, 1024, 4>::picture().window(1000..1001, 9..13);
    assert_eq!(svg_cells(&part).into_iter().map(|(_, label)| label).collect::<Vec<_>>(), ["2:250", "3:250"]);
}

#[test]
fn a_name_stays_text() {
    let name = "</text><script>\"a\" & ]]> Größe \x1b[2J\0\n\u{FFFF}";
    let picture = Stripmined::<4, 1, 4, 1>::picture().named(name);
    let heading = r#"</text><script>"a" & ]]> Größe \u{1b}[2J\u{0}\n\u{ffff}: a tile of 4 by 1"#;
    assert_eq!(picture.to_string().lines().next(), Some(heading));
    let svg = picture.svg().to_string();
    let document = roxmltree::Document::parse(&svg).unwrap();
    assert_eq!(document.root_element().attribute("aria-label"), Some(heading));
    assert!(document.descendants().any(|node| node.text() == Some(heading)));
}

#[test]
fn colour_adds_only_codes_and_a_legend() {
    let picture = MapC::picture().window(0..64, 0..32);
    let coloured = picture.coloured().to_string();
    let mut pieces = coloured.split('\x1b');
    let bare: String = pieces.next().into_iter().chain(pieces.map(|piece| piece.split_once('m').unwrap().1)).collect();
    assert_eq!(bare, format!("{picture}\nwarp  0  1  2  3 "));
    assert!(coloured.ends_with("\x1b[0m"));
}
