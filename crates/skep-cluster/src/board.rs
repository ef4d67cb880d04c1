//! Where the tasks of one stage post a join's keys for those of another. It is on the server.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use async_trait::async_trait;
use datafusion::execution::TaskContext;
use datafusion_distributed::DistributedTaskContext;
use serde::{Deserialize, Serialize};
use skep_planner::cluster::{KeyBoard, MOST_POSTED_KEYS};
use skep_types::Packed;

use crate::channel::Channels;

pub const BOARD_PATH: &str = "/keys";

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub run: u64,
    set: usize,
    /// `None` asks for the whole set.
    part: Option<Part>,
}

#[derive(Serialize, Deserialize)]
struct Part {
    number: usize,
    of: usize,
    keys: Packed,
}

/// The sets of one run.
#[derive(Default)]
pub struct Posted(HashMap<usize, HashMap<usize, Part>>);

impl Posted {
    /// Gives a set only if it is whole. The part that would make one too large is left out.
    pub fn answer(&mut self, Request { set, part, .. }: Request) -> Option<Vec<Packed>> {
        let parts = self.0.entry(set).or_default();
        let Some(part) = part else {
            let is_whole = parts.values().next().is_some_and(|part| part.of == parts.len());
            return is_whole.then(|| parts.values().map(|part| part.keys.clone()).collect());
        };
        if parts.values().chain([&part]).map(|part| part.keys.0.num_rows()).sum::<usize>() <= MOST_POSTED_KEYS {
            parts.insert(part.number, part);
        }
        None
    }
}

/// A worker's way to the board of one run.
pub struct BoardClient {
    pub channels: Arc<Channels>,
    pub server: String,
    pub run: u64,
}

impl BoardClient {
    async fn ask(&self, set: usize, part: Option<Part>) -> Option<Vec<Packed>> {
        let answer = self.channels.ask(&self.server, BOARD_PATH, &Request { run: self.run, set, part }).await;
        answer.inspect_err(|cause| tracing::info!(cause, "a scan goes without a join's keys")).ok()?
    }
}

#[async_trait]
impl KeyBoard for BoardClient {
    async fn post(&self, set: usize, (partition, partitions): (usize, usize), keys: ArrayRef, task: &Arc<TaskContext>) {
        let task = DistributedTaskContext::from_ctx(task);
        let Ok(keys) = RecordBatch::try_from_iter([("key", keys)]).map(Packed) else { return };
        let (number, of) = (task.task_index * partitions + partition, task.task_count * partitions);
        self.ask(set, Some(Part { number, of, keys })).await;
    }

    async fn fetch(&self, set: usize) -> Option<Vec<ArrayRef>> {
        Some(self.ask(set, None).await?.iter().map(|Packed(keys)| keys.column(0).clone()).collect())
    }
}
