//! The table of the kernels that a spec generates, with what each takes and what was proven of it.

use std::collections::HashSet;
use std::fmt;

use tile_core::__private::{Format, Order};
use tile_core::Architecture;

use super::table::{aligned, joined};
use super::{claims, counted, letters, sides};
use crate::check::Proofs;
use crate::emit::cuda;
use crate::plan::convert::{ConvertPlan, Schedule};
use crate::plan::gemm::{Candidate, GemmPlan};
use crate::plan::kernel::{Contents, KernelPlan};
use crate::plan::preparation::Preparation;
use crate::plan::{Plan, Spec};

const GEMM_COLUMNS: &[&str] =
    &["kernel", "tile", "warp", "cluster", "stages", "splits", "threads", "shared", "registers"];
const GEMM_KEY: &str = "Shared memory is in bytes. Registers are a thread's, as planned: needed/granted.\n";
const WEIGHTS_KEY: &str = "A product's shapes are transposed: m counts the columns of `b`, and n the rows of `a`.\n";
const KEY: &str = "Shared memory is in bytes.\n";
const NONE: &str = "-";

pub(crate) struct Explanation {
    pub(crate) title: String,
    /// The table's first line, as long as each row's.
    pub(crate) columns: String,
    pub(crate) rows: Vec<Row>,
    /// What follows the table.
    pub(crate) notes: String,
}

pub(crate) struct Row {
    pub(crate) entry: String,
    pub(crate) line: String,
    architectures: Vec<Architecture>,
}

/// A row before it is lined up.
struct Draft {
    entry: String,
    cells: Vec<String>,
    architectures: Vec<Architecture>,
}

impl Explanation {
    /// `None` for a building block.
    pub(crate) fn of(spec: &Spec) -> Option<Self> {
        let item = cuda::names::item(spec);
        Some(match &spec.plan {
            Plan::Gemm(plan) => Self::gemm(spec, &item, plan),
            Plan::Convert(plan) => Self::convert(spec, item, plan),
            Plan::CustomKernel(plan) => Self::custom(spec, item, plan),
            _ => return None,
        })
    }

    fn gemm(spec: &Spec, item: &str, plan: &GemmPlan) -> Self {
        let mut drafts: Vec<_> = plan.candidates.iter().map(|planned| candidate(item, planned)).collect();
        let architectures: Vec<_> = drafts.iter().flat_map(|draft| draft.architectures.clone()).collect();
        let mut prepare = |entry, name: &str, tile: [usize; 2], threads: usize, shared_bytes: usize| {
            let cells =
                [name, &sides(&tile), NONE, NONE, NONE, NONE, &threads.to_string(), &shared_bytes.to_string(), NONE];
            drafts.push(Draft { entry, cells: cells.map(str::to_owned).into(), architectures: architectures.clone() });
        };
        match &plan.preparation {
            Preparation::None => {}
            Preparation::Gather(copy) => prepare(cuda::gather::entry(copy), "gather a", copy.tile(), copy.threads(), 0),
            Preparation::Realign(copy) => prepare(
                cuda::convert::realign_entry(copy),
                "copy to align",
                copy.tile,
                copy.threads,
                copy.shared_bytes(),
            ),
            Preparation::Pack(_, kernels) => {
                for (name, kernel) in ["pack a", "pack b"].into_iter().zip(kernels) {
                    if let Some((pack, _)) = kernel {
                        prepare(cuda::pack::entry(&pack.packing), name, pack.tile, pack.threads(), 0);
                    }
                }
            }
        }
        let [a, b, d] = [plan.request.a, plan.request.b, plan.request.d].map(|(element, _)| element);
        let (tiling, mut key) = (plan.candidates[0].tiling(), GEMM_KEY.to_owned());
        if plan.candidates.iter().any(|candidate| !candidate.choice.aligned) {
            key += "A kernel with * takes factors of any alignment.\n";
        }
        if tiling.scheme.has_weights {
            key += WEIGHTS_KEY;
        }
        let b = if tiling.scheme.has_weights { "4-bit weights" } else { b.name() };
        let [first, second] = tiling.operator.formats().map(Format::ptx);
        let subject = format!("a Gemm of {a} by {b} into {d}, with operators of {first} by {second}");
        Self::new(spec, &subject, GEMM_COLUMNS, drafts, &key, &[])
    }

    fn convert(spec: &Spec, entry: String, plan: &ConvertPlan) -> Self {
        let schedule = match plan.schedule {
            Schedule::Tiled(_) => "tiled copy",
            Schedule::Elements { .. } => "copy of elements",
        };
        let cells =
            vec![schedule.to_owned(), sides(&plan.tile), plan.threads.to_string(), plan.shared_bytes().to_string()];
        let drafts = vec![Draft { entry, cells, architectures: Architecture::ALL.to_vec() }];
        let (element, [from, to]) =
            (plan.conversion.element, [plan.conversion.source, plan.conversion.destination].map(layout));
        let subject = format!("a Convert of {element} from {from} to {to}");
        Self::new(spec, &subject, &["kernel", "tile", "threads", "shared"], drafts, KEY, &[])
    }

    fn custom(spec: &Spec, entry: String, plan: &KernelPlan) -> Self {
        let cells = vec![spec.header.text(), plan.threads.to_string(), plan.shared_bytes().to_string()];
        let drafts = vec![Draft { entry, cells, architectures: plan.architectures() }];
        let proofs_of = |item: &Spec| item.proofs.first().copied().unwrap_or_default();
        let pieces = plan.shared.iter().map(|shared| {
            let contents = match &shared.contents {
                Contents::Tile(tile) => tile.header.text(),
                Contents::Tiles { tile, count, .. } => format!("[{}; {count}]", tile.header.text()),
                Contents::Elements { element, count } => format!("[{element}; {count}]"),
            };
            vec![shared.name.clone(), contents, shared.offset.to_string(), shared.bytes.to_string()]
        });
        let mut seen = HashSet::new();
        let items = spec.dependencies.iter().filter(|item| seen.insert(item.header.text()));
        let items = items.map(|item| vec![item.header.text(), item.kind.name().to_owned(), letters(proofs_of(item))]);
        let notes =
            [table(&["shared", "holds", "from", "bytes"], pieces), table(&["item", "kind", "proven"], items)].concat();
        let of_items: Vec<_> = spec.dependencies.iter().map(|item| proofs_of(item)).collect();
        let subject =
            format!("a CustomKernel of {}, whose body is not checked", counted(plan.arguments.len(), "argument"));
        Self::new(spec, &subject, &["kernel", "threads", "shared"], drafts, &(notes + KEY), &of_items)
    }

    /// `drafts` are in the order in which they were checked. `notes` cite the proofs `cited`.
    fn new(spec: &Spec, subject: &str, columns: &[&str], drafts: Vec<Draft>, notes: &str, cited: &[Proofs]) -> Self {
        debug_assert_eq!(drafts.len(), spec.proofs.len(), "each kernel has a row, and was checked");
        let mut cells = vec![columns.iter().chain(&["proven"]).map(|&name| name.to_owned()).collect()];
        cells.extend(
            drafts.iter().zip(&spec.proofs).map(|(row, &proofs)| [row.cells.clone(), vec![letters(proofs)]].concat()),
        );
        let mut lines = aligned(&cells);
        let columns = lines.remove(0);
        let row = |(Draft { entry, architectures, .. }, line)| Row { entry, line, architectures };
        let all = spec.proofs.iter().chain(cited).copied().fold(Proofs::default(), Proofs::union);
        Self {
            title: format!("{}: {subject}", spec.header.text()),
            columns,
            rows: drafts.into_iter().zip(lines).map(row).collect(),
            notes: format!("{notes}Proven:\n{}", claims(all)),
        }
    }
}

/// A table for each architecture. Those that have the same kernels share one.
impl fmt::Display for Explanation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut sections: Vec<(Vec<&str>, String)> = Vec::new();
        for architecture in Architecture::ALL {
            let rows = self.rows.iter().filter(|row| row.architectures.contains(architecture));
            let lines = joined(rows.map(|row| &row.line));
            match sections.iter_mut().find(|(_, other)| *other == lines) {
                Some((names, _)) => names.push(architecture.name()),
                None if lines.is_empty() => {}
                None => sections.push((vec![architecture.name()], lines)),
            }
        }
        writeln!(out, "{}\n", self.title)?;
        for (names, lines) in sections {
            writeln!(out, "On {}:\n{}\n{lines}", names.join(", "), self.columns.trim_end())?;
        }
        out.write_str(&self.notes)
    }
}

fn candidate(item: &str, candidate: &Candidate) -> Draft {
    let (tiling, choice) = (candidate.tiling(), &candidate.choice);
    let instruction = if tiling.is_wgmma() {
        "wgmma"
    } else if tiling.is_fed {
        "tma+mma"
    } else {
        "mma"
    };
    let operator = tiling.whole.unwrap_or(tiling.operator);
    let any = if choice.aligned { "" } else { "*" };
    let cells = vec![
        format!("{instruction} {}{any}", sides(&operator.shape())),
        sides(&tiling.threadblock),
        sides(&tiling.warp),
        sides(&tiling.cluster),
        tiling.stages.to_string(),
        choice.most_splits.to_string(),
        tiling.threads().to_string(),
        candidate.budget.shared_bytes.to_string(),
        format!("{}/{}", tiling.needed_registers(), tiling.granted_registers().0),
    ];
    Draft { entry: cuda::gemm::entry(item, candidate), cells, architectures: candidate.architectures.clone() }
}

/// With an empty line after it, or nothing if it has no rows.
fn table(columns: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let rows: Vec<_> = [columns.iter().map(|&name| name.to_owned()).collect()].into_iter().chain(rows).collect();
    if rows.len() == 1 { String::new() } else { joined(&aligned(&rows)) + "\n" }
}

fn layout(Order { major, interleave }: Order) -> String {
    if interleave == 1 { format!("{major:?}Major") } else { format!("{major:?}MajorInterleaved<{interleave}>") }
}
