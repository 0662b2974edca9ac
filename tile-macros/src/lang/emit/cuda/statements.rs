//! Prints control flow, scalars and views.

use super::Printer;
use crate::emit::cuda::{Writer, function};
use crate::lang::program::{
    Access, Action, BLOCK_COLUMN, BLOCK_ROW, Kind, Label, Operation, Role, Statement, Tensor, Variable, ViewType,
};

impl Printer<'_> {
    pub(super) fn body(&mut self, out: &mut Writer, body: &[Statement]) {
        let sections = self.sections(body);
        for (index, Statement { action, .. }) in body.iter().enumerate() {
            let section = sections.iter().find(|[first, last]| (*first..=*last).contains(&index));
            let [opens, closes] = [0, 1].map(|end| section.is_some_and(|section| section[end] == index));
            match *action {
                Action::Define(pending, Operation::Mma(product)) => self.start_product(out, pending, product, opens),
                _ => self.statement(out, action),
            }
            if closes {
                out.line("OrderedBarrier::arrive(thread);");
            }
        }
    }

    fn statement(&mut self, out: &mut Writer, action: &Action) {
        match *action {
            Action::Define(result, ref operation) => self.definition(out, result, operation),
            Action::Declare(variable) => out.line(format_args!("{} {};", self.type_of(variable), self.name(variable))),
            Action::Assign { target, source } => {
                out.line(format_args!("{} = {};", self.name(target), self.name(source)))
            }
            Action::Store { id, view, origin, tile } => self.store(out, id, (view, origin), tile),
            Action::Pin(..) => {}
            Action::Release(stage) => self.release(out, stage, &self.name(stage)),
            Action::If { condition, ref then, ref otherwise } => {
                let (sign, then, otherwise) =
                    if then.is_empty() { ("!", otherwise, then) } else { ("", then, otherwise) };
                out.block(format_args!("if ({sign}{})", self.name(condition)), |out| self.body(out, then));
                if !otherwise.is_empty() {
                    out.block("else", |out| self.body(out, otherwise));
                }
            }
            Action::Loop(label, ref body) => match self.variant.late_waits.get(&label).filter(|_| !self.is_producer) {
                Some(wait) => self.loop_with_late_wait(out, label, body, wait),
                None => self.repeat(out, label, body, |this, out| this.body(out, body)),
            },
            Action::Block(label, ref body) => {
                out.block("", |out| self.body(out, body));
                self.place_label(out, "after", label);
            }
            Action::Break(label) => self.jump(out, "after", label),
            Action::Continue(label) => self.jump(out, "next", label),
        }
    }

    pub(super) fn repeat(
        &mut self,
        out: &mut Writer,
        label: Label,
        body: &[Statement],
        print: impl FnOnce(&mut Self, &mut Writer),
    ) {
        // The compiler would unroll a loop of whole tiles, at the cost of registers and of its own time.
        if self.has_tiles(body) {
            out.line("TILE_NO_UNROLL");
        }
        out.block("for (;;)", |out| {
            out.block("", |out| print(self, out));
            self.place_label(out, "next", label);
        });
        self.place_label(out, "after", label);
    }

    fn jump(&mut self, out: &mut Writer, prefix: &str, label: Label) {
        let name = self.label(prefix, label);
        out.line(format_args!("goto {name};"));
        self.jumps.insert(name);
    }

    /// Only one that is used, since another draws a warning, and an old NVRTC takes no attribute on it.
    fn place_label(&mut self, out: &mut Writer, prefix: &str, label: Label) {
        if let Some(name) = self.jumps.take(&self.label(prefix, label)) {
            out.line(format_args!("{name}:;"));
        }
    }

    fn label(&self, prefix: &str, label: Label) -> String {
        format!("{}{prefix}{label}", if self.is_producer { "producer_" } else { "" })
    }

    fn has_tiles(&self, body: &[Statement]) -> bool {
        body.iter().any(|Statement { action, .. }| {
            let is_tile = |variable| !self.program.is_uniform(variable);
            action.written().is_some_and(is_tile) || action.bodies().into_iter().any(|inner| self.has_tiles(inner))
        })
    }

    pub(super) fn define(&mut self, out: &mut Writer, result: Variable, value: &str) {
        out.line(format_args!("{} {} = {value};", self.type_of(result), self.name(result)));
    }

    fn definition(&mut self, out: &mut Writer, result: Variable, operation: &Operation) {
        let names = |variables: &[Variable]| variables.iter().map(|&each| self.name(each)).collect::<Vec<_>>();
        let operands = names(&operation.operands());
        let (first, rest) =
            operands.split_first().map_or(("", String::new()), |(first, rest)| (first.as_str(), rest.join(", ")));
        let value = match (operation, self.program.kinds[result]) {
            (Operation::Copy(_), _) => first.to_owned(),
            (Operation::Scalar(step), Kind::Scalar(ty)) => {
                let name = function::type_name(self.types, ty);
                function::operation(step, (ty, &name), false, |variable| self.name(variable))
            }
            (Operation::Convert(_), Kind::Scalar(_)) => format!("nearest<{}>({first})", self.type_of(result)),
            (Operation::Reinterpret(_), _) => format!("bit_cast<{}>({first})", self.type_of(result)),
            (&Operation::Argument(argument), _) => self.argument(argument),
            (Operation::BlockIndex(BLOCK_ROW), _) => "block.row".to_owned(),
            (Operation::BlockIndex(BLOCK_COLUMN), _) => "block.column".to_owned(),
            (Operation::BlockIndex(axis), _) => {
                format!("parameters.batches.index<{axis}, {}>(block.batch)", self.grid_rank())
            }
            (Operation::GridExtent(axis), _) => format!("parameters.batches.of[{axis}]"),
            (&Operation::ArgumentExtent { argument, axis }, _) => {
                let extent = match axis.checked_sub(self.program.parameters[argument].tensor().batch_rank) {
                    Some(axis) => ["rows", "columns"][axis].to_owned(),
                    None => format!("leading[{axis}].extent"),
                };
                format!("{}.{extent}", self.argument(argument))
            }
            (Operation::Extent { axis, .. }, _) => format!("{first}.extent<{axis}>()"),
            (&Operation::Select { argument, .. }, _) => {
                format!(
                    "{}::select({})",
                    self.type_of(result),
                    [vec![self.argument(argument)], operands].concat().join(", ")
                )
            }
            (Operation::Narrow { axis, .. }, _) => format!("{first}.narrowed<{axis}>({rest})"),
            (Operation::Fill { .. }, _) => format!("{first}.with_fill({rest})"),
            (Operation::Row { .. }, _) => format!("{first}.row({rest})"),
            (Operation::SelectRows { .. }, _) => format!("{first}.selected_rows({rest})"),
            (&Operation::SelectPages { argument, .. }, _) => {
                let plain = self.view_type(ViewType { argument, indices: None });
                format!("{plain}::selected_pages({}, {})", self.argument(argument), operands.join(", "))
            }
            (Operation::Get { .. }, _) => format!("{first}.get({rest})"),
            (Operation::Only(_), _) => format!("{first}.get(0)"),
            (&Operation::Fetch { view, origin }, _) => return self.fetch(out, result, (view, origin)),
            _ => return self.tile(out, result, operation),
        };
        self.define(out, result, &value);
    }

    fn grid_rank(&self) -> usize {
        let rank = |role| match role {
            Role::Grid(rank) | Role::Tensor(Tensor { access: Access::Owned(_), batch_rank: rank, .. }) => Some(rank),
            _ => None,
        };
        self.program.parameters.iter().find_map(|parameter| rank(parameter.role)).unwrap_or(0)
    }
}
