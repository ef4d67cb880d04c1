//! A process that runs tasks. It has no metastore and commits nothing.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use datafusion_distributed::{
    BroadcastExec, DistributedExt, ExecuteTaskRequest, MaybeEncoded, ProducerHead, WorkerQueryContext,
};
use parking_lot::Mutex;
use skep_formats::Cache;
use skep_planner::Runtime;
use skep_planner::cluster::{Board, WorkerStatus};
use skep_types::Result;
use tokio::net::TcpListener;
use tonic::service::Routes;

use crate::Key;
use crate::board::BoardClient;
use crate::channel::{Channels, FRUGAL_HEADER, RUN_HEADER, Resolver};
use crate::codec::ParcelCodec;
use crate::members::{BEAT_EVERY, BEAT_PATH, Beat, Reply, VERSION};
use crate::task::Task;

pub struct Worker {
    key: Key,
    server: String,
    runtime: Arc<Runtime>,
    tasks: Arc<Tasks>,
    service: datafusion_distributed::Worker,
    started: i64,
}

/// Those whose plans are still in memory.
pub(crate) struct Tasks {
    pub cache: Arc<Cache>,
    all: Mutex<Vec<(Weak<Task>, ProducerHead)>>,
}

impl Worker {
    /// What does not fit in `memory_limit` is spilled under the machine's temporary folder.
    pub fn new(key: Key, server: &str, memory_limit: Option<usize>) -> Result<Self> {
        let runtime = Runtime::new(memory_limit, &std::env::temp_dir())?;
        let tasks = Arc::new(Tasks { cache: runtime.cache.clone(), all: Mutex::default() });
        let shared = (runtime.clone(), tasks.clone(), Channels::new(key.clone()), server.to_owned());
        let session = move |WorkerQueryContext { mut builder, headers }| {
            let (runtime, tasks, channels, server) = shared.clone();
            let own = runtime.state(headers.contains_key(FRUGAL_HEADER));
            let config = builder.config().get_or_insert_default();
            config.options_mut().execution = own.config_options().execution.clone();
            if let Some(run) = headers.get(RUN_HEADER).and_then(|run| run.to_str().ok()?.parse().ok()) {
                config.set_extension(Arc::new(Board(Box::new(BoardClient {
                    channels: channels.clone(),
                    server,
                    run,
                }))));
            }
            let resolver = Resolver { channels, sender: None };
            let builder =
                builder.with_runtime_env(own.runtime_env().clone()).with_distributed_channel_resolver(resolver);
            std::future::ready(Ok(builder.with_distributed_user_codec(ParcelCodec(Some(tasks))).build()))
        };
        let started = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64;
        Ok(Self {
            key,
            server: server.to_owned(),
            runtime,
            tasks,
            service: datafusion_distributed::Worker::from_session_builder(session),
            started,
        })
    }

    /// Runs tasks on the runtime that calls it.
    pub async fn serve(&self, listener: TcpListener) -> Result<()> {
        let routes = Routes::new(self.service.clone().into_worker_server());
        tokio::select! {
            ended = self.key.serve(listener, routes) => ended,
            never = self.tend_tasks() => never,
        }
    }

    /// The library forgets a task that nobody has asked for in ten minutes, though it may only be waiting its turn. And it
    /// frees one that has ended only when it is next asked for any. Asking for no rows sees to both.
    async fn tend_tasks(&self) -> Result<()> {
        loop {
            tokio::time::sleep(BEAT_EVERY).await;
            let requests = self.tasks.alive().into_iter().map(|(task, producer_head)| ExecuteTaskRequest {
                task_key: task.key,
                target_partition_start: 0,
                target_partition_end: 0,
                producer_head,
            });
            for request in requests.collect::<Vec<_>>() {
                let _ = tokio::time::timeout(Duration::ZERO, self.service.execute_task(request)).await;
            }
        }
    }

    /// Joins the server, and joins it again whenever it has been away. Tells `report` of each change. Call
    /// it on a runtime that runs no tasks, or a busy worker would seem dead.
    pub async fn keep_joined(&self, listens_on: SocketAddr, report: impl Fn(&str)) -> Result<()> {
        // A mistyped address will not mend.
        self.key.channel(&self.server)?;
        let (server, channels, mut sees, mut last_news) =
            (&self.server, Channels::new(self.key.clone()), None, String::new());
        loop {
            let news = match channels.ask(server, BEAT_PATH, &self.beat(listens_on, &sees)).await {
                Ok(Reply::Joined) => format!("Joined the server at {server}"),
                Ok(Reply::Find(folder)) if folder.is_dir() => {
                    sees = Some(folder);
                    continue;
                }
                Ok(Reply::Find(folder)) => format!(
                    "Cannot join: there is no {} here. Mount the server's data folder under the path that it has there",
                    folder.display()
                ),
                Ok(Reply::Refused(reason)) => format!("Cannot join: {reason}"),
                Err(cause) => format!("Waiting for the server at {server}: {cause}"),
            };
            if news != last_news {
                report(&news);
                last_news = news;
            }
            tokio::time::sleep(BEAT_EVERY).await;
        }
    }

    fn beat(&self, listens_on: SocketAddr, sees: &Option<PathBuf>) -> Beat {
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        let progress = self.tasks.alive().into_iter().map(|(task, _)| (task.run, task.options.progress.take_begun()));
        Beat {
            version: VERSION.to_owned(),
            listens_on,
            status: WorkerStatus { started: self.started, threads, memory: self.runtime.memory() },
            sees: sees.clone(),
            progress: progress.collect(),
        }
    }
}

impl Tasks {
    pub fn add(&self, task: &Arc<Task>, plan: &Arc<dyn ExecutionPlan>) {
        let outputs = plan.output_partitioning();
        let head = match () {
            () if plan.is::<RepartitionExec>() => {
                ProducerHead::RepartitionExec { partitioning: MaybeEncoded::Decoded(outputs.clone()) }
            }
            () if plan.is::<BroadcastExec>() => {
                ProducerHead::BroadcastExec { output_partitions: outputs.partition_count() }
            }
            () => ProducerHead::None,
        };
        self.all.lock().push((Arc::downgrade(task), head));
    }

    fn alive(&self) -> Vec<(Arc<Task>, ProducerHead)> {
        let mut all = self.all.lock();
        all.retain(|(task, _)| task.strong_count() > 0);
        all.iter().filter_map(|(task, head)| Some((task.upgrade()?, head.clone()))).collect()
    }
}

impl std::fmt::Debug for Tasks {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("Tasks")
    }
}
