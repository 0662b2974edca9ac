//! Prints one variant of a kernel: the types of its parts, and then its program once for each role.

mod late_waits;
mod memory;
mod pipelines;
mod products;
mod statements;
mod tiles;
mod types;

use std::collections::{HashMap, HashSet};

use tile_core::__private::{Field, Footprint, RegisterLayout, ThreadMapPlan};

use crate::emit::cuda::{Writer, function, parts};
use crate::lang::analysis::Analysed;
use crate::lang::plan::{Variant, WARP, WARPGROUP_WARPS};
use crate::lang::program::{Action, Operation, Program, Role, Statement};
use crate::plan::function::Type;

struct Printer<'a> {
    program: &'a Program,
    variant: &'a Variant,
    /// Where types are declared, ahead of the kernel.
    types: &'a mut Writer,
    /// The names of those that are.
    layouts: HashMap<RegisterLayout, String>,
    moves: HashMap<[RegisterLayout; 2], String>,
    maps: HashMap<ThreadMapPlan, String>,
    is_producer: bool,
    /// The labels that a `goto` names, and that are still to come.
    jumps: HashSet<String>,
    /// Whether any arithmetic on tiles follows the last start of a product, or wait for one.
    has_overlapped_work: bool,
}

/// With the size of its parameter struct.
pub(super) fn source(entry: &str, analysed: &Analysed, variant: &Variant) -> (String, usize) {
    let mut out = Writer::default();
    out.include("tile/lang/kernel.cuh");
    out.line("namespace tile::detail::lang {\n");
    let (program, layouts, moves, maps) = (&analysed.program, HashMap::new(), HashMap::new(), HashMap::new());
    let mut printer = Printer {
        program,
        variant,
        types: &mut out,
        layouts,
        moves,
        maps,
        is_producer: false,
        jumps: HashSet::new(),
        has_overlapped_work: false,
    };
    let parameter_bytes = printer.parameters();
    parts::tile_scheduler(printer.types, "Scheduler", &variant.scheduler);
    printer.declare_pipelines();
    let mut kernel = Writer::default();
    kernel.block("TILE_DEVICE void run(const Parameters& parameters)", |out| printer.kernel(out, &analysed.producer));
    out.line(format_args!("\n{}\n}}  // namespace tile::detail::lang\n", kernel.finish()));
    // Asked for one block, ptxas spends registers freely. A kernel that only streams memory needs more blocks instead.
    let only_streams = variant.products.is_empty() && variant.shared.pipelines.is_empty();
    let (threads, blocks) = (variant.threads(), if only_streams { 0 } else { 1 });
    out.block(format_args!("TILE_KERNEL({entry}, tile::detail::lang::Parameters, {threads}, {blocks})"), |out| {
        out.line("tile::detail::lang::run(parameters);");
    });
    (out.finish(), parameter_bytes)
}

impl Printer<'_> {
    /// In the order in which the launch writes them.
    fn parameters(&mut self) -> usize {
        let mut fields = Vec::new();
        for (argument, parameter) in self.program.parameters.iter().enumerate() {
            let (ty, footprint) = match parameter.role {
                Role::Grid(_) => continue,
                Role::Scalar(Type::Bool) => ("bool".to_owned(), Footprint::scalar(tile_core::ElementType::U8)),
                Role::Scalar(ty @ Type::Number(element)) => {
                    (function::type_name(self.types, ty), Footprint::scalar(element))
                }
                Role::Tensor(tensor) => {
                    let (element, rank) = (self.types.element(tensor.element), tensor.batch_rank + 2);
                    (format!("Tensor<{element}, {rank}>"), Footprint::tensor(rank))
                }
            };
            fields.push((self.argument_name(argument), ty, footprint));
        }
        let words = |count: usize| Footprint { size: 4 * count, ..Footprint::scalar(tile_core::ElementType::U32) };
        let others = [
            ("grid", "TileGrid", words(tile_core::__private::TileGrid::WORDS)),
            ("batches", "BatchExtents", words(3)),
            ("valid_maps", "u32", words(1)),
        ];
        fields.extend(others.map(|(name, ty, footprint)| (name.to_owned(), ty.to_owned(), footprint)));
        let maps = 0..self.variant.moves.tensor_maps.len();
        fields.extend(maps.map(|map| (format!("map{map}"), "TensorMap".to_owned(), Footprint::TENSOR_MAP)));
        let fields: Vec<_> = fields
            .iter()
            .map(|(name, cuda_type, footprint)| Field { name, cuda_type, footprint: *footprint })
            .collect();
        self.types.parameters("Parameters", &[], &fields);
        Footprint::of_struct(&fields).size
    }

    fn kernel(&mut self, out: &mut Writer, producer: &[Statement]) {
        let (variant, program) = (self.variant, self.program);
        if program.pipelines.is_empty() {
            out.line("[[maybe_unused]] const Thread thread = Thread::of_block();");
            return self.work(out, &program.body);
        }
        let (warps, threads) = (variant.warps, variant.warps * WARP);
        out.line("const Thread in_block = Thread::with_uniform_warp();");
        self.start_pipelines(out, &format!("in_block.index == {threads}"));
        out.block(format_args!("if (in_block.warp >= {warps})"), |out| {
            out.line(format_args!(
                "[[maybe_unused]] const Thread thread{{in_block.index - {threads}, in_block.warp - {warps}}};"
            ));
            variant.registers.of_producer.inspect(|count| out.line(format_args!("release_registers<{count}>();")));
            self.is_producer = true;
            self.work(out, producer);
            self.is_producer = false;
            self.drain_pipelines(out);
        });
        out.block("else", |out| {
            out.line("[[maybe_unused]] const Thread thread = in_block;");
            if variant.registers.of_producer.is_some() {
                out.line(format_args!("claim_registers<{}>();", variant.registers.available));
            }
            self.work(out, &program.body);
        });
    }

    /// The program, for each tile that the scheduler gives the block.
    fn work(&mut self, out: &mut Writer, body: &[Statement]) {
        let is_ping_pong = self.variant.ping_pong && !self.is_producer;
        if is_ping_pong {
            out.line(format_args!(
                "using OrderedBarrier = PingPong<{}>;\nOrderedBarrier::start(thread);",
                self.variant.warps / WARPGROUP_WARPS
            ));
        }
        out.line("if (!Scheduler(parameters.grid).has_work()) sync_dependent_launch();\nTILE_NO_UNROLL");
        out.block("for (Scheduler work(parameters.grid); work.has_work(); work.advance())", |out| {
            out.line("[[maybe_unused]] TileIndex block = work.tile();");
            // Finding the block's place takes divisions, which need not wait for the previous kernel.
            let (prologue, rest) = body.split_at(body.iter().take_while(|it| is_arithmetic(&it.action)).count());
            self.body(out, prologue);
            out.line("if (work.is_first()) pin_schedule(), sync_dependent_launch();");
            self.body(out, rest);
        });
        if is_ping_pong {
            out.line("OrderedBarrier::finish(thread);");
        }
        if self.stores_by_tma() && !self.is_producer {
            out.comment("Shared memory must outlive the TMA's reads of it.");
            out.line("wait_for_staging<0>(thread);");
        }
    }
}

/// Whether it only works out a scalar or a view, with no access to memory and no jump.
fn is_arithmetic(action: &Action) -> bool {
    use Operation::*;
    matches!(
        action,
        Action::Define(
            _,
            Copy(_)
                | Scalar(_)
                | Convert(_)
                | Reinterpret(_)
                | Argument(_)
                | BlockIndex(_)
                | GridExtent(_)
                | ArgumentExtent { .. }
                | Extent { .. }
                | Select { .. }
                | Narrow { .. }
                | Fill { .. }
                | Row { .. }
                | SelectRows { .. }
                | SelectPages { .. }
        )
    )
}
