//! Runs a plan on workers, through datafusion-distributed, which cuts it into stages and moves rows between them.
//!
//! On the server, [`Coordinator`] keeps the list of `members`, has `stages` cut a plan, and starts a `run` of it. Each
//! stage goes to its workers through a `channel`, in the form that `codec` gives it. There a [`Worker`] runs it as a
//! `task`. Joins pass their keys back to scans over the `board`. Every connection is made under the cluster's [`Key`].

mod board;
mod channel;
mod codec;
mod coordinator;
mod failure;
mod key;
mod members;
mod run;
mod stages;
mod task;
mod worker;
mod write;

pub use coordinator::Coordinator;
pub use key::Key;
pub use worker::Worker;
