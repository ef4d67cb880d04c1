//! Statements, sessions and workers.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::Extension;
use axum::extract::{Path, State};
use serde_json::{Value, json};
use skep_engine::WorkerStatus;

use super::guard::Visitor;
use super::{Answer, Failure, json, unblock};
use crate::Server;
use crate::ledger::Record;
use crate::operation::{fraction_done, millis};

const LISTED_CHARACTERS: usize = 300;
const LISTED_SESSIONS: usize = 200;

pub async fn overview(State(server): State<Arc<Server>>, Extension(visitor): Extension<Visitor>) -> Answer {
    unblock(&server, move |server| {
        let records = server.ledger.records();
        let queries = records.iter().filter(|record| visitor.sees(&record.user));
        let queries: Vec<_> = queries.map(|record| summary(record, LISTED_CHARACTERS)).collect();

        let mut sessions = server.registry.sessions();
        sessions.retain(|session| visitor.sees(session.engine.user()));
        sessions.sort_by_cached_key(|session| session.idle_time());
        let listed = sessions.iter().take(LISTED_SESSIONS).map(|session| {
            json!({
                "user": session.engine.user(),
                "database": session.engine.database(),
                "transport": if session.owner.connection.is_some() { "Thrift" } else { "HTTP" },
                "opened": millis(session.opened),
                "idleSeconds": session.idle_time().as_secs(),
            })
        });

        let (started, threads) = (millis(server.started), server.queries.metrics().num_workers());
        let own = ("This server".to_owned(), WorkerStatus { started, threads, memory: server.engine.memory() });
        let workers = std::iter::once(own).chain(server.engine.workers()).map(|(name, worker)| {
            json!({
                "name": name,
                "version": env!("CARGO_PKG_VERSION"),
                "started": worker.started,
                "threads": worker.threads,
                "memory": worker.memory.0,
                "memoryLimit": worker.memory.1,
            })
        });
        let (listed, workers): (Vec<_>, Vec<_>) = (listed.collect(), workers.collect());
        Ok(json(json!({"queries": queries, "sessions": listed, "sessionCount": sessions.len(), "workers": workers})))
    })
    .await
}

pub async fn query(
    State(server): State<Arc<Server>>,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<String>,
) -> Answer {
    unblock(&server, move |server| {
        let record = find(server, &visitor, &id)?;
        let mut query = summary(&record, usize::MAX);
        let operators = record.log.profile.operators().into_iter().map(|it| {
            let seconds = it.time.map(|time| time.as_secs_f64());
            json!({"depth": it.depth, "name": it.name, "detail": it.detail, "rows": it.rows, "seconds": seconds})
        });
        query["operators"] = operators.collect();
        query["error"] = record.ending().and_then(|ending| ending.fault()).map(|fault| fault.message).into();
        query["warnings"] = record.log.warnings().into();
        Ok(json(query))
    })
    .await
}

/// A write that is already committing finishes all the same, and its record then says so.
pub async fn cancel(
    State(server): State<Arc<Server>>,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<String>,
) -> Answer {
    let record = find(&server, &visitor, &id)?;
    if record.ending().is_none() {
        tracing::info!(query_id = id, user = visitor.user, "cancelling from the web pages");
        record.stop.cancel();
    }
    Ok(json(json!({})))
}

fn find(server: &Server, visitor: &Visitor, id: &str) -> Answer<Arc<Record>> {
    let found = server.ledger.records().into_iter().find(|record| record.id == id && visitor.sees(&record.user));
    found.ok_or_else(|| Failure::not_found("That statement is not among the recent ones, or is another user's"))
}

fn summary(record: &Record, characters: usize) -> Value {
    json!({
        "id": record.id,
        "user": record.user,
        "database": record.database,
        "sql": record.sql.chars().take(characters).collect::<String>(),
        "state": record.ending().map_or("running", |ending| ending.name()),
        "started": millis(record.started),
        "seconds": record.time().as_secs_f64(),
        "rows": record.rows.load(Ordering::Relaxed),
        "progress": fraction_done(&record.log),
    })
}
