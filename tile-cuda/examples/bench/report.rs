//! The line printed for one case at one shape.

use serde_json::json;

use crate::Shape;

#[derive(Default)]
pub(crate) struct Outcome {
    /// The result's error relative to the reference, as a ratio of Euclidean norms.
    pub(crate) error: Option<f64>,
    pub(crate) timing: Option<Timing>,
}

pub(crate) struct Timing {
    pub(crate) micros: f64,
    pub(crate) peer: String,
    pub(crate) peer_micros: f64,
    /// The error of that peer, on the same elements as ours.
    pub(crate) peer_error: Option<f64>,
    /// What one launch does, in the units that `rate` counts per second.
    pub(crate) work: f64,
    pub(crate) rate: &'static str,
}

pub(crate) struct Report<'a> {
    pub(crate) case: &'a str,
    pub(crate) shape: &'a Shape,
    pub(crate) device: &'a str,
    pub(crate) outcome: Outcome,
    pub(crate) failure: Option<anyhow::Error>,
}

impl Report<'_> {
    pub(crate) fn json(&self) -> String {
        let mut object = json!({
            "case": self.case,
            "shape": self.shape.to_string(),
            "device": self.device,
            "ok": self.failure.is_none(),
            "error": self.outcome.error,
        });
        if let Some(failure) = &self.failure {
            object["message"] = json!(format!("{failure:#}"));
        }
        if let Some(timing) = &self.outcome.timing {
            object["micros"] = json!(timing.micros);
            object["peer"] = json!(timing.peer);
            object["peer_micros"] = json!(timing.peer_micros);
            object["peer_error"] = json!(timing.peer_error);
        }
        object.to_string()
    }

    pub(crate) fn text(&self) -> String {
        let verdict = match (&self.failure, self.outcome.error) {
            (Some(failure), _) => format!("FAILED: {failure:#}"),
            (None, Some(error)) => format!("ok, error {error:.2e}"),
            (None, None) => "ok".to_string(),
        };
        let timing = self.outcome.timing.as_ref().map_or(String::new(), |timing| {
            let Timing { micros, peer, peer_micros, peer_error, work, rate } = timing;
            let error = peer_error.map_or(String::new(), |error| format!(" (peer {error:.2e})"));
            let speed = |micros: &f64| format!("{micros:8.1} µs {:5.0} {rate}", work / micros * 1e6);
            format!("{error} {}  {:.3}x of {} ({peer})", speed(micros), peer_micros / micros, speed(peer_micros))
        });
        format!("{:16} {:16} {verdict}{timing}", self.case, self.shape)
    }
}
