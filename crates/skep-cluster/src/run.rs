//! One run of one plan on the workers, as the server sees it.

use std::io::{BufReader, BufWriter, Seek};
use std::path::Path;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use async_trait::async_trait;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion_distributed::{DistributedExt, DistributedMetricsFormat, rewrite_distributed_plan_with_metrics};
use futures::TryStreamExt;
use parking_lot::Mutex;
use skep_formats::{Options, WrittenFile};
use skep_planner::cluster::{Distributed, Work, WorkerLost};

use crate::channel::{Resolver, Sender};
use crate::codec::{Envelope, with_nullable_casts};
use crate::coordinator::Shared;
use crate::members::{BEAT_EVERY, Member};
use crate::{failure, stages, write};

/// Of a result. The rest waits on disk.
const MOST_BYTES_IN_MEMORY: usize = 4 << 20;

pub struct Run {
    cluster: Arc<Shared>,
    members: Vec<Member>,
    plan: Mutex<Arc<dyn ExecutionPlan>>,
    state: SessionState,
    envelope: Envelope,
    options: Options,
}

impl Run {
    pub async fn new(cluster: Arc<Shared>, members: Vec<Member>, work: Work<'_>) -> Result<Self> {
        let plan = work.target.into_iter().fold(with_nullable_casts(work.plan.clone())?, write::with_writer);
        let envelope = Envelope::for_plan(&plan, &work)?;
        let (plan, state) = stages::cut(plan, work.state, &members).await?;
        Ok(Self { cluster, members, plan: Mutex::new(plan), state, envelope, options: work.options.clone() })
    }

    /// Hands each batch of the result to `receive`. After an error, those that it got count for nothing.
    async fn run(&self, envelope: Envelope, mut receive: impl FnMut(RecordBatch) -> Result<()>) -> Result<()> {
        let Self { cluster, options, .. } = self;
        cluster.runs.lock().insert(envelope.run, (options.progress.clone(), Default::default()));
        let sender = Arc::new(Sender { envelope, options: options.clone(), cluster: cluster.clone() });
        let resolver = Resolver { channels: cluster.channels.clone(), sender: Some(sender) };
        let config = self.state.config().clone().with_distributed_channel_resolver(resolver);
        let task = Arc::new(TaskContext::from(&self.state).with_session_config(config));

        let plan = self.plan();
        let batches = plan.execute(0, task)?.try_for_each(|batch| std::future::ready(receive(batch)));
        let outcome = tokio::select! {
            outcome = batches => outcome.map_err(failure::unpack),
            gone = cluster.members.first_to_leave(&self.members) => {
                Err(DataFusionError::External(Box::new(WorkerLost(gone.to_string()))))
            }
        };
        if let Err(DataFusionError::External(cause)) = &outcome
            && let Some(WorkerLost(address)) = cause.downcast_ref()
        {
            cluster.members.remove(address);
        }
        outcome?;
        // The figures have come by now, unless a task never started.
        let measured = rewrite_distributed_plan_with_metrics(plan, DistributedMetricsFormat::Aggregated);
        if let Ok(Ok(measured)) = tokio::time::timeout(BEAT_EVERY / 100, measured).await {
            *self.plan.lock() = measured;
        }
        Ok(())
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.cluster.runs.lock().remove(&self.envelope.run);
    }
}

#[async_trait]
impl Distributed for Run {
    fn worker_count(&self) -> usize {
        self.members.len()
    }

    fn plan(&self) -> Arc<dyn ExecutionPlan> {
        self.plan.lock().clone()
    }

    async fn rows(&self) -> Result<SendableRecordBatchStream> {
        let schema = self.plan().schema();
        let mut file = tempfile::spooled_tempfile_in(MOST_BYTES_IN_MEMORY, &self.cluster.process_folder);
        let mut writer = StreamWriter::try_new(BufWriter::new(&mut file), &schema)?;
        self.run(self.envelope.clone(), |batch| Ok(writer.write(&batch)?)).await?;
        writer.finish()?;
        drop(writer);
        file.rewind()?;
        let batches = StreamReader::try_new(BufReader::new(file), None)?.map(|batch| Ok(batch?));
        Ok(Box::pin(RecordBatchStreamAdapter::new(schema, futures::stream::iter(batches))))
    }

    async fn write(&self, staging: &Path) -> Result<Vec<WrittenFile>> {
        let (envelope, mut files) = (Envelope { staging: staging.to_owned(), ..self.envelope.clone() }, Vec::new());
        self.run(envelope, |batch| write::files_in(&batch).map(|more| files.extend(more))).await?;
        Ok(files)
    }
}
