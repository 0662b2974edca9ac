//! Layouts as text, such as `((2,2),3):((1,6),2)`.

use core::{fmt, str::FromStr};

use super::{Layout, Mode, OVERFLOW};
use crate::Violation;
use crate::violation::{attempt, each, require};

impl Layout {
    /// Reads `shape:stride`, two numbers or bracketed lists that nest alike. Spaces and trailing commas are allowed.
    pub const fn parse(text: &str) -> Result<Self, Violation> {
        let mut reader = Reader { text: text.as_bytes(), position: 0 };
        let shape = attempt!(reader.tree());
        require!(reader.take(b':'), "layout", "expected `:` and the strides at byte {} of the layout", reader.position);
        let strides = attempt!(reader.tree());
        require!(reader.peek().is_none(), "layout", "unexpected text at byte {} of the layout", reader.position);

        let (sizes, steps) = (shape.length, strides.length);
        require!(sizes == steps, "layout", "the layout has {} sizes but {} strides", sizes, steps);
        let mut layout = shape;
        each!(index in 0, sizes => {
            let (Mode { size, opens, closes, .. }, stride) = (shape.modes[index], strides.modes[index]);
            let alike = opens == stride.opens && closes == stride.closes;
            require!(alike, "layout", "the layout's sizes and strides are bracketed differently at mode {}", index);
            layout.modes[index] = Mode { opens, closes, ..Mode::new(size, stride.size) };
        });
        layout.validated()
    }
}

struct Reader<'a> {
    text: &'a [u8],
    position: usize,
}

impl Reader<'_> {
    /// One side of the colon, with its numbers as the sizes of the modes.
    const fn tree(&mut self) -> Result<Layout, Violation> {
        let (mut tree, mut depth) = (Layout::EMPTY, 0);
        loop {
            let mut mode = Mode::new(1, 0);
            while self.take(b'(') {
                depth += 1;
                mode.opens += 1;
                require!(depth <= Layout::MAX_DEPTH, "layout", "a layout nests at most {} deep", Layout::MAX_DEPTH);
            }
            mode.size = attempt!(self.number());
            while depth > 0 {
                let comma = self.take(b',');
                if !self.take(b')') {
                    require!(comma, "layout", "expected `,` or `)` at byte {} of the layout", self.position);
                    break;
                }
                depth -= 1;
                mode.closes += 1;
            }
            attempt!(tree.push(mode));
            if depth == 0 {
                return Ok(tree);
            }
        }
    }

    const fn number(&mut self) -> Result<usize, Violation> {
        let starts = matches!(self.peek(), Some(b'0'..=b'9'));
        require!(starts, "layout", "expected a number at byte {} of the layout", self.position);
        let mut number = 0u128;
        while self.position < self.text.len() && self.text[self.position].is_ascii_digit() {
            number = number * 10 + (self.text[self.position] - b'0') as u128;
            if number > usize::MAX as u128 {
                return Err(OVERFLOW);
            }
            self.position += 1;
        }
        Ok(number as usize)
    }

    const fn peek(&mut self) -> Option<u8> {
        while self.position < self.text.len() {
            if !self.text[self.position].is_ascii_whitespace() {
                return Some(self.text[self.position]);
            }
            self.position += 1;
        }
        None
    }

    const fn take(&mut self, expected: u8) -> bool {
        let found = matches!(self.peek(), Some(byte) if byte == expected);
        self.position += found as usize;
        found
    }
}

impl FromStr for Layout {
    type Err = Violation;

    fn from_str(text: &str) -> Result<Self, Violation> {
        Self::parse(text)
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let side = |formatter: &mut fmt::Formatter<'_>, number: fn(&Mode) -> usize| {
            self.modes[..self.length].iter().enumerate().try_for_each(|(index, mode)| {
                let comma = if index == 0 { "" } else { "," };
                let (opens, closes) = (mode.opens as usize, mode.closes as usize);
                write!(formatter, "{comma}{:(<opens$}{}{:)<closes$}", "", number(mode), "")
            })
        };
        side(formatter, |mode| mode.size)?;
        formatter.write_str(":")?;
        side(formatter, |mode| mode.stride)
    }
}

impl fmt::Debug for Layout {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
