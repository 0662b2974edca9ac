//! The table of the kernels that a spec generates, with what each takes and what was proven of it.

use std::collections::HashSet;
use std::fmt;

use tile_core::__private::{Format, Order};
use tile_core::Architecture;

use super::table::{aligned, joined};
use super::{claims, counted, letters, sides};
use crate::emit::cuda;
use crate::plan::attention::AttentionPlan;
use crate::plan::convert::{ConvertPlan, Schedule};
use crate::plan::gemm::{Candidate, GemmPlan, Role};
use crate::plan::kernel::{Contents, KernelPlan};
use crate::plan::ozaki::OzakiPlan;
use crate::plan::preparation::Preparation;
use crate::plan::{Plan, Proofs, Spec};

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

/// The first line of the table of a kernel in Rust.
pub(crate) const LANGUAGE_COLUMNS: &str = "  threads  shared bytes  registers of tiles  kernel";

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
            Plan::Attention(plan) => Self::attention(spec, plan),
            Plan::CustomKernel(plan) => Self::custom(spec, item, plan),
            _ => return None,
        })
    }

    fn gemm(spec: &Spec, item: &str, plan: &GemmPlan) -> Self {
        let mut drafts: Vec<_> = plan.candidates.iter().map(|planned| candidate(item, planned)).collect();
        let architectures: Vec<_> = drafts.iter().flat_map(|draft| draft.architectures.clone()).collect();
        let mut prepare = |entry, name: &str, tile: [usize; 2], threads: usize, shared_bytes: usize| {
            let cells = auxiliary(name, tile, threads, shared_bytes);
            drafts.push(Draft { entry, cells, architectures: architectures.clone() });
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
        let (config, mut key) = (&plan.candidates[0].config, GEMM_KEY.to_owned());
        if plan.candidates.iter().any(|candidate| !candidate.config.aligned) {
            key += "A kernel with * takes operands of any alignment.\n";
        }
        if plan.candidates.iter().any(|candidate| candidate.config.is_transposed) {
            key += "A tile with ' is transposed: m counts the columns of `b`, and n the rows of `a`.\n";
        }
        if plan.candidates.iter().any(|candidate| candidate.config.narrows()) {
            key += "A launch narrows a tile with .. to the n in that range that fits its problem best.\n";
        }
        if config.scheme.has_weights {
            key += WEIGHTS_KEY;
        }
        if plan.candidates.iter().any(|candidate| candidate.config.scheme.splits_in_registers) {
            key +=
                "A kernel with split+ reads `b` in place and splits it in registers. With mma it does so to `a` too.\n";
        }
        if config.scheme.is_gated {
            key += "Half of a tile's columns of `b` are the gate's, and half the up projection's.\n";
        }
        if let Some(ozaki) = OzakiPlan::of(&plan.request) {
            let (moduli, products) = (ozaki.moduli.len(), ozaki.planes());
            key += &format!(
                "These are the default method's. Ozaki takes {products} int8 products, for {moduli} moduli.\n"
            );
        }
        let b = if config.scheme.has_weights { "4-bit weights" } else { b.name() };
        let [first, second] = config.mma.operator.formats().map(Format::ptx);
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

    /// Its rows come from its kernels in the language, once it is loaded.
    fn attention(spec: &Spec, AttentionPlan { element, head_size, mask, queries, keys, .. }: &AttentionPlan) -> Self {
        let tokens = format!("{queries:?} queries and {keys:?} keys").to_lowercase();
        let kind = format!("Attention of {element} in heads of {head_size}, with {tokens} and the mask {mask:?}");
        Self {
            title: format!("{}: {kind}", spec.title()),
            columns: LANGUAGE_COLUMNS.to_owned(),
            rows: Vec::new(),
            notes: "A launch takes `prefill`, or for few queries `decode` and then perhaps `merge`. They are \
                    kernels in Rust,\nand all that is proven of those holds of them.\n"
                .to_owned(),
        }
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
            title: format!("{}: {subject}", spec.title()),
            columns,
            rows: drafts.into_iter().zip(lines).map(row).collect(),
            notes: format!("{notes}Proven:\n{}", claims(all)),
        }
    }
}

/// A table for each architecture. Those that have the same kernels share one.
impl fmt::Display for Explanation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut sections: Vec<(Vec<Architecture>, String)> = Vec::new();
        for architecture in Architecture::ALL {
            let rows = self.rows.iter().filter(|row| row.architectures.contains(architecture));
            let lines = joined(rows.map(|row| &row.line));
            match sections.iter_mut().find(|(_, other)| *other == lines) {
                Some((sharing, _)) => sharing.push(*architecture),
                None if lines.is_empty() => {}
                None => sections.push((vec![*architecture], lines)),
            }
        }
        writeln!(out, "{}\n", self.title)?;
        for (sharing, lines) in sections {
            let names: Vec<_> =
                sharing.iter().filter(|each| !each.is_implied_by(&sharing)).map(|each| each.name()).collect();
            writeln!(out, "On {}:\n{}\n{lines}", names.join(", "), self.columns.trim_end())?;
        }
        out.write_str(&self.notes)
    }
}

fn candidate(item: &str, candidate: &Candidate) -> Draft {
    let (config, entry, architectures) =
        (&candidate.config, cuda::gemm::entry(item, candidate), candidate.architectures.clone());
    if config.role != Role::Gemm {
        let name = if config.role == Role::Join { "join slices" } else { "gemv" };
        let (tile, threads, shared_bytes) =
            (candidate.accumulators.layout.shape, config.threads(), candidate.memory.bytes());
        return Draft { entry, cells: auxiliary(name, tile, threads, shared_bytes), architectures };
    }
    let instruction = if config.scheme.splits_only_a() {
        "split+wgmma"
    } else if config.mma.is_wgmma() {
        "wgmma"
    } else if config.scheme.splits_in_registers {
        "split+mma"
    } else if config.mma.uses_tma {
        "tma+mma"
    } else {
        "mma"
    };
    let operator = config.mma.issued();
    let any = if config.aligned { "" } else { "*" };
    let [m, n, k] = config.mma.threadblock;
    let narrowest = if config.narrows() { format!("{}..", config.widths.min) } else { String::new() };
    let cells = vec![
        format!("{instruction} {}{any}", sides(&operator.shape())),
        format!("{m}x{narrowest}{n}x{k}") + if config.is_transposed { "'" } else { "" },
        sides(&config.mma.warp),
        sides(&config.cluster),
        config.stages.to_string(),
        config.most_splits.to_string(),
        config.threads().to_string(),
        candidate.memory.bytes().to_string(),
        format!("{}/{}", config.needed_registers(), config.granted_registers().0),
    ];
    Draft { entry, cells, architectures }
}

/// The cells of a `Gemm`'s kernel that multiplies nothing.
fn auxiliary(name: &str, tile: [usize; 2], threads: usize, shared_bytes: usize) -> Vec<String> {
    let cells = [name, &sides(&tile), NONE, NONE, NONE, NONE, &threads.to_string(), &shared_bytes.to_string(), NONE];
    cells.map(str::to_owned).into()
}

/// With an empty line after it, or nothing if it has no rows.
fn table(columns: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let rows: Vec<_> = [columns.iter().map(|&name| name.to_owned()).collect()].into_iter().chain(rows).collect();
    if rows.len() == 1 { String::new() } else { joined(&aligned(&rows)) + "\n" }
}

fn layout(Order { major, interleave }: Order) -> String {
    if interleave == 1 { format!("{major:?}Major") } else { format!("{major:?}MajorInterleaved<{interleave}>") }
}
