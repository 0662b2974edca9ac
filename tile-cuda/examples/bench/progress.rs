//! How far a run has got. It goes to standard error, so standard output holds only results.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::time::Instant;

pub(crate) struct Progress {
    begun: usize,
    total: usize,
    start: Instant,
}

impl Progress {
    pub(crate) fn new(total: usize) -> Self {
        Self { begun: 0, total, start: Instant::now() }
    }

    /// Names a step while `work` does it. A terminal's line is then erased, and a log keeps it.
    pub(crate) fn during<T>(&mut self, step: impl Display, work: impl FnOnce() -> T) -> T {
        self.begun += 1;
        let mut out = io::stderr();
        let [after_line, after_work] = if out.is_terminal() { ["", "\r\x1b[K"] } else { ["\n", ""] };
        let seconds = self.start.elapsed().as_secs();
        // Nobody may be listening, which is no reason to stop.
        let _ = write!(out, "[{}/{}, {seconds} s] {step}{after_line}", self.begun, self.total);
        let result = work();
        let _ = write!(out, "{after_work}");
        result
    }
}
