//! TCLIService: a method for each call.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::future::BoxFuture;
use skep_engine::Log;
use skep_thrift::*;
use thrift::{ApplicationError, ApplicationErrorKind};

use crate::Server;
use crate::fault::Fault;
use crate::metadata::{self, Answer};
use crate::operation::{Ending, Operation};
use crate::registry::{Caller, Session};
use crate::result::{self, Page};
use crate::statement::Statement;

/// The Hive whose behaviour skep follows. Drivers choose features by it.
const HIVE_VERSION: &str = "4.0.1";
const DEFAULT_FETCH_ROWS: usize = 1000;
const FETCH_ROWS_SETTING: &str = "hive.server2.thrift.resultset.default.fetch.size";
const MAX_FETCH_ROWS: usize = 100_000;

/// The service as one caller sees it.
#[derive(Clone)]
pub struct Service {
    pub server: Arc<Server>,
    pub caller: Arc<Caller>,
}

impl tower::Service<Request> for Service {
    type Response = Reply;
    type Error = ApplicationError;
    type Future = BoxFuture<'static, Result<Reply, ApplicationError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), ApplicationError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request) -> Self::Future {
        let service = self.clone();
        Box::pin(async move {
            let _busy = service.server.activity.begin();
            let failure = failure_of(&request);
            let reply = service.dispatch(request).await.or_else(failure);
            reply.map_err(|error| match error {
                thrift::Error::Application(error) => error,
                error => ApplicationError::new(ApplicationErrorKind::InternalError, format!("{error:?}")),
            })
        })
    }
}

/// How the response to a request tells of a fault. Clients insist on its required fields even then.
fn failure_of(request: &Request) -> fn(Fault) -> thrift::Result<Reply> {
    match request {
        Request::OpenSession(_) => {
            |it| Reply::of(&OpenSessionResponse::new(it.into(), ProtocolVersion::V6, None, None))
        }
        Request::GetInfo(_) => |it| Reply::of(&InfoResponse::new(it.into(), InfoValue::Text(String::new()))),
        Request::GetQueryId(_) => |it| Err(thrift::new_application_error(ApplicationErrorKind::Unknown, it.message)),
        // JDBC 4 may close twice after a lost answer, and looks in the details to tell that from a real failure.
        Request::CloseOperation(_) => {
            |it| Reply::of(&StatusResponse::new(Status { details: Some(vec![it.message.clone()]), ..it.into() }))
        }
        _ => |it| Reply::of(&StatusResponse::new(it.into())),
    }
}

fn success() -> Result<Reply, Fault> {
    Ok(Reply::of(&StatusResponse::new(Status::success()))?)
}

impl Service {
    async fn dispatch(&self, request: Request) -> Result<Reply, Fault> {
        use OperationKind as Kind;
        match request {
            Request::OpenSession(it) => self.open_session(it).await,
            Request::CloseSession(it) => self.close_session(&it.session).await,
            Request::GetInfo(it) => self.info(&it),
            Request::SetClientInfo(it) => self.session(&it.session).and_then(|_| success()),

            Request::ExecuteStatement(it) => self.execute(it).await,
            Request::GetOperationStatus(it) => {
                Ok(Reply::of(&self.operation(&it.operation)?.status(it.wants_progress == Some(true)).await)?)
            }
            Request::GetQueryId(it) => {
                Ok(Reply::of(&QueryIdResponse::new(self.operation(&it.operation)?.query_id.clone()))?)
            }
            Request::GetResultSetMetadata(it) => {
                let schema = result::describe(self.operation(&it.operation)?.columns.as_deref().unwrap_or_default());
                Ok(Reply::of(&SchemaResponse::new(Status::success(), schema))?)
            }
            Request::FetchResults(it) => self.fetch(&it).await,
            Request::CancelOperation(it) => {
                let operation = self.operation(&it.operation)?;
                operation.cancel();
                operation.ended().await;
                success()
            }
            Request::CloseOperation(it) => {
                self.operation(&it.operation)?;
                self.server.registry.remove_operation(&it.operation.id);
                success()
            }

            Request::GetTypeInfo(it) => self.look_up(it.session, Kind::TYPE_INFO, |_| metadata::type_info()).await,
            Request::GetCatalogs(it) => self.look_up(it.session, Kind::CATALOGS, |_| metadata::catalogs()).await,
            Request::GetTableTypes(it) => {
                self.look_up(it.session, Kind::TABLE_TYPES, |_| metadata::table_types()).await
            }
            Request::GetSchemas(it) => {
                self.look_up(it.session, Kind::SCHEMAS, move |s| metadata::schemas(s, it.schema.as_deref())).await
            }
            Request::GetTables(it) => {
                self.look_up(it.session.clone(), Kind::TABLES, move |s| metadata::tables(s, &it)).await
            }
            Request::GetColumns(it) => {
                self.look_up(it.session.clone(), Kind::COLUMNS, move |s| metadata::columns(s, &it)).await
            }
            Request::GetFunctions(it) => {
                self.look_up(it.session.clone(), Kind::FUNCTIONS, move |_| metadata::functions(&it)).await
            }
            Request::GetPrimaryKeys(it) => {
                self.look_up(it.session.clone(), Kind::OTHER, move |s| metadata::primary_keys(s, &it)).await
            }
            Request::GetCrossReference(it) => {
                self.look_up(it.session.clone(), Kind::OTHER, move |s| metadata::cross_reference(s, &it)).await
            }

            Request::GetDelegationToken(_) | Request::CancelDelegationToken(_) | Request::RenewDelegationToken(_) => {
                Err(Fault::new("0A000", "Delegation tokens need Kerberos, which skep does not support"))
            }
        }
    }

    fn session(&self, handle: &SessionHandle) -> Result<Arc<Session>, Fault> {
        self.server.registry.session(&handle.id, &self.caller)
    }

    fn operation(&self, handle: &OperationHandle) -> Result<Arc<Operation>, Fault> {
        Ok(self.server.registry.operation(&handle.id, &self.caller)?.0)
    }

    async fn open_session(&self, request: OpenSessionRequest) -> Result<Reply, Fault> {
        self.server.refuse_if_draining()?;
        let authenticator = &self.server.authenticator;
        let user = match &self.caller.user {
            Some(user) => user.clone(),
            None => {
                authenticator.log_in(request.user.unwrap_or_default(), request.password.unwrap_or_default()).await?
            }
        };
        let mut configuration = request.configuration.unwrap_or_default();
        let acting_as = match configuration.remove("hive.server2.proxy.user") {
            Some(other) if other != user => authenticator.impersonate(&user, other)?,
            _ => user.clone(),
        };
        let engine = self.server.engine.clone();
        let engine = self.server.unblock(move || configure(engine.session(&acting_as), &configuration)).await?;

        let nulls_last = engine.settings().is_on("hive.default.nulls.last");
        // JDBC 2.3 and 3.1 send their URL's fetchSize as this setting, and then take the one that comes back.
        let fetch_rows = engine.settings().parsed::<i32>(FETCH_ROWS_SETTING)?.filter(|rows| *rows > 0);
        // JDBC 4 does not connect without these.
        let settings = BTreeMap::from([
            (FETCH_ROWS_SETTING.to_owned(), fetch_rows.unwrap_or(DEFAULT_FETCH_ROWS as i32).to_string()),
            ("hive.default.nulls.last".to_owned(), nulls_last.to_string()),
        ]);
        let protocol = request.protocol.min(ProtocolVersion::V10);
        let owner = Caller { user: Some(user), connection: self.caller.connection };
        let handle = SessionHandle::new(self.server.registry.add_session(Session::new(engine, protocol, owner))?);
        Ok(Reply::of(&OpenSessionResponse::new(Status::success(), protocol, handle, settings))?)
    }

    async fn close_session(&self, handle: &SessionHandle) -> Result<Reply, Fault> {
        self.session(handle)?;
        let session = self.server.registry.remove_session(&handle.id);
        self.server
            .unblock(move || {
                drop(session);
                success()
            })
            .await
    }

    fn info(&self, request: &InfoRequest) -> Result<Reply, Fault> {
        self.session(&request.session)?;
        let value = match request.kind {
            InfoKind::SERVER_NAME => InfoValue::Text("Hive".to_owned()),
            InfoKind::DBMS_NAME => InfoValue::Text("Apache Hive".to_owned()),
            InfoKind::DBMS_VERSION => InfoValue::Text(HIVE_VERSION.to_owned()),
            InfoKind::KEYWORDS => InfoValue::Text(skep_hiveql::KEYWORDS.replace(' ', ",")),
            InfoKind::MAX_COLUMN_NAME_LENGTH | InfoKind::MAX_SCHEMA_NAME_LENGTH | InfoKind::MAX_TABLE_NAME_LENGTH => {
                InfoValue::Length(128)
            }
            InfoKind(other) => return Err(Fault::new("HY096", format!("Unrecognized GetInfoType value: {other}"))),
        };
        Ok(Reply::of(&InfoResponse::new(Status::success(), value))?)
    }

    async fn execute(&self, request: ExecuteRequest) -> Result<Reply, Fault> {
        let timeout = request.timeout_seconds.filter(|seconds| *seconds > 0).map(|it| Duration::from_secs(it as u64));
        let statement = Statement { sql: request.statement, overlay: request.overlay.unwrap_or_default(), timeout };
        let (id, operation) = self.server.execute(&request.session.id, &self.caller, statement).await?;
        if request.run_async != Some(true) {
            // Until the client has the handle, nobody else could close it.
            let unclaimed = Unclaimed(&self.server, &id);
            operation.ended().await.fault().map_or(Ok(()), Err)?;
            std::mem::forget(unclaimed);
        }
        let handle = OperationHandle::new(id, OperationKind::STATEMENT, operation.columns.is_some());
        Ok(Reply::of(&OperationResponse::new(Status::success(), handle))?)
    }

    async fn look_up(
        &self,
        handle: SessionHandle,
        kind: OperationKind,
        question: impl FnOnce(&skep_engine::Session) -> skep_types::Result<Answer> + Send + 'static,
    ) -> Result<Reply, Fault> {
        let session = self.session(&handle)?;
        let answering = self.server.unblock(move || {
            let answer = question(&session.engine)?;
            let (feed, rows) = result::channel();
            feed.only(Page::from_text(&answer.columns, &answer.rows)?);
            Ok(Operation::new(String::new(), Some(answer.columns), Log::default(), Default::default(), rows))
        });
        let operation = answering.await?;
        operation.end(Ending::Finished { modified_rows: None });
        let id = self.server.registry.add_operation(&handle.id, operation)?;
        Ok(Reply::of(&OperationResponse::new(Status::success(), OperationHandle::new(id, kind, true)))?)
    }

    async fn fetch(&self, request: &FetchRequest) -> Result<Reply, Fault> {
        let (operation, protocol) = self.server.registry.operation(&request.operation.id, &self.caller)?;
        let from_start = match request.orientation {
            Orientation::NEXT => false,
            Orientation::FIRST => true,
            _ => return Err(Fault::new("HY106", "Only FETCH_NEXT and FETCH_FIRST are supported")),
        };
        let max_rows = usize::try_from(request.max_rows).ok().filter(|rows| *rows > 0);
        let max_rows = max_rows.map_or(DEFAULT_FETCH_ROWS, |rows| rows.min(MAX_FETCH_ROWS));
        let reply = match request.source.unwrap_or(0) {
            0 => operation.fetch_rows(from_start, max_rows).await?,
            1 => operation.fetch_log(from_start, max_rows)?,
            other => return Err(Fault::refusal(format!("Unknown fetch type {other}"))),
        };
        Ok(if protocol < ProtocolVersion::V6 { reply.columns_as_rows()? } else { reply })
    }
}

/// Applies the keys of OpenSession.
fn configure(
    session: Arc<skep_engine::Session>,
    configuration: &BTreeMap<String, String>,
) -> Result<Arc<skep_engine::Session>, Fault> {
    for (key, value) in configuration {
        match key.as_str() {
            "use:database" => session.use_database(value)?,
            key => session.set(key.strip_prefix("set:").unwrap_or(key), value)?,
        }
    }
    Ok(session)
}

/// Closes an operation when dropped.
struct Unclaimed<'a>(&'a Server, &'a HandleId);

impl Drop for Unclaimed<'_> {
    fn drop(&mut self) {
        self.0.registry.remove_operation(self.1);
    }
}
