//! The cluster's secret, and the connections that are made under it.
//!
//! The secret is one certificate with its private key. Every process shows it, and accepts no other.

use std::io::{ErrorKind, Write};
use std::path::Path;
use std::time::Duration;

use skep_types::{Error, Result};
use tokio::net::TcpListener;
use tonic::service::Routes;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity, Server, ServerTlsConfig};

const FILE: &str = "cluster.pem";
/// Stands in the certificate for every host's name.
const NAME: &str = "skep-cluster";
const CONNECTING: Duration = Duration::from_secs(5);
/// The kernel answers these probes, so a process that is busy is not taken for one that is cut off.
const PROBE_EVERY: Option<Duration> = Some(Duration::from_secs(2));
const PROBES: Option<u32> = Some(4);
/// Streams that nobody reads must not fill the window of the connection that they share with others.
const STREAM_WINDOW_BYTES: u32 = 1 << 20;
const CONNECTION_WINDOW_BYTES: u32 = i32::MAX as u32;
const FRAME_BYTES: u32 = 256 << 10;

#[derive(Clone)]
pub struct Key(String);

impl Key {
    /// Makes one if the data folder has none. Only its owner can read the file.
    pub fn in_or_new(data_folder: &Path) -> Result<Self> {
        if let Some(key) = Self::in_folder(data_folder)? {
            return Ok(key);
        }
        let create = || -> Result<(), Box<dyn std::error::Error>> {
            let made = rcgen::generate_simple_self_signed([NAME.to_owned()])?;
            let mut file = tempfile::NamedTempFile::new_in(data_folder)?;
            write!(file, "{}{}", made.cert.pem(), made.signing_key.serialize_pem())?;
            file.as_file().sync_all()?;
            match file.persist_noclobber(data_folder.join(FILE)) {
                Err(failed) if failed.error.kind() != ErrorKind::AlreadyExists => Err(failed.into()),
                _ => Ok(()),
            }
        };
        create().map_err(|error| unusable(data_folder, error))?;
        Self::in_or_new(data_folder)
    }

    pub fn in_folder(data_folder: &Path) -> Result<Option<Self>> {
        match std::fs::read_to_string(data_folder.join(FILE)).map(Self) {
            Ok(key) => key.server().map(|_| Some(key)).map_err(|error| unusable(data_folder, explain(&error))),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(unusable(data_folder, error)),
        }
    }

    /// Connects on first use, and again after a failure.
    pub(crate) fn channel(&self, address: &str) -> Result<Channel> {
        let tls = ClientTlsConfig::new().identity(self.identity()).ca_certificate(self.trusted()).domain_name(NAME);
        let endpoint = Endpoint::from_shared(format!("https://{address}")).and_then(|it| it.tls_config(tls));
        Ok(endpoint
            .map_err(|error| Error::execution(format!("Cannot connect to {address}: {}", explain(&error))))?
            .connect_timeout(CONNECTING)
            .tcp_keepalive(PROBE_EVERY)
            .tcp_keepalive_interval(PROBE_EVERY)
            .tcp_keepalive_retries(PROBES)
            .initial_stream_window_size(STREAM_WINDOW_BYTES)
            .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
            .max_frame_size(FRAME_BYTES)
            .connect_lazy())
    }

    pub(crate) async fn serve(&self, listener: TcpListener, routes: Routes) -> Result<()> {
        let connections = TcpIncoming::from(listener)
            .with_nodelay(Some(true))
            .with_keepalive(PROBE_EVERY)
            .with_keepalive_interval(PROBE_EVERY)
            .with_keepalive_retries(PROBES);
        let serving = async { self.server()?.add_routes(routes).serve_with_incoming(connections).await };
        serving.await.map_err(|error| Error::execution(format!("The cluster's port failed: {}", explain(&error))))
    }

    fn server(&self) -> Result<Server, tonic::transport::Error> {
        let tls = ServerTlsConfig::new().identity(self.identity()).client_ca_root(self.trusted());
        Server::builder().initial_connection_window_size(CONNECTION_WINDOW_BYTES).tls_config(tls)
    }

    fn identity(&self) -> Identity {
        Identity::from_pem(&self.0, &self.0)
    }

    fn trusted(&self) -> Certificate {
        Certificate::from_pem(&self.0)
    }
}

fn unusable(data_folder: &Path, cause: impl std::fmt::Display) -> Error {
    Error::execution(format!("Cannot use {}: {cause}", data_folder.join(FILE).display()))
}

/// The innermost cause, since the outer ones say only that transport failed.
pub(crate) fn explain(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
