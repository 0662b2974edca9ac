//! Writes indented source.

use std::collections::BTreeSet;
use std::fmt::Display;

const INDENT: &str = "    ";

#[derive(Default)]
pub(crate) struct Writer {
    headers: BTreeSet<&'static str>,
    text: String,
    depth: usize,
}

impl Writer {
    /// Includes a header, such as `tile/vector.cuh`, once and at the top.
    pub(crate) fn include(&mut self, header: &'static str) {
        self.headers.insert(header);
    }

    /// Writes one line or several at the current depth.
    pub(crate) fn line(&mut self, text: impl Display) {
        for line in text.to_string().lines() {
            if !line.is_empty() {
                self.text.push_str(&INDENT.repeat(self.depth));
            }
            self.verbatim(line);
        }
    }

    /// Writes the text as it is, and ends its line.
    pub(crate) fn verbatim(&mut self, text: &str) {
        self.text.push_str(text);
        self.text.push('\n');
    }

    pub(crate) fn blank(&mut self) {
        self.text.push('\n');
    }

    /// Writes `head {`, the body one level deeper, and `}`.
    pub(crate) fn block(&mut self, head: impl Display, body: impl FnOnce(&mut Self)) {
        self.braces(head, body, "}");
    }

    /// Writes `struct name {`, the body one level deeper, and `};`.
    pub(crate) fn structure(&mut self, name: impl Display, body: impl FnOnce(&mut Self)) {
        self.braces(format_args!("struct {name}"), body, "};");
    }

    /// Writes any text as a comment, which nothing in the text can end or extend.
    pub(crate) fn comment(&mut self, text: &str) {
        for line in text.split('\n') {
            let line = line.replace(|character: char| character.is_control() || character.is_whitespace(), " ");
            let line = line.strip_prefix(' ').unwrap_or(&line).trim_end();
            // A backslash would join the next line to the comment.
            let stop = if line.ends_with('\\') { " //" } else { "" };
            self.line(format!("// {line}{stop}").trim_end());
        }
    }

    pub(crate) fn finish(self) -> String {
        let includes: String = self.headers.iter().map(|header| format!("#include \"{header}\"\n")).collect();
        if includes.is_empty() { self.text } else { format!("{includes}\n{}", self.text) }
    }

    fn braces(&mut self, head: impl Display, body: impl FnOnce(&mut Self), close: &str) {
        self.line(format!("{head} {{").trim_start());
        self.depth += 1;
        body(self);
        self.depth -= 1;
        self.line(close);
    }
}
