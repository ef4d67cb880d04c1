//! The planner's doors: one method for each thing that a statement needs planned.

use std::path::PathBuf;
use std::sync::Arc;

use datafusion::logical_expr::LogicalPlan;
use skep_formats::{Layout, Options, WriteTarget};
use skep_functions::{Context, Typed};
use skep_hiveql::ast;
use skep_metastore::{Column, Table, TableName};
use skep_types::{Error, HiveType, Progress, Result};

use crate::attempt::Statement;
use crate::bind::{Binder, partition_text};
use crate::optimize::optimize;
use crate::plans::column;
use crate::{Catalog, Prepared, PreparedWrite, Runtime};

#[derive(Clone, Debug, PartialEq)]
pub struct OutputColumn {
    /// What a table or view made from the query calls it: `a`, `_c1`.
    pub name: String,
    /// What a result set calls it: `t.a`.
    pub label: String,
    pub ty: HiveType,
}

#[derive(Clone)]
pub struct BoundQuery {
    pub columns: Vec<OutputColumn>,
    /// The tables and views that it reads.
    pub tables: Vec<TableName>,
    plan: LogicalPlan,
}

#[derive(Clone, Copy)]
pub struct InsertTarget<'a> {
    pub table: &'a Table,
    pub listed_columns: Option<&'a [String]>,
    /// One for each partition column. `None` is dynamic.
    pub static_partitions: &'a [Option<String>],
}

#[derive(Clone)]
pub struct BoundWrite {
    /// The tables and views that it reads.
    pub tables: Vec<TableName>,
    plan: LogicalPlan,
    layout: Layout,
    static_partitions: Vec<Option<String>>,
    has_buckets: bool,
}

#[derive(Clone)]
pub struct Planner {
    pub(crate) runtime: Arc<Runtime>,
    pub(crate) catalog: Arc<dyn Catalog>,
    pub(crate) cx: Context,
    pub(crate) options: Options,
}

impl Planner {
    pub fn new(runtime: &Arc<Runtime>, catalog: Arc<dyn Catalog>, cx: Context) -> Self {
        Self {
            runtime: runtime.clone(),
            catalog,
            options: Options::new(cx.settings.clone(), runtime.cache.clone()),
            cx,
        }
    }

    pub fn reporting_to(mut self, progress: Progress) -> Self {
        self.options.progress = progress;
        self
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    pub fn bind_query(&self, query: &ast::Query) -> Result<BoundQuery> {
        Self::bind_with(&Binder::new(self), query)
    }

    /// Also returns `text`, from which the query was parsed, with each `*` spelled out.
    pub fn bind_view(&self, query: &ast::Query, text: &str) -> Result<(BoundQuery, String)> {
        let binder = Binder::new(self);
        Ok((Self::bind_with(&binder, query)?, binder.with_wildcards_spelled_out(text)))
    }

    fn bind_with(binder: &Binder, query: &ast::Query) -> Result<BoundQuery> {
        let (plan, columns) = binder.bind_result(query)?;
        Ok(BoundQuery { columns, tables: binder.tables(), plan })
    }

    pub fn constant(&self, value: &ast::Expr) -> Result<Typed> {
        let value = Binder::new(self).bind_over(value, &[])?;
        if value.constant().is_some() { Ok(value) } else { Err(Error::semantic("the value must be a constant")) }
    }

    /// The type of an expression over one row of `columns`.
    pub fn type_of(&self, value: &ast::Expr, columns: &[Column]) -> Result<HiveType> {
        let columns = columns.iter().map(|it| (&*it.name, Typed::new(column(&it.name), it.ty.clone())));
        Ok(Binder::new(self).bind_over(value, &columns.collect::<Vec<_>>())?.ty)
    }

    /// The one spelling under which a partition column stores `value`: `1` for an INT given as `'01'`.
    pub fn partition_value(&self, value: &ast::Expr, column: &Column) -> Result<String> {
        let text = |value: &Typed| Some(value.constant()?.try_as_str()??.to_owned());
        let given = self.constant(value)?;
        let written = text(&skep_functions::cast(given.clone(), &HiveType::String, &self.cx)?);
        let default_name = self.cx.settings.get("hive.exec.default.partition.name").unwrap_or_default();
        let Some(written) = written.filter(|it| !it.is_empty() && it != default_name) else {
            return Ok(default_name.to_owned());
        };
        text(&partition_text(given, &column.ty, &self.cx)?).ok_or_else(|| {
            let Column { name, ty, .. } = column;
            Error::numbered(
                10248,
                format!("Cannot add partition column {name} of type {ty} with the value '{written}'"),
            )
        })
    }

    pub fn bind_insert(&self, query: &ast::Query, target: &InsertTarget) -> Result<BoundWrite> {
        let binder = Binder::new(self);
        let plan = binder.bind_insert(query, target)?;
        let Table { storage, properties, .. } = target.table;
        Ok(BoundWrite {
            tables: binder.tables(),
            plan,
            layout: Layout::of(storage, properties)?,
            static_partitions: target.static_partitions.to_vec(),
            has_buckets: storage.buckets.is_some(),
        })
    }

    /// Optimises, lists the files to read, and makes the physical plan.
    pub async fn prepare(&self, query: BoundQuery) -> Result<Prepared> {
        Prepared::new(Statement { planner: self.clone(), optimized: optimize(self, query.plan)?, target: None }).await
    }

    pub async fn prepare_write(&self, write: BoundWrite) -> Result<PreparedWrite> {
        let BoundWrite { plan, layout, static_partitions: partition_values, has_buckets, .. } = write;
        let (staging, options) = (PathBuf::new(), self.options.clone());
        let target = WriteTarget { layout, partition_values, has_buckets, staging, options };
        let statement =
            Statement { planner: self.clone(), optimized: optimize(self, plan)?, target: Some(target.clone()) };
        Ok(PreparedWrite { rows: Prepared::new(statement).await?, target })
    }
}
