//! What the test programs share.

pub mod subbyte_table;
