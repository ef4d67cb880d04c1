//! What the planner needs of a cluster. `skep-cluster` provides it, and a single node never goes through it.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use arrow::array::ArrayRef;
use async_trait::async_trait;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::physical_plan::ExecutionPlan;
use serde::{Deserialize, Serialize};
use skep_formats::{Options, WriteTarget, WrittenFile};
use skep_functions::Context;

#[async_trait]
pub trait Cluster: Send + Sync {
    /// A statement that reads less stays on the server, unless its session says otherwise.
    fn min_bytes(&self) -> u64;

    /// Those that answer now, each with its address.
    fn workers(&self) -> Vec<(String, WorkerStatus)>;

    /// Starts nothing. An error is the reason why the workers cannot run the plan.
    async fn distribute(&self, work: Work<'_>) -> Result<Arc<dyn Distributed>>;
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct WorkerStatus {
    /// In milliseconds from the epoch.
    pub started: i64,
    pub threads: usize,
    /// The bytes that queries have reserved, and the most that they may.
    pub memory: (usize, usize),
}

pub struct Work<'a> {
    /// It has not been through [`finish_plan`](crate::finish_plan).
    pub plan: Arc<dyn ExecutionPlan>,
    /// With which it was planned.
    pub state: &'a SessionState,
    pub context: &'a Context,
    pub options: &'a Options,
    /// Where the rows go, if not to the client.
    pub target: Option<&'a WriteTarget>,
    pub is_frugal: bool,
}

/// A plan that has been cut into stages for certain workers. It runs once.
#[async_trait]
pub trait Distributed: Send + Sync {
    fn worker_count(&self) -> usize;

    /// Once it has run, with the workers' figures.
    fn plan(&self) -> Arc<dyn ExecutionPlan>;

    /// Returns when the server has every row, so that a failure leaves nothing half sent.
    async fn rows(&self) -> Result<SendableRecordBatchStream>;

    async fn write(&self, staging: &Path) -> Result<Vec<WrittenFile>>;
}

/// In one set. More would take longer to send than they save.
pub const MOST_POSTED_KEYS: usize = 4 << 20;

/// Passes sets of a join's keys between the stages of one run. A failure only means that a set never comes.
#[async_trait]
pub trait KeyBoard: Send + Sync {
    /// All the keys of one partition of `task`, which has so many.
    async fn post(&self, set: usize, partition_of: (usize, usize), keys: ArrayRef, task: &Arc<TaskContext>);

    /// `None` unless every partition of every task has posted.
    async fn fetch(&self, set: usize) -> Option<Vec<ArrayRef>>;
}

/// Stands in the session of a worker's task.
pub struct Board(pub Box<dyn KeyBoard>);

/// Why a run failed that the other workers can do again. It holds the worker's address.
#[derive(Debug)]
pub struct WorkerLost(pub String);

impl fmt::Display for WorkerLost {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "The worker at {} stopped answering", self.0)
    }
}

impl std::error::Error for WorkerLost {}
