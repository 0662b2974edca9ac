//! The functions of an epilogue, as data. Each is a method of that name in tile-core's `functions`, and a function of
//! that name in `tile/functions.cuh`.

/// The types that a function takes. It is the name of the trait that has the function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Domain {
    Number,
    Integer,
    Float,
}

/// Its arguments and its result are all of one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Builtin {
    pub(crate) name: &'static str,
    pub(crate) domain: Domain,
    pub(super) arguments: usize,
    /// Whether CUDA also has `quick_<name>`, of `f32`, for coarse outputs.
    pub(crate) has_quick_form: bool,
    /// Roughly how many instructions it takes in 32 bits.
    pub(super) instructions: usize,
}

impl Builtin {
    pub(super) const fn new(name: &'static str, domain: Domain, arguments: usize) -> Self {
        Self { name, domain, arguments, has_quick_form: false, instructions: 1 }
    }

    pub(super) const fn taking(self, instructions: usize) -> Self {
        Self { instructions, ..self }
    }

    const fn with_quick_form(name: &'static str) -> Self {
        Self { has_quick_form: true, ..Self::new(name, Domain::Float, 1) }
    }
}

/// Those that are called by name. The rest are operators.
pub(super) const NAMED: &[Builtin] = &[
    Builtin::new("min", Domain::Number, 2),
    Builtin::new("max", Domain::Number, 2),
    Builtin::new("clamp", Domain::Number, 3),
    Builtin::new("abs", Domain::Number, 1),
    Builtin::new("relu", Domain::Number, 1),
    Builtin::new("floor", Domain::Float, 1),
    Builtin::new("ceil", Domain::Float, 1),
    Builtin::new("round", Domain::Float, 1),
    Builtin::new("round_ties_even", Domain::Float, 1),
    Builtin::new("mul_add", Domain::Float, 3),
    Builtin::new("sqrt", Domain::Float, 1).taking(10),
    Builtin::new("exp", Domain::Float, 1).taking(8),
    Builtin::new("ln", Domain::Float, 1).taking(25),
    Builtin::new("sigmoid", Domain::Float, 1).taking(4),
    Builtin::with_quick_form("tanh").taking(15),
    Builtin::with_quick_form("silu").taking(5),
    Builtin::with_quick_form("gelu_erf").taking(45),
    Builtin::with_quick_form("gelu_tanh").taking(7),
];
