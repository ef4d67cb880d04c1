//! What a statement's session decides about reading and writing.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use skep_types::{Progress, Settings, Tz};

use crate::Cache;

#[derive(Clone, Debug)]
pub struct Options {
    pub settings: Arc<Settings>,
    pub zone: Tz,
    pub progress: Progress,
    pub(crate) cache: Arc<Cache>,
    pub(crate) statement: u64,
    bad_fields: Arc<Mutex<BTreeMap<String, usize>>>,
}

impl Options {
    pub fn new(settings: Arc<Settings>, cache: Arc<Cache>) -> Self {
        Self {
            zone: settings.time_zone(),
            statement: cache.new_id(),
            settings,
            cache,
            progress: Progress::default(),
            bad_fields: Arc::default(),
        }
    }

    /// For reading that the user did not ask for, whose bad fields should not count twice.
    pub(crate) fn uncounted(&self) -> Self {
        Self { bad_fields: Arc::default(), ..self.clone() }
    }

    /// Off, text is read and written as Hive does it, even where that loses data.
    pub fn checks_text(&self) -> bool {
        self.settings.is_on("skep.text.check")
    }

    /// Less than this is read by one thread, in order.
    pub fn parallel_bytes(&self) -> u64 {
        self.settings.parsed("skep.parallel.min.bytes").ok().flatten().unwrap_or(1 << 20)
    }

    /// For a statement that starts again.
    pub fn forget_counts(&self) {
        self.progress.reset();
        self.bad_fields.lock().clear();
    }

    /// For each column, how many fields so far did not fit its type.
    pub fn bad_fields(&self) -> BTreeMap<String, usize> {
        self.bad_fields.lock().clone()
    }

    pub fn count_bad_fields(&self, column: &str, count: usize) {
        if count > 0 {
            *self.bad_fields.lock().entry(column.to_owned()).or_default() += count;
        }
    }

    /// A line for each column in which fields so far did not fit the type.
    pub fn warnings(&self) -> Vec<String> {
        let warning = |(column, count)| format!("{count} field(s) did not fit column {column} and were read as NULL");
        self.bad_fields.lock().iter().map(warning).collect()
    }
}
