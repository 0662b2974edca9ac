//! Reads a table and checks each of its rows.

use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde::de::DeserializeOwned;
use serde_json::Value;

/// Runs `check_row`, which asserts, on each row of `<name>.jsonl`. Fails with the line and id of every row that did.
pub(crate) fn check<Row: DeserializeOwned>(name: &str, check_row: impl Fn(Row)) {
    let path = directory().join(format!("{name}.jsonl"));
    let text = fs::read_to_string(&path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()));
    if let Err(report) = check_text(&text, check_row) {
        panic!("{}: {report}", path.display());
    }
}

/// The row of that id in the text of a table.
pub(crate) fn row<Row: DeserializeOwned>(text: &str, id: &str) -> Row {
    let line = text.lines().find(|line| line.contains(&format!("\"{id}\""))).expect("no row has that id");
    serde_json::from_str(line).unwrap()
}

/// Cargo runs tests in their package's folder; a copied test program may also be run from the repository's root.
fn directory() -> PathBuf {
    match env::var_os("TILE_REFERENCE_DIR") {
        Some(directory) => directory.into(),
        None if Path::new("tables").is_dir() => "tables".into(),
        None => "tests/tables".into(),
    }
}

fn check_text<Row: DeserializeOwned>(text: &str, check_row: impl Fn(Row)) -> Result<(), String> {
    let lines = text.trim_start_matches('\u{feff}').lines();
    let rows: Vec<_> = (1..).zip(lines).filter(|(_, line)| !line.trim().is_empty()).collect();
    if rows.is_empty() {
        return Err("the table has no rows".into());
    }
    let failures: Vec<_> = rows
        .iter()
        .filter_map(|(number, line)| check_line(line, &check_row).err().map(|why| format!("line {number}, {why}")))
        .collect();
    match failures.len() {
        0 => Ok(()),
        failed => Err(format!("{failed} of {} rows failed\n{}", rows.len(), failures.join("\n"))),
    }
}

fn check_line<Row: DeserializeOwned>(line: &str, check_row: impl Fn(Row)) -> Result<(), String> {
    let value: Value = serde_json::from_str(line).map_err(|error| format!("not JSON: {error}"))?;
    let id = &value["id"];
    let row = Row::deserialize(&value).map_err(|error| format!("id {id}: {error}"))?;
    panic::catch_unwind(AssertUnwindSafe(|| check_row(row))).map_err(|payload| {
        let message = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
        format!("id {id}: {}", message.unwrap_or("it panicked"))
    })
}

#[test]
fn a_wrong_row_a_malformed_row_and_an_empty_table_fail() {
    #[derive(serde::Deserialize)]
    struct Row {
        even: u32,
    }
    let report = |text| check_text(text, |row: Row| assert!(row.even.is_multiple_of(2), "{} is odd", row.even));

    assert_eq!(report("{\"id\":\"a\",\"even\":2}\r\n\r\n"), Ok(()));
    assert_eq!(report("\n").unwrap_err(), "the table has no rows");
    assert_eq!(
        report("{\"id\":\"a\",\"even\":3}\n{\"id\":\"b\",\"even\":4}\n{\"id\":\"c\"}").unwrap_err(),
        "2 of 3 rows failed\nline 1, id \"a\": 3 is odd\nline 3, id \"c\": missing field `even`"
    );
}
