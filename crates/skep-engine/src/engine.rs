//! What all the sessions of a process share.

use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::sync::Arc;

use skep_metastore::{Change, Database, Properties, TableName};
use skep_planner::Runtime;
use skep_planner::cluster::{Cluster, WorkerStatus};
use skep_types::Result;
use skep_warehouse::{Disk, LocalAccess, Warehouse};
use tokio::sync::{Mutex, MutexGuard};

use crate::Session;

pub const DEFAULT_DATABASE: &str = "default";

#[derive(Clone, Debug)]
pub struct Config {
    pub data_dir: PathBuf,
    pub local_access: LocalAccess,
    /// The `HOST:PORT` of name nodes whose paths are read as ours.
    pub fs_aliases: Vec<String>,
    pub allow_transform: bool,
    pub memory_limit: Option<usize>,
}

pub struct Engine {
    pub(crate) config: Config,
    pub(crate) runtime: Arc<Runtime>,
    pub(crate) warehouse: Arc<Warehouse>,
    turns: (RandomState, [Mutex<()>; 64]),
}

impl Engine {
    pub fn open(config: Config) -> Result<Arc<Self>> {
        let (access, aliases) = (config.local_access.clone(), config.fs_aliases.clone());
        let warehouse = Warehouse::open(&config.data_dir, access, aliases, Arc::new(Disk))?;
        if warehouse.metastore().database(DEFAULT_DATABASE)?.is_none() {
            let folder = warehouse.default_database_folder(DEFAULT_DATABASE);
            let mut commit = warehouse.begin([&folder], vec![])?;
            commit.create_folder(&folder)?;
            commit.change(Change::PutDatabase(Database {
                name: DEFAULT_DATABASE.into(),
                comment: Some("Default Hive database".into()),
                location: folder.uri().into(),
                managed_location: None,
                owner: "public".into(),
                owner_type: "ROLE".into(),
                properties: Properties::new(),
            }));
            commit.finish()?;
        }
        let runtime = Runtime::new(config.memory_limit, &warehouse.process_folder())?;
        let turns = (RandomState::new(), std::array::from_fn(|_| Mutex::new(())));
        Ok(Arc::new(Self { config, runtime, warehouse, turns }))
    }

    /// Dropping the session drops its temporary tables.
    pub fn session(self: &Arc<Self>, user: &str) -> Arc<Session> {
        Arc::new(Session::new(self.clone(), user))
    }

    pub fn warehouse(&self) -> &Arc<Warehouse> {
        &self.warehouse
    }

    /// The bytes that queries have reserved, and the most that they may.
    pub fn memory(&self) -> (usize, usize) {
        self.runtime.memory()
    }

    /// Large statements run on its workers from now on.
    pub fn use_cluster(&self, cluster: Arc<dyn Cluster>) {
        self.runtime.use_cluster(cluster);
    }

    /// Each with its address.
    pub fn workers(&self) -> Vec<(String, WorkerStatus)> {
        self.runtime.cluster().map(Cluster::workers).unwrap_or_default()
    }

    /// Statements that rewrite one table's files queue here. They would be right without it, since each checks at its
    /// commit that nothing has changed, but all but one would have worked in vain.
    pub(crate) async fn turn_to_rewrite(&self, table: &TableName) -> MutexGuard<'_, ()> {
        let (hasher, turns) = &self.turns;
        turns[hasher.hash_one(table) as usize % turns.len()].lock().await
    }
}
