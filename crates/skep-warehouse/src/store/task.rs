//! The runtime on which the stores' clients run, so that any thread may wait for them.

use std::io;
use std::sync::{LazyLock, mpsc};

use tokio::runtime::{Builder, Handle, Runtime, RuntimeFlavor};

pub struct Task<T>(io::Result<mpsc::Receiver<io::Result<T>>>);

impl<T: Send + 'static> Task<T> {
    pub fn start(work: impl Future<Output = io::Result<T>> + Send + 'static) -> Self {
        static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
            let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2));
            Builder::new_multi_thread().worker_threads(threads).thread_name("skep-store").enable_all().build()
        });
        let (sender, receiver) = mpsc::channel();
        let started = RUNTIME.as_ref().map(|runtime| runtime.spawn(async move { drop(sender.send(work.await)) }));
        Self(started.map(|_| receiver).map_err(|error| io::Error::other(error.to_string())))
    }

    /// On a thread of another runtime, that one's other tasks go on meanwhile.
    pub fn wait(self) -> io::Result<T> {
        let wait = || self.0?.recv().map_err(|_| io::Error::other("the store's client failed"))?;
        match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
            Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(wait),
            _ => wait(),
        }
    }
}

pub fn run<T: Send + 'static>(work: impl Future<Output = io::Result<T>> + Send + 'static) -> io::Result<T> {
    Task::start(work).wait()
}

/// The next bytes to upload. Fewer than `limit` only at the end.
pub fn next_part(contents: &mut dyn io::Read, limit: u64) -> io::Result<bytes::Bytes> {
    let mut part = Vec::with_capacity(limit as usize);
    io::Read::read_to_end(&mut io::Read::take(contents, limit), &mut part)?;
    Ok(part.into())
}
