//! Prints a figure for a terminal.

use core::fmt::{self, Write};

use super::figure::{Cell, HUES, Room, Tone, View};

pub(super) const FULL: Room = Room { rows: 32, characters: 128, labels_idle: false };
pub(super) const THUMBNAIL: Room = Room { rows: 8, characters: 64, labels_idle: false };

/// Backgrounds from the 256 colours of xterm, all light enough for black text: full, pale, and the ramp.
const BACKGROUNDS: [[u8; HUES]; 3] = [
    [111, 215, 114, 211, 141, 221, 80, 180],
    [153, 223, 157, 218, 183, 229, 159, 187],
    [230, 193, 157, 121, 115, 80, 74, 69],
];
const RESET: &str = "\x1b[0m";

pub(super) fn print(out: &mut dyn Write, view: &View<'_>, has_colour: bool) -> fmt::Result {
    let ([down, across], width, legend) = (view.axes, view.label_width, view.figure.legend());
    let margin = view.margin_width().max(down.name.len());
    writeln!(out, "{}\n{}", view.heading(), view.summary())?;
    write!(out, "{:margin$} | {}\n{:>margin$} |", "", across.name, down.name)?;
    view.columns.clone().try_for_each(|column| write!(out, " {:>width$}", column * across.unit))?;
    writeln!(out, "\n{:-<margin$}-+{:-<2$}", "", "", view.columns.len() * (width + 1))?;
    for row in view.rows.clone() {
        write!(out, "{:>margin$} |", row * down.unit)?;
        for column in view.columns.clone() {
            let cell = view.figure.cell([row, column]);
            let is_painted = has_colour && paint(out, &cell, legend.is_ramp)?;
            label(out, &cell, width)?;
            out.write_str(if is_painted { RESET } else { "" })?;
        }
        out.write_char('\n')?;
    }
    write!(out, "{}", view.key())?;
    if legend.conflict.is_some() {
        out.write_str(" A conflict has `!`.")?;
    }
    if has_colour && legend.hues() > 0 {
        write!(out, "\n{} ", legend.noun)?;
        for hue in 0..legend.hues() {
            paint(out, &Cell::new(0, hue), legend.is_ramp)?;
            write!(out, " {} {RESET}", legend.numbers(hue))?;
        }
    }
    view.crop_note().map_or(Ok(()), |note| write!(out, "\n{note}"))
}

/// Takes `width` characters and one before them.
fn label(out: &mut dyn Write, cell: &Cell, width: usize) -> fmt::Result {
    let spare = width.saturating_sub(cell.label_width());
    match cell.tone {
        Tone::Empty => return write!(out, " {:>width$}", "-"),
        Tone::Idle => return write!(out, " {:>width$}", "."),
        Tone::Conflict => write!(out, "{:spare$} !{}", "", cell.number)?,
        Tone::Full | Tone::Pale => write!(out, "{:spare$} {}", "", cell.number)?,
    }
    cell.order.map_or(Ok(()), |order| write!(out, ":{order}"))
}

/// Starts the cell's colours, and returns whether it has any.
fn paint(out: &mut dyn Write, cell: &Cell, is_ramp: bool) -> Result<bool, fmt::Error> {
    let (ink, background) = match cell.tone {
        Tone::Empty | Tone::Idle => return Ok(false),
        Tone::Conflict => (231, 160),
        Tone::Pale => (16, BACKGROUNDS[1][cell.group % HUES]),
        Tone::Full => (16, BACKGROUNDS[if is_ramp { 2 } else { 0 }][cell.group % HUES]),
    };
    write!(out, "\x1b[{}38;5;{ink};48;5;{background}m", if cell.is_outlined { "1;" } else { "" })?;
    Ok(true)
}
