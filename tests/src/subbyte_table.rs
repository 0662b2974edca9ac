//! The rows of `tables/subbyte.jsonl`, which both the host and the device replay. The table's README explains the keys.

#![allow(missing_docs)]

use serde::Deserialize;

#[derive(Deserialize)]
pub struct Row {
    pub element_bits: usize,
    pub signed: bool,
    pub storage_bits: usize,
    pub initial_bytes: Vec<u8>,
    pub start: usize,
    #[serde(flatten)]
    pub position: Position,
    pub ops: Vec<Operation>,
    pub final_bytes: Vec<u8>,
    pub final_values: Vec<i32>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
pub struct Position {
    pub storage_offset: usize,
    pub element_offset: usize,
}

impl Position {
    pub fn to_pair(self) -> [i64; 2] {
        [self.storage_offset as i64, self.element_offset as i64]
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum Operation {
    Set {
        value: i32,
    },
    Get {
        value: i32,
    },
    Add {
        offset: isize,
        #[serde(flatten)]
        position: Position,
    },
    Sub {
        offset: isize,
        #[serde(flatten)]
        position: Position,
    },
    Diff {
        other: usize,
        value: isize,
    },
}
