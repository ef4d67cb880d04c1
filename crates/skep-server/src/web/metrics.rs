//! `/health`, and `/metrics` in Prometheus's text format.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use super::{json, unblock};
use crate::Server;
use crate::ledger::SECONDS_BUCKETS;
use crate::operation::{Ending, millis};

/// Anyone may ask, so the answer tells nothing more.
pub async fn health(State(server): State<Arc<Server>>) -> Response {
    let metastore = unblock(&server, |server| Ok(server.engine.warehouse().metastore().database("default")?)).await;
    let (code, status) = match metastore {
        _ if server.draining.is_cancelled() => (StatusCode::SERVICE_UNAVAILABLE, "stopping"),
        Err(_) => (StatusCode::SERVICE_UNAVAILABLE, "the metastore cannot be read"),
        Ok(_) => (StatusCode::OK, "ok"),
    };
    (code, json(json!({"status": status}))).into_response()
}

pub async fn metrics(State(server): State<Arc<Server>>) -> Response {
    let (totals, running) = server.ledger.totals();
    let ended: u64 = totals.by_ending.values().sum();
    let mut text = String::new();
    // Each sample is what follows the family's name on its line.
    let mut family = |name: &str, kind: &str, help: &str, samples: &[String]| {
        text += &format!("# HELP skep_{name} {help}\n# TYPE skep_{name} {kind}\n");
        text.extend(samples.iter().map(|sample| format!("skep_{name}{sample}\n")));
    };

    family("build_info", "gauge", "The version.", &[format!(r#"{{version="{}"}} 1"#, env!("CARGO_PKG_VERSION"))]);
    let (memory, limit) = server.engine.memory();
    for (name, help, value) in [
        ("start_time_seconds", "When the server started.", millis(server.started) as usize / 1000),
        ("sessions", "Open sessions.", server.registry.session_count()),
        ("workers", "The workers that have joined.", server.engine.workers().len()),
        ("statements_running", "Statements that have not ended.", running),
        ("query_memory_bytes", "The memory that queries have reserved.", memory),
        ("query_memory_limit_bytes", "The memory that queries may reserve.", limit),
    ] {
        family(name, "gauge", help, &[format!(" {value}")]);
    }
    let outcome = |name| format!(r#"{{outcome="{name}"}} {}"#, totals.by_ending.get(name).unwrap_or(&0));
    family("statements_total", "counter", "Statements that have ended.", &Ending::NAMES.map(outcome));
    family("rows_total", "counter", "The rows that those statements gave or wrote.", &[format!(" {}", totals.rows)]);

    let buckets = SECONDS_BUCKETS.iter().zip(totals.within);
    let mut samples: Vec<_> = buckets.map(|(most, count)| format!(r#"_bucket{{le="{most}"}} {count}"#)).collect();
    samples.push(format!(r#"_bucket{{le="+Inf"}} {ended}"#));
    samples.extend([format!("_sum {}", totals.seconds), format!("_count {ended}")]);
    family("statement_seconds", "histogram", "The time from a statement's arrival to its end.", &samples);
    ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response()
}
