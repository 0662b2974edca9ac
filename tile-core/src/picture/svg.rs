//! Prints a figure as SVG. It brings its own background, so it can be read on any page.

use core::fmt::{self, Display, Write};

use super::Printed;
use super::figure::{Cell, HUES, Legend, Room, Tone, View};

pub(super) const ROOM: Room = Room { rows: 64, characters: 192, labels_idle: true };

/// Full, pale, and the ramp. All are light enough for dark text.
const FILLS: [[&str; HUES]; 3] = [
    ["#8ab8f0", "#f7b267", "#86d19a", "#f29ebc", "#b9a3ee", "#ecd75a", "#6fd3dc", "#cdb094"],
    ["#d3e4fa", "#fce3c6", "#d2eed9", "#fadbe6", "#e5ddf9", "#f8f1c2", "#c9eff2", "#ece2d7"],
    ["#fdfad2", "#e8f5bb", "#cbebb4", "#a8dfba", "#8ad2c4", "#7cc2d6", "#7eafe0", "#8c9ce0"],
];

/// Each rule starts with the root's class, since a page that inlines the picture shares its styles.
const STYLE: &str = "\
.tile-picture{font:12px system-ui,'DejaVu Sans',sans-serif}
.tile-picture text{fill:#57606a}
.tile-picture .page{fill:#fff;stroke:#d0d7de}
.tile-picture .heading{fill:#1f2328;font-size:13px;font-weight:600}
.tile-picture .grid{font:11px ui-monospace,'DejaVu Sans Mono',monospace;text-anchor:middle}
.tile-picture .grid g text{fill:#14181c;pointer-events:none}
.tile-picture .grid tspan{font-size:9px;fill-opacity:.7}
.tile-picture .grid .conflict text{fill:#fff}
.tile-picture .grid .idle text{fill:#768390;font-size:9px}
.tile-picture .conflict rect{fill:#cf222e}
.tile-picture .idle rect{fill:#f0f2f5}
.tile-picture .empty rect{fill:none;stroke:#afb8c1;stroke-dasharray:2 2;pointer-events:all}
.tile-picture .outline{fill:none;stroke:#14181c;stroke-width:1.2}
.tile-picture .grid g:hover rect{stroke:#0969da;stroke-width:2}
@media (prefers-color-scheme:dark){
.tile-picture text{fill:#a5aeb8}
.tile-picture .page{fill:#161b22;stroke:#3d444d}
.tile-picture .heading{fill:#f0f6fc}
.tile-picture .idle rect{fill:#262c36}
.tile-picture .empty rect{stroke:#545d68}
}";

// In pixels. The widths are of a character in the widest font that is likely, since the viewer's is unknown.
const PADDING: usize = 14;
const LINE: usize = 20;
const CELL_HEIGHT: usize = 18;
const WIDE_CELL: usize = 64;
const SWATCH: usize = 14;
const DIGIT_WIDTH: usize = 7;
const LETTER_WIDTH: usize = 7;
const HEADING_LETTER_WIDTH: usize = 8;

pub(super) fn print(out: &mut dyn Write, view: &View<'_>) -> fmt::Result {
    let (legend, note) = (view.figure.legend(), view.crop_note());
    let [left, top] = [PADDING + LINE + view.margin_width() * DIGIT_WIDTH + 6, PADDING + 4 * LINE];
    let lines = [width_of(view.summary()), width_of(view.key()), note.as_ref().map_or(0, width_of)];
    let headings = [width_of(view.heading()) * HEADING_LETTER_WIDTH, print_legend(&mut Counter(0), &legend, 0)?];
    let text_end = PADDING + lines.map(|line| line * LETTER_WIDTH).into_iter().chain(headings).fold(0, usize::max);
    // Cells grow to fill what the text needs anyway.
    let filling = text_end.saturating_sub(left) / view.columns.len().max(1);
    let cell_width = filling.min(WIDE_CELL).max(view.label_width * DIGIT_WIDTH + 8);
    let width = text_end.max(left + view.columns.len() * cell_width) + PADDING;
    // A short grid still leaves room for the name of its axis.
    let side = (view.rows.len() * CELL_HEIGHT).max(view.axes[0].name.len() * LETTER_WIDTH);
    let below = top + side + LINE + 4;
    let height = below + (1 + usize::from(note.is_some())) * LINE + PADDING;

    write!(out, r#"<svg xmlns="http://www.w3.org/2000/svg" class="tile-picture" width="{width}" height="{height}" "#)?;
    writeln!(out, r#"viewBox="0 0 {width} {height}" role="img" aria-label="{}">"#, escaped(view.heading()))?;
    writeln!(out, "<style>\n{STYLE}\n</style>")?;
    writeln!(out, r#"<rect class="page" x=".5" y=".5" width="{}" height="{}" rx="6"/>"#, width - 1, height - 1)?;
    writeln!(out, r#"<text class="heading" x="{PADDING}" y="{}">{}</text>"#, PADDING + 10, escaped(view.heading()))?;
    writeln!(out, r#"<text x="{PADDING}" y="{}">{}</text>"#, PADDING + 8 + LINE, escaped(view.summary()))?;
    writeln!(out, r#"<text x="{left}" y="{}">{}</text>"#, top - LINE - 3, view.axes[1].name)?;
    let (x, name) = (PADDING + 10, view.axes[0].name);
    writeln!(out, r#"<text transform="translate({x} {top}) rotate(-90)" text-anchor="end">{name}</text>"#)?;
    writeln!(out, r#"<g class="grid" transform="translate({left} {top})">"#)?;
    print_grid(out, view, cell_width, legend.is_ramp)?;
    writeln!(out, "</g>")?;
    print_legend(out, &legend, below)?;
    writeln!(out, r#"<text x="{PADDING}" y="{}">{}</text>"#, below + LINE, escaped(view.key()))?;
    if let Some(note) = note {
        writeln!(out, r#"<text x="{PADDING}" y="{}">{note}</text>"#, below + 2 * LINE)?;
    }
    writeln!(out, "</svg>")
}

fn print_grid(out: &mut dyn Write, view: &View<'_>, width: usize, is_ramp: bool) -> fmt::Result {
    let [down, across] = view.axes;
    let columns = || view.columns.clone().zip((0..).step_by(width));
    for (column, x) in columns() {
        writeln!(out, r#"<text x="{}" y="-6">{}</text>"#, x + width / 2, column * across.unit)?;
    }
    for (row, y) in view.rows.clone().zip((0..).step_by(CELL_HEIGHT)) {
        let baseline = y + 12;
        writeln!(out, r#"<text x="-6" y="{baseline}" text-anchor="end">{}</text>"#, row * down.unit)?;
        for (column, x) in columns() {
            let cell = view.figure.cell([row, column]);
            let detail = Printed(|out: &mut fmt::Formatter<'_>| view.figure.detail([row, column], out));
            write!(out, "<g{}><title>{}</title>", class(cell.tone), escaped(detail))?;
            print_box(out, &cell, [x, y], [width - 1, CELL_HEIGHT - 1], is_ramp)?;
            if cell.tone != Tone::Empty {
                write!(out, r#"<text x="{}" y="{baseline}">{}"#, x + width / 2, cell.number)?;
                cell.order.map_or(Ok(()), |order| write!(out, "<tspan>:{order}</tspan>"))?;
                out.write_str("</text>")?;
            }
            writeln!(out, "</g>")?;
        }
    }
    Ok(())
}

fn print_box(out: &mut dyn Write, cell: &Cell, at: [usize; 2], size: [usize; 2], is_ramp: bool) -> fmt::Result {
    let ([x, y], [width, height]) = (at, size);
    write!(out, r#"<rect x="{x}" y="{y}" width="{width}" height="{height}""#)?;
    match cell.tone {
        Tone::Full => write!(out, r#" fill="{}"/>"#, FILLS[if is_ramp { 2 } else { 0 }][cell.group % HUES])?,
        Tone::Pale => write!(out, r#" fill="{}"/>"#, FILLS[1][cell.group % HUES])?,
        Tone::Conflict | Tone::Idle | Tone::Empty => out.write_str("/>")?,
    }
    if cell.is_outlined {
        // Inside the fill, so that it shows on a dark page too.
        let (x, y, width, height) = (x + 2, y + 2, width - 4, height - 4);
        write!(out, r#"<rect class="outline" x="{x}" y="{y}" width="{width}" height="{height}"/>"#)?;
    }
    Ok(())
}

/// Prints it on the baseline `y`, and returns its width.
fn print_legend(out: &mut dyn Write, legend: &Legend, y: usize) -> Result<usize, fmt::Error> {
    let mut x = PADDING;
    let mut entry = |swatch: Option<Cell>, text: &dyn Display| {
        if let Some(cell) = swatch {
            write!(out, "<g{}>", class(cell.tone))?;
            print_box(out, &cell, [x, y.saturating_sub(11)], [SWATCH; 2], legend.is_ramp)?;
            out.write_str("</g>")?;
            x += SWATCH + 4;
        }
        writeln!(out, r#"<text x="{x}" y="{y}">{text}</text>"#)?;
        x += width_of(text) * LETTER_WIDTH + 10;
        Ok(())
    };
    let plain = Cell::new(0, 0);
    entry((legend.hues() == 0).then_some(plain), &legend.noun)?;
    (0..legend.hues()).try_for_each(|hue| entry(Some(Cell::new(0, hue)), &legend.numbers(hue)))?;
    let others = [
        (legend.pale, Cell { tone: Tone::Pale, ..plain }),
        (legend.outline, Cell { is_outlined: true, ..plain }),
        (legend.conflict, Cell { tone: Tone::Conflict, ..plain }),
        (legend.idle, Cell { tone: Tone::Idle, ..plain }),
    ];
    others.into_iter().try_for_each(|(text, cell)| text.map_or(Ok(()), |text| entry(Some(cell), &text)))?;
    Ok(x - PADDING - 10)
}

fn class(tone: Tone) -> &'static str {
    match tone {
        Tone::Full | Tone::Pale => "",
        Tone::Conflict => r#" class="conflict""#,
        Tone::Idle => r#" class="idle""#,
        Tone::Empty => r#" class="empty""#,
    }
}

/// Fit for an element's text and for an attribute.
fn escaped(text: impl Display) -> impl Display {
    struct Escaper<'a>(&'a mut dyn Write);

    impl Write for Escaper<'_> {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            text.chars().try_for_each(|character| match character {
                '&' => self.0.write_str("&amp;"),
                '<' => self.0.write_str("&lt;"),
                '>' => self.0.write_str("&gt;"),
                '"' => self.0.write_str("&quot;"),
                _ => self.0.write_char(character),
            })
        }
    }

    Printed(move |out: &mut fmt::Formatter<'_>| write!(Escaper(out), "{text}"))
}

/// Counts the columns of what is written. Outside ASCII, a character may take two.
struct Counter(usize);

impl Write for Counter {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0 += text.chars().map(|character| if character.is_ascii() { 1 } else { 2 }).sum::<usize>();
        Ok(())
    }
}

fn width_of(text: impl Display) -> usize {
    let mut counter = Counter(0);
    write!(counter, "{text}").map_or(0, |()| counter.0)
}
