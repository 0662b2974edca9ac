//! Plans a `Gemm`.

mod request;

pub(crate) use self::request::GemmRequest;
use super::Fields;
use crate::report::Outcome;

pub(crate) struct GemmPlan {
    pub(crate) request: GemmRequest,
}

pub(super) fn plan(fields: &mut Fields) -> Outcome<GemmPlan> {
    GemmRequest::read(fields).map(|request| GemmPlan { request })
}
