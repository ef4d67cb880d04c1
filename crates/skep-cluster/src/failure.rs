//! Carries our own errors from worker to worker and on to the server. The library would keep only their text.

use datafusion::error::DataFusionError;
use serde::{Deserialize, Serialize};
use skep_functions::{from_datafusion, to_datafusion};
use skep_planner::cluster::WorkerLost;
use skep_types::Error;

const MARK: &str = "skep:";
/// It travels in a header, and those have a limit.
const MOST_MESSAGE_BYTES: usize = 1500;

#[derive(Serialize, Deserialize)]
pub enum Failure {
    /// With its address.
    WorkerLost(String),
    /// The statement would fail in the same way anywhere.
    OfStatement(Error),
}

impl Failure {
    pub fn packed(&self) -> DataFusionError {
        DataFusionError::Execution(format!("{MARK}{}", serde_json::to_string(self).unwrap_or_default()))
    }
}

/// Makes an error fit to leave a worker.
pub fn pack(error: DataFusionError) -> DataFusionError {
    match error.find_root() {
        DataFusionError::External(cause) if cause.is::<Error>() => {}
        DataFusionError::ArrowError(..) => {}
        _ => return error,
    }
    let mut error = from_datafusion(error);
    error.message.truncate(error.message.floor_char_boundary(MOST_MESSAGE_BYTES));
    Failure::OfStatement(error).packed()
}

pub fn unpack(error: DataFusionError) -> DataFusionError {
    let DataFusionError::Execution(text) = error.find_root() else { return error };
    match text.strip_prefix(MARK).and_then(|failure| serde_json::from_str(failure).ok()) {
        Some(Failure::WorkerLost(address)) => DataFusionError::External(Box::new(WorkerLost(address))),
        Some(Failure::OfStatement(error)) => to_datafusion(error),
        None => error,
    }
}
