//! What a picture is made of, whatever it shows and however it is printed.

use core::fmt::{self, Write};
use core::ops::Range;

use super::Printed;

/// The colours of a palette. More groups than this share them.
pub(super) const HUES: usize = 8;
/// The most cells along a side of a window.
const MAX_CELLS: usize = 128;

/// A grid of cells, each at `[down, across]`.
pub(super) trait Figure {
    fn axes(&self) -> [Axis; 2];

    fn cell(&self, at: [usize; 2]) -> Cell;

    /// What is drawn, in a line.
    fn caption(&self, out: &mut dyn Write) -> fmt::Result;

    /// What to notice in it, in a line.
    fn summary(&self, out: &mut dyn Write) -> fmt::Result;

    /// How to read a cell, in a line.
    fn key(&self, out: &mut dyn Write) -> fmt::Result;

    /// All that is known of a cell.
    fn detail(&self, at: [usize; 2], out: &mut dyn Write) -> fmt::Result;

    fn legend(&self) -> Legend;

    /// The first row that a cropped picture must show.
    fn first_row(&self) -> usize {
        0
    }
}

#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub(super) name: &'static str,
    pub(super) cells: usize,
    /// What each cell adds to the number that the axis is marked with.
    pub(super) unit: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Cell {
    /// A thread, an offset or a bank.
    pub(super) number: usize,
    /// When the thread comes to it.
    pub(super) order: Option<usize>,
    /// Its group in the legend.
    pub(super) group: usize,
    pub(super) tone: Tone,
    pub(super) is_outlined: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tone {
    Full,
    Pale,
    Conflict,
    /// Not part of what is pointed out.
    Idle,
    /// Holds no element.
    Empty,
}

/// What the colours stand for: group `g` is the `span` numbers of `noun` from `g * span` on, as far as `count`.
#[derive(Clone, Copy)]
pub(super) struct Legend {
    pub(super) noun: &'static str,
    pub(super) count: usize,
    pub(super) span: usize,
    /// Whether the colours should rise with the groups, rather than tell them apart.
    pub(super) is_ramp: bool,
    /// What the other tones and the outline mean, where there are any.
    pub(super) pale: Option<&'static str>,
    pub(super) outline: Option<&'static str>,
    pub(super) conflict: Option<&'static str>,
    pub(super) idle: Option<&'static str>,
}

impl Cell {
    pub(super) fn new(number: usize, group: usize) -> Self {
        Self { number, order: None, group, tone: Tone::Full, is_outlined: false }
    }

    pub(super) fn label_width(&self) -> usize {
        let mark = usize::from(self.tone == Tone::Conflict);
        mark + digits(self.number) + self.order.map_or(0, |order| 1 + digits(order))
    }
}

impl Legend {
    pub(super) fn new(noun: &'static str, count: usize, span: usize) -> Self {
        Self { noun, count, span, is_ramp: false, pale: None, outline: None, conflict: None, idle: None }
    }

    pub(super) fn hues(&self) -> usize {
        self.count.div_ceil(self.span).min(HUES)
    }

    /// What a hue stands for, after the noun.
    pub(super) fn numbers(&self, hue: usize) -> impl fmt::Display {
        let first = hue * self.span;
        let last = first.saturating_add(self.span).min(self.count) - 1;
        let repeats = self.count.div_ceil(self.span) > hue + HUES;
        Printed(move |out: &mut fmt::Formatter<'_>| match (repeats, first == last) {
            (true, _) => write!(out, "{first}, {}..", first + HUES * self.span),
            (false, true) => write!(out, "{first}"),
            (false, false) => write!(out, "{first}-{last}"),
        })
    }
}

/// How much is shown unless a window is chosen.
#[derive(Clone, Copy)]
pub(super) struct Room {
    pub(super) rows: usize,
    /// For the labels of a row and a space after each.
    pub(super) characters: usize,
    /// Whether the printer labels idle cells.
    pub(super) labels_idle: bool,
}

/// The part of a figure that is printed.
pub(super) struct View<'a> {
    name: &'a str,
    pub(super) figure: &'a dyn Figure,
    pub(super) axes: [Axis; 2],
    pub(super) rows: Range<usize>,
    pub(super) columns: Range<usize>,
    /// The characters of the longest label of a cell or of a column.
    pub(super) label_width: usize,
}

impl<'a> View<'a> {
    pub(super) fn new(name: &'a str, figure: &'a dyn Figure, window: Option<[Range<usize>; 2]>, room: Room) -> Self {
        let axes @ [down, across] = figure.axes();
        let width_of = |rows: &Range<usize>, column: usize| {
            let cells = rows.clone().map(|row| figure.cell([row, column]));
            let labelled = cells.filter(|cell| cell.tone != Tone::Idle || room.labels_idle);
            labelled.map(|cell| cell.label_width()).fold(digits(column * across.unit), usize::max)
        };
        let (rows, columns, characters) = match window {
            Some([rows, columns]) => (down.cells_in(rows), across.cells_in(columns), usize::MAX),
            None => {
                let first = figure.first_row().min(down.cells.saturating_sub(room.rows));
                (first..down.cells.min(first + room.rows), 0..across.cells.min(MAX_CELLS), room.characters)
            }
        };
        let (mut label_width, mut end) = (1, columns.start);
        for column in columns.clone() {
            let widest = label_width.max(width_of(&rows, column));
            if (widest + 1) * (column + 1 - columns.start) > characters {
                break;
            }
            (label_width, end) = (widest, column + 1);
        }
        Self { name, figure, axes, rows, columns: columns.start..end, label_width }
    }

    /// The characters of the longest label of a row.
    pub(super) fn margin_width(&self) -> usize {
        digits(self.rows.end.saturating_sub(1) * self.axes[0].unit)
    }

    /// The name and the caption, with no control character.
    pub(super) fn heading(&self) -> impl fmt::Display {
        Printed(|out: &mut fmt::Formatter<'_>| {
            for character in self.name.chars() {
                // XML forbids the last two as it does most controls.
                match character.is_control() || matches!(character, '\u{FFFE}' | '\u{FFFF}') {
                    true => write!(out, "{}", character.escape_default())?,
                    false => out.write_char(character)?,
                }
            }
            out.write_str(if self.name.is_empty() { "" } else { ": " })?;
            self.figure.caption(out)
        })
    }

    pub(super) fn summary(&self) -> impl fmt::Display {
        Printed(|out: &mut fmt::Formatter<'_>| self.figure.summary(out))
    }

    pub(super) fn key(&self) -> impl fmt::Display {
        Printed(|out: &mut fmt::Formatter<'_>| self.figure.key(out))
    }

    /// What is left out, if anything is.
    pub(super) fn crop_note(&self) -> Option<impl fmt::Display> {
        let cropped = || {
            let sides = self.axes.iter().zip([&self.rows, &self.columns]);
            sides.filter(|(axis, shown)| shown.len() < axis.cells)
        };
        cropped().next().map(|_| {
            Printed(move |out: &mut fmt::Formatter<'_>| {
                for ((Axis { name, cells, unit }, shown), before) in cropped().zip(["Cropped to", ", and"]) {
                    write!(out, "{before} {name} {}..{} of {}", shown.start * unit, shown.end * unit, cells * unit)?;
                }
                out.write_char('.')
            })
        })
    }
}

impl Axis {
    fn cells_in(&self, numbers: Range<usize>) -> Range<usize> {
        let first = (numbers.start / self.unit).min(self.cells);
        let end = if numbers.is_empty() { first } else { numbers.end.div_ceil(self.unit) };
        first..end.min(self.cells).min(first.saturating_add(MAX_CELLS))
    }
}

fn digits(number: usize) -> usize {
    number.checked_ilog10().unwrap_or(0) as usize + 1
}

/// "1 access", "2 accesses".
pub(super) fn counted(count: usize, noun: &'static str) -> impl fmt::Display {
    let ending = match (count, noun.ends_with('s')) {
        (1, _) => "",
        (_, true) => "es",
        (_, false) => "s",
    };
    Printed(move |out: &mut fmt::Formatter<'_>| write!(out, "{count} {noun}{ending}"))
}

/// "column 3", "columns 8-15". The name of an axis such as `k` has no plural.
pub(super) fn span(noun: &'static str, first: usize, count: usize) -> impl fmt::Display {
    let ending = if noun.len() == 1 || noun.ends_with('s') { "" } else { "s" };
    Printed(move |out: &mut fmt::Formatter<'_>| match count {
        1 => write!(out, "{noun} {first}"),
        _ => write!(out, "{noun}{ending} {first}-{}", first + count - 1),
    })
}

pub(super) fn common_divisor(first: usize, second: usize) -> usize {
    if second == 0 { first } else { common_divisor(second, first % second) }
}
