//! The command line.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, ensure};
use lexopt::prelude::*;

use crate::cases::{CASES, Case};

/// The most elements in a matrix, which the host holds a copy of.
const MAX_ELEMENTS: usize = 1 << 33;

/// The emulator would take hours over a standard shape. This one has several tiles, and ragged edges.
const EMULATED_SHAPE: &[usize] = &[264, 136, 200];

#[derive(Default)]
pub(crate) struct Options {
    pub(crate) cases: Vec<&'static Case>,
    shapes: Vec<Shape>,
    pub(crate) device: Option<String>,
    pub(crate) check_only: bool,
    pub(crate) json: bool,
}

/// `MxNxK`, or `MxN`.
#[derive(Clone)]
pub(crate) struct Shape(pub(crate) Vec<usize>);

pub(crate) fn usage() -> String {
    format!(
        "usage: bench [CASE]... [--shape MxNxK]... [--device gpu|emulator] [--check-only] [--json]\n\
         cases: {}\n\
         With no case it runs them all, and with no shape each case's standard ones. The emulator only checks.",
        case_names()
    )
}

fn case_names() -> String {
    CASES.iter().map(|case| case.name).collect::<Vec<_>>().join(", ")
}

impl Options {
    /// `None` if help was asked for.
    pub(crate) fn parse() -> Result<Option<Self>> {
        let mut options = Self::default();
        let mut parser = lexopt::Parser::from_env();
        while let Some(argument) = parser.next()? {
            match argument {
                Long("shape") => options.shapes.push(parser.value()?.string()?.parse()?),
                Long("device") => options.device = Some(parser.value()?.string()?),
                Long("check-only") => options.check_only = true,
                Long("json") => options.json = true,
                Long("help") | Short('h') => return Ok(None),
                Value(name) => {
                    let case = CASES.iter().find(|case| name == case.name);
                    options.cases.push(case.with_context(|| format!("no case is {name:?}; use {}", case_names()))?);
                }
                _ => return Err(anyhow!("{}\n{}", argument.unexpected(), usage())),
            }
        }
        if options.cases.is_empty() {
            let takes_a_shape = |case: &&Case| options.shapes.iter().any(|shape| shape.suits(case));
            options.cases = CASES.iter().filter(|case| options.shapes.is_empty() || takes_a_shape(case)).collect();
        }
        for shape in &options.shapes {
            let suits = options.cases.iter().any(|case| shape.suits(case));
            ensure!(suits, "no chosen case takes the shape {shape}; a product takes MxNxK, and a conversion MxN");
        }
        Ok(Some(options))
    }

    pub(crate) fn shapes_of(&self, case: &Case, emulated: bool) -> Vec<Shape> {
        let given: Vec<_> = self.shapes.iter().filter(|shape| shape.suits(case)).cloned().collect();
        if !given.is_empty() {
            given
        } else if emulated {
            vec![Shape(EMULATED_SHAPE[..case.dimensions()].to_vec())]
        } else {
            case.shapes.iter().map(|shape| Shape(shape.to_vec())).collect()
        }
    }
}

impl Shape {
    fn suits(&self, case: &Case) -> bool {
        self.0.len() == case.dimensions()
    }
}

impl FromStr for Shape {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let sizes: Result<Vec<usize>, _> = text.split('x').map(str::parse).collect();
        let sizes = sizes.map_err(|_| anyhow!("{text:?} is not a shape; write one as 4096x4096x1024"))?;
        let mut sorted = sizes.clone();
        sorted.sort_unstable();
        let largest = sorted.iter().rev().take(2).fold(1, |product: usize, &size| product.saturating_mul(size.max(1)));
        ensure!(largest <= MAX_ELEMENTS, "the shape {text} has a matrix of more than 2^33 elements");
        Ok(Self(sizes))
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0.iter().map(usize::to_string).collect::<Vec<_>>().join("x"))
    }
}
