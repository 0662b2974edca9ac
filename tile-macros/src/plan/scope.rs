//! The names of one invocation. A declaration is resolved when it is first needed, so their order is free.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use proc_macro2::Ident;

use super::constant::Known;
use super::{Fields, Kind, Resolved, Spec};
use crate::parse::{Body, Declarations, Header, Record, text_of};
use crate::report::{Failed, Location, Outcome, Report, closest, suggest};
use crate::{check, limits};

/// After this many mistakes, an unknown name gets no suggestion.
const SUGGESTIONS: usize = 16;

#[derive(Clone)]
pub(super) enum Meaning {
    Item(Rc<Spec>),
    Constant(Known),
}

pub(super) struct Scope<'a> {
    pub(super) declarations: &'a Declarations,
    pub(super) report: &'a Report,
    meanings: RefCell<Vec<Option<Outcome<Meaning>>>>,
    /// The declarations being resolved, each waiting for the next.
    waiting: RefCell<Vec<usize>>,
    /// How many expressions are being evaluated, each waiting for the next.
    pub(super) evaluating: Cell<usize>,
    resolved: RefCell<Resolved<'a>>,
}

impl<'a> Scope<'a> {
    pub(super) fn new(declarations: &'a Declarations, report: &'a Report) -> Self {
        let meanings = RefCell::new(vec![None; declarations.all.len()]);
        let (waiting, evaluating, resolved) = Default::default();
        Self { declarations, report, meanings, waiting, evaluating, resolved }
    }

    pub(super) fn resolve_all(self) -> Resolved<'a> {
        for (index, declaration) in self.declarations.all.iter().enumerate() {
            // Its outcome is kept in `resolved`.
            let _ = self.meaning(index, declaration.header.name.span().into());
        }
        self.resolved.into_inner()
    }

    /// What the declaration means, for a reference at `location`.
    pub(super) fn meaning(&self, index: usize, location: Location) -> Outcome<Meaning> {
        if let Some(known) = &self.meanings.borrow()[index] {
            return known.clone();
        }
        self.begin(index, location)?;
        let meaning = self.resolve(index);
        self.waiting.borrow_mut().pop();
        self.meanings.borrow_mut()[index] = Some(meaning.clone());
        meaning
    }

    fn begin(&self, index: usize, location: Location) -> Outcome<()> {
        let mut waiting = self.waiting.borrow_mut();
        if let Some(start) = waiting.iter().position(|&each| each == index) {
            let cycle = waiting[start..].iter().chain([&index]);
            let names: Vec<_> = cycle.map(|&each| self.declarations.all[each].header.text()).collect();
            let message = format!("`{}` is defined in terms of itself: {}", names[0], names.join(" -> "));
            return Err(self.report.error(location, message));
        }
        if waiting.len() == limits::NESTING {
            let message = format!(
                "references to later declarations chain at most {} deep; declare this one earlier",
                limits::NESTING
            );
            return Err(self.report.error(location, message));
        }
        waiting.push(index);
        Ok(())
    }

    fn resolve(&self, index: usize) -> Outcome<Meaning> {
        let declaration = &self.declarations.all[index];
        let header = &declaration.header;
        match &declaration.body {
            Body::Constant(constant) => {
                let constant = constant.as_ref().map_err(|&failed| failed);
                let known = constant.and_then(|constant| Ok((constant, self.evaluate(&constant.value)?)));
                let mut resolved = self.resolved.borrow_mut();
                match &known {
                    Ok((constant, _)) => resolved.constants.push((header, constant)),
                    Err(_) => resolved.failed_constants.push(header),
                }
                known.map(|(_, known)| Meaning::Constant(known))
            }
            Body::Item { kind, fields } => {
                let spec = match (kind, fields) {
                    (Some(kind), Ok(fields)) => self.item(header, kind, fields).map(Rc::new),
                    (_, Err(failed)) => Err(*failed),
                    (None, Ok(_)) => unreachable!("the kind is parsed before the fields"),
                };
                let mut resolved = self.resolved.borrow_mut();
                match &spec {
                    Ok(spec) => resolved.specs.push(spec.clone()),
                    Err(_) => resolved.failed_items.push((header, kind.as_ref().and_then(likely_kind))),
                }
                spec.map(Meaning::Item)
            }
        }
    }

    fn item(&self, header: &'a Header, kind: &Ident, record: &'a Record) -> Outcome<Spec> {
        let typed = text_of(kind);
        let Some(kind) = Kind::ALL.iter().copied().find(|kind| kind.name() == typed) else {
            return Err(self
                .report
                .error(kind.span(), format!("unknown kind `{typed}`; {}", suggest(&typed, &kinds()))));
        };
        let found = RefCell::default();
        let mut fields = Fields::new(self, &found, record, kind.name(), header.name.span().into());
        let planned = kind.plan(&mut fields);
        let plan = fields.conclude(planned)?;
        let mut prover = check::Prover::default();
        fields.blame_all(check::faults(&plan, &mut prover))?;
        let Found { dependencies, assumptions } = found.take();
        Ok(Spec { header: header.clone(), kind, plan, proofs: prover.finish(), dependencies, assumptions })
    }

    /// Refuses a name that nothing here declares. `otherwise` says why, if it is no slip for a name that `fits`.
    pub(super) fn unknown(&self, location: Location, name: &str, fits: fn(&Body) -> bool, otherwise: String) -> Failed {
        if let Some(failed) = self.declarations.lost {
            return failed;
        }
        if self.declarations.disabled.iter().any(|disabled| disabled == name) {
            return self.report.error(location, format!("`{name}` is removed by its `#[cfg]`; give this the same one"));
        }
        // Each search is linear in the declarations, and nobody reads this far.
        if self.report.len() >= SUGGESTIONS {
            return self.report.error(location, otherwise);
        }
        let fitting = self.declarations.all.iter().filter(|declaration| fits(&declaration.body));
        let names: Vec<_> = fitting.map(|declaration| declaration.header.text()).collect();
        match closest(name, names.iter().map(String::as_str)) {
            Some(near) => self.report.error(location, format!("{otherwise}; or did you mean `{near}`?")),
            None => self.report.error(location, otherwise),
        }
    }
}

/// What reading an item's fields finds besides their values.
#[derive(Default)]
pub(super) struct Found {
    pub(super) dependencies: Vec<Rc<Spec>>,
    pub(super) assumptions: Vec<super::Assumption>,
}

fn kinds() -> Vec<&'static str> {
    Kind::ALL.iter().map(|kind| kind.name()).collect()
}

fn likely_kind(typed: &Ident) -> Option<Kind> {
    let name = closest(&text_of(typed), kinds())?;
    Kind::ALL.iter().copied().find(|kind| kind.name() == name)
}
