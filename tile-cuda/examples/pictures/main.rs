//! Draws the manual's pictures in the terminal, or writes them as SVG into a folder.
//!
//! `cargo run --example pictures -- docs/pictures` brings the manual up to date.

mod gallery;

use std::io::{IsTerminal, Write};
use std::path::Path;
use std::{env, fs, io};

use anyhow::{Context, Result, bail};

fn main() -> Result<()> {
    match &env::args_os().skip(1).collect::<Vec<_>>()[..] {
        [] => show(),
        [folder] if Path::new(folder).is_dir() => write(Path::new(folder)),
        _ => bail!("give no argument, or one folder that exists"),
    }
}

fn show() -> Result<()> {
    let mut out = io::stdout().lock();
    for (_, picture) in gallery::pictures() {
        match out.is_terminal() {
            true => writeln!(out, "{}\n", picture.coloured())?,
            false => writeln!(out, "{picture}\n")?,
        }
    }
    Ok(())
}

fn write(folder: &Path) -> Result<()> {
    gallery::pictures().into_iter().try_for_each(|(name, picture)| {
        let path = folder.join(name).with_extension("svg");
        fs::write(&path, picture.svg().to_string()).with_context(|| format!("cannot write {}", path.display()))
    })
}
