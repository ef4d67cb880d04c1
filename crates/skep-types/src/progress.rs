//! How far a statement has come through its input.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Counts pieces of files. Clones share the counts.
#[derive(Clone, Debug, Default)]
pub struct Progress {
    planned: Arc<AtomicUsize>,
    begun: Arc<AtomicUsize>,
}

impl Progress {
    pub fn plan(&self, pieces: usize) {
        self.planned.fetch_add(pieces, Ordering::Relaxed);
    }

    pub fn begin(&self, pieces: usize) {
        self.begun.fetch_add(pieces, Ordering::Relaxed);
    }

    /// The pieces begun since this was last asked.
    pub fn take_begun(&self) -> usize {
        self.begun.swap(0, Ordering::Relaxed)
    }

    pub fn reset(&self) {
        self.planned.store(0, Ordering::Relaxed);
        self.take_begun();
    }

    /// The pieces begun, and all of them.
    pub fn pieces(&self) -> (usize, usize) {
        (self.begun.load(Ordering::Relaxed), self.planned.load(Ordering::Relaxed))
    }
}
