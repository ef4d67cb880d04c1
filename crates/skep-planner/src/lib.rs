//! From a HiveQL syntax tree to a plan that DataFusion can run.
//!
//! [`bind`] resolves names and types by Hive's rules, and [`subquery`] turns subqueries into joins, so DataFusion
//! gets plans that need no analysis. [`optimize`] pushes filters down, lists the files that are left and orders the
//! joins. Start with [`Planner`].

mod attempt;
mod bind;
mod catalog;
pub mod cluster;
mod guard;
mod in_order;
mod memory;
pub mod operator;
mod optimize;
mod planner;
mod plans;
mod portable;
mod prepared;
mod runtime;
mod script;
mod strict;
mod subquery;
mod window;

pub use bind::{Batches, Feed};
pub use catalog::{Catalog, MADE_UP_DATABASE, PartitionFilter};
pub use optimize::finish_plan;
pub use planner::{BoundQuery, BoundWrite, InsertTarget, OutputColumn, Planner};
pub use portable::{PortableFunction, PortableOperator};
pub use prepared::{Prepared, PreparedWrite};
pub use runtime::Runtime;
