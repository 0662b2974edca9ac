//! The algebra's results, against CuTe's.

use serde::Deserialize;
use tile_cuda::{Layout, Swizzle, proven};

use crate::table;

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
enum Case {
    Coalesce(Operation),
    Composition(Operation),
    Complement(Operation),
    RightInverse(Operation),
    LogicalDivide(Operation),
    LogicalProduct(Operation),
    Swizzle { bits: u32, base: u32, shift: i32, inputs: Vec<usize>, offsets: Vec<usize> },
}

#[derive(Deserialize)]
struct Operation {
    a: String,
    b: Option<String>,
    cotarget: Option<usize>,
    result: String,
    size: usize,
    cosize: usize,
    offsets: Option<Vec<usize>>,
}

#[test]
fn every_row() {
    table::check("layout_algebra", |case| match case {
        Case::Coalesce(row) => row.expect(row.a().coalesce()),
        Case::Composition(row) => row.expect(proven(row.a().composition(&row.b()))),
        Case::Complement(row) => row.expect(proven(row.a().complement(row.cotarget.expect("no cotarget")))),
        Case::RightInverse(row) => row.expect(row.a().right_inverse()),
        Case::LogicalDivide(row) => row.expect(proven(row.a().logical_divide(&row.b()))),
        Case::LogicalProduct(row) => row.expect(proven(row.a().logical_product(&row.b()))),
        Case::Swizzle { bits, base, shift, inputs, offsets } => {
            let swizzle = proven(Swizzle::new(bits, base, shift));
            assert_eq!(inputs.into_iter().map(|input| swizzle.apply(input)).collect::<Vec<_>>(), offsets);
        }
    });
}

impl Operation {
    fn a(&self) -> Layout {
        proven(Layout::parse(&self.a))
    }

    fn b(&self) -> Layout {
        proven(Layout::parse(self.b.as_ref().expect("no b")))
    }

    fn expect(&self, result: Layout) {
        assert_eq!(result, proven(Layout::parse(&self.result)));
        assert_eq!((result.size(), result.cosize()), (self.size, self.cosize), "size and cosize");
        if let Some(offsets) = &self.offsets {
            assert_eq!(&(0..result.size()).map(|index| result.offset(index)).collect::<Vec<_>>(), offsets);
        }
    }
}
