//! Lines up columns of text.

/// A table with more columns is set closer, so that it fits rustdoc's page.
const ROOMY_COLUMNS: usize = 6;

/// The rows as lines of one length. A column is set to the right if all but its heading start with a digit or a dash.
pub(super) fn aligned(rows: &[Vec<String>]) -> Vec<String> {
    let (mut lines, columns) = (vec![String::new(); rows.len()], rows[0].len());
    for column in 0..columns {
        let cells = || rows.iter().map(|row| row[column].as_str());
        let width = cells().map(|cell| cell.chars().count()).max().unwrap_or(0);
        let is_numeric =
            cells().skip(1).all(|cell| cell.starts_with(|first: char| first.is_ascii_digit() || first == '-'));
        let gap = if is_numeric && columns > ROOMY_COLUMNS { " " } else { "  " };
        for (line, cell) in lines.iter_mut().zip(cells()) {
            *line += &if is_numeric { format!("{gap}{cell:>width$}") } else { format!("{gap}{cell:width$}") };
        }
    }
    lines
}

/// The lines, without the spaces at their ends.
pub(super) fn joined<'a>(lines: impl IntoIterator<Item = &'a String>) -> String {
    lines.into_iter().flat_map(|line| [line.trim_end(), "\n"]).collect()
}
