//! An async client for any HiveServer2, and the [`shell`] that [`skepline`] and `skep sql` share.
//! Start with [`Session`].
//!
//! ```no_run
#![doc = include_str!("../examples/query.rs")]
//! ```

mod error;
mod operation;
mod session;
pub mod shell;
pub mod skepline;
mod transport;
mod url;

pub use error::{Error, Result};
pub use operation::{Batch, Column, Operation, Poll};
pub use session::Session;
pub use skep_thrift::{TypeId, Value};
pub use transport::trusted_certificates;
pub use url::{ConnectOptions, Transport};
