//! VALUES.

use std::sync::Arc;

use datafusion::common::DFSchema;
use datafusion::logical_expr::{LogicalPlan, Values};
use skep_functions::{Typed, from_datafusion};
use skep_hiveql::ast;
use skep_types::coerce::{common_type, decimal_digits};
use skep_types::{Error, HiveType, Result};

use super::expr::refuse_aggregates_and_windows;
use super::scope::{Environment, NamedValue, Scope};
use super::set_operation::union_type;
use super::{Binder, Relation};
use crate::plans::{self, contains};
use crate::subquery::is_subquery;

impl Binder<'_> {
    /// A value goes straight to its `wanted` type, so that a string in one row does not make strings of the others.
    pub(super) fn bind_values(
        &self,
        rows: &[Vec<ast::SelectItem>],
        environment: &Environment,
        wanted: &[HiveType],
    ) -> Result<Relation> {
        let environment = Environment { outer: None, ..environment.clone() };
        let scope = Scope::of(&[], &environment);
        let first = rows.first().map_or(&[][..], Vec::as_slice);
        let mut types = if wanted.len() == first.len() { wanted.to_vec() } else { vec![HiveType::Void; first.len()] };
        let mut bound = Vec::with_capacity(rows.len());
        for (number, row) in rows.iter().enumerate() {
            if row.len() != first.len() {
                let (number, found, expected) = (number + 1, row.len(), first.len());
                return Err(Error::semantic(format!(
                    "row {number} of VALUES has {found} value(s), and row 1 has {expected}"
                )));
            }
            let row = row.iter().map(|item| self.bind_expr(&item.value, &scope)).collect::<Result<Vec<_>>>()?;
            for (value, ty) in row.iter().zip(&mut types) {
                refuse_aggregates_and_windows(&value.expr, "in VALUES")?;
                if contains(&value.expr, is_subquery) {
                    return Err(Error::unsupported("a subquery is not allowed in VALUES; use SELECT"));
                }
                if wanted.len() != first.len() {
                    *ty = common_type(ty, &value.ty).map_or_else(|| union_type(ty, &value.ty), Ok)?;
                }
            }
            bound.push(row);
        }
        for (at, ty) in types.iter().enumerate() {
            if matches!(ty, HiveType::Decimal(..)) {
                self.share_digits(&mut bound, at)?;
            }
        }
        let cast_row =
            |row: Vec<Typed>| row.into_iter().zip(&types).map(|(it, ty)| Ok(self.cast(it, ty)?.expr)).collect();
        let values = bound.into_iter().map(cast_row).collect::<Result<_>>()?;
        let (mut fields, mut columns) = (Vec::new(), Vec::new());
        for (at, (item, ty)) in first.iter().zip(types).enumerate() {
            let name = item.aliases.first().cloned().unwrap_or_else(|| format!("col{}", at + 1));
            let field = ty.to_field(self.names.fresh(&name));
            columns.push(NamedValue::new(name, Typed::new(plans::column(field.name()), ty)));
            fields.push(field);
        }
        let schema = DFSchema::from_unqualified_fields(fields.into(), Default::default()).map_err(from_datafusion)?;
        Ok(Relation { plan: LogicalPlan::Values(Values { schema: Arc::new(schema), values }), columns })
    }

    /// In Hive the exact numbers of a column meet in one DECIMAL, whose 38 digits go first to the longest whole part.
    fn share_digits(&self, rows: &mut [Vec<Typed>], column: usize) -> Result<()> {
        let shared = rows.iter().try_fold(HiveType::Void, |shared, row| common_type(&shared, &row[column].ty));
        let Some(shared @ HiveType::Decimal(_, kept)) = shared else { return Ok(()) };
        for value in rows.iter_mut().map(|row| &mut row[column]) {
            if decimal_digits(&value.ty).is_some_and(|(_, scale)| scale > kept) {
                *value = self.cast(value.clone(), &shared)?;
            }
        }
        Ok(())
    }
}
