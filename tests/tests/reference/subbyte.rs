//! References that move over packed elements.

use std::cell::Cell;

use bytemuck::Pod;
use tile_cuda::subbyte::{PackedSlice, PackedSliceMut, StorageWord, Subbyte, SubbyteMut, WritableWord};
use tile_cuda::{i2, i4, u1, u2, u4};
use tile_tests::subbyte_table::{Operation, Position, Row};

use crate::table;

#[test]
fn every_row() {
    table::check("subbyte", |row: Row| match (row.element_bits, row.signed) {
        (4, true) => check_element::<i4>(&row),
        (4, false) => check_element::<u4>(&row),
        (2, true) => check_element::<i2>(&row),
        (2, false) => check_element::<u2>(&row),
        (1, false) => check_element::<u1>(&row),
        (bits, signed) => panic!("no element has {bits} bits and signed = {signed}"),
    });
}

fn check_element<T: Subbyte + Into<i32>>(row: &Row) {
    match row.storage_bits {
        8 => check::<T, u8>(row),
        16 => check::<T, u16>(row),
        32 => check::<T, u32>(row),
        64 => check::<T, u64>(row),
        bits => panic!("no storage word has {bits} bits"),
    }
}

fn check<T: Subbyte + Into<i32>, W: StorageWord + Pod>(row: &Row)
where
    Cell<W>: WritableWord,
{
    let mut words: Vec<W> = bytemuck::pod_collect_to_vec(&row.initial_bytes);
    let slice = PackedSliceMut::<T, W>::from_mut(&mut words);
    let at = |index| slice.reference(index).expect("the element is outside the buffer");
    let position = |reference: SubbyteMut<T, W>| Position {
        storage_offset: reference.storage_offset(),
        element_offset: reference.element_offset(),
    };

    let mut reference = at(row.start);
    assert_eq!(position(reference), row.position, "start");
    for (step, operation) in row.ops.iter().enumerate() {
        match *operation {
            Operation::Set { value } => reference.set(T::from_bits(value as u8)),
            Operation::Get { value } => assert_eq!(i32::from(reference), value, "op {step}"),
            Operation::Add { offset, position: expected } => {
                reference += offset;
                assert_eq!(position(reference), expected, "op {step}");
            }
            Operation::Sub { offset, position: expected } => {
                reference -= offset;
                assert_eq!(position(reference), expected, "op {step}");
            }
            Operation::Diff { other, value } => assert_eq!(reference.offset_from(at(other)), Some(value), "op {step}"),
        }
    }

    assert_eq!(bytemuck::cast_slice::<W, u8>(&words), row.final_bytes, "final bytes");
    let values: Vec<i32> = PackedSlice::<T, W>::new(&words).iter().map(T::into).collect();
    assert_eq!(values, row.final_values, "final values");
}
