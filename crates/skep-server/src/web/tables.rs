//! Databases and tables.

use std::sync::Arc;

use axum::extract::{Path, State};
use serde_json::{Value, json};
use skep_engine::{Column, Table, TableKind, TableName};
use skep_formats::named_format;
use skep_hiveql::quote_identifier;

use super::{Answer, Failure, json, unblock};
use crate::Server;

const LISTED_PARTITIONS: usize = 500;
const FORMATS: [&str; 7] = ["TEXTFILE", "JSONFILE", "SEQUENCEFILE", "RCFILE", "ORC", "PARQUET", "AVRO"];

pub async fn databases(State(server): State<Arc<Server>>) -> Answer {
    unblock(&server, |server| Ok(json(server.engine.warehouse().metastore().database_names()?.into()))).await
}

pub async fn database(State(server): State<Arc<Server>>, Path(name): Path<String>) -> Answer {
    unblock(&server, move |server| {
        let metastore = server.engine.warehouse().metastore();
        let missing = || Failure::not_found(format!("Database does not exist: {name}"));
        let database = metastore.database(&name)?.ok_or_else(missing)?;
        let mut tables = Vec::new();
        for (table, _) in metastore.table_names(&name)? {
            tables.extend(metastore.table(&TableName { database: name.clone(), table })?.map(|it| summary(server, &it)));
        }
        Ok(json(json!({"comment": database.comment, "location": database.location, "path": browsable(server, &database.location), "tables": tables})))
    })
    .await
}

pub async fn table(State(server): State<Arc<Server>>, Path(name): Path<(String, String)>) -> Answer {
    unblock(&server, move |server| {
        let table = find(server, name)?;
        let column = |it: &Column| {
            let is_partition = table.partition_columns.iter().any(|other| other.name == it.name);
            json!({"name": it.name, "type": it.ty.to_string(), "comment": it.comment, "partition": is_partition})
        };
        let mut answer = summary(server, &table);
        answer["columns"] = table.columns().map(column).collect();
        answer["ddl"] = skep_engine::create_statement_of(&table).into();
        answer["quotedName"] =
            [&table.name.database, &table.name.table].map(|it| quote_identifier(it)).join(".").into();
        Ok(json(answer))
    })
    .await
}

/// What the table holds. This lists its folders, so the pages ask for it apart from the rest.
pub async fn files(State(server): State<Arc<Server>>, Path(name): Path<(String, String)>) -> Answer {
    unblock(&server, move |server| {
        let (table, warehouse) = (find(server, name)?, server.engine.warehouse());
        let (mut files, mut bytes) = (0, 0);
        let mut measure = |location: &str| {
            let found = warehouse.data_files(&warehouse.locate(location)?)?;
            let size: u64 = found.iter().map(|file| file.metadata.size()).sum();
            (files, bytes) = (files + found.len(), bytes + size);
            Answer::Ok(
                json!({"location": location, "path": browsable(server, location), "files": found.len(), "bytes": size}),
            )
        };
        if table.partition_columns.is_empty() && table.kind != TableKind::View {
            measure(&table.storage.location)?;
        }
        let names = warehouse.metastore().partition_names(&table.name, "")?;
        let mut partitions = Vec::new();
        for name in names.iter().filter(|_| table.kind != TableKind::View) {
            let Some(partition) = warehouse.metastore().partition(&table.name, name)? else { continue };
            let mut measured = measure(&partition.storage.location)?;
            measured["name"] = name.as_str().into();
            partitions.extend((partitions.len() < LISTED_PARTITIONS).then_some(measured));
        }
        Ok(json(json!({"files": files, "bytes": bytes, "partitionCount": names.len(), "partitions": partitions})))
    })
    .await
}

fn find(server: &Server, (database, table): (String, String)) -> Answer<Table> {
    let name = TableName { database, table };
    let table = server.engine.warehouse().metastore().table(&name)?;
    table.ok_or_else(|| Failure::not_found(format!("Table not found {name}")))
}

/// Where the Files page has it. That shows only the default file system.
fn browsable(server: &Server, uri: &str) -> Option<String> {
    let location = server.engine.warehouse().locate(uri).ok()?;
    location.short().starts_with('/').then(|| location.short().to_owned())
}

fn summary(server: &Server, table: &Table) -> Value {
    let kind = match table.kind {
        TableKind::Managed => "Managed",
        TableKind::External => "External",
        TableKind::View => "View",
        TableKind::MaterializedView => "Materialized view",
    };
    let storage = Some(&table.storage).filter(|_| table.kind != TableKind::View);
    let format = storage.and_then(|storage| {
        let is_used = |name: &&str| {
            named_format(name).is_some_and(|it| it.input_format == storage.input_format && it.serde == storage.serde)
        };
        FORMATS.into_iter().find(is_used).or(storage.serde.rsplit('.').next())
    });
    json!({
        "name": table.name.table,
        "kind": kind,
        "format": format,
        "location": storage.map(|storage| &storage.location),
        "path": storage.and_then(|storage| browsable(server, &storage.location)),
        "owner": table.owner,
        "created": table.created * 1000,
        "comment": table.properties.get("comment"),
    })
}
