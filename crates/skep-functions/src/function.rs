//! How a function is declared, found and bound.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::Schema;
use datafusion::common::DFSchema;
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::physical_expr::create_physical_expr;
use skep_types::{Error, Result};

use crate::call::Call;
use crate::recipe::Door;
use crate::{Context, Typed, aggregate, scalar, signature, table, window};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Scalar,
    /// Binds to an expression over `Expr::AggregateFunction` nodes.
    Aggregate,
    /// Binds to an expression over `Expr::WindowFunction` nodes, whose window the planner fills in.
    /// With WITHIN GROUP, a ranking function is an aggregate instead.
    Window,
    /// Binds to an array of structs, one for each row that it produces.
    Table,
}

#[derive(Default)]
pub struct Arguments {
    pub values: Vec<Typed>,
    pub distinct: bool,
    pub ignore_nulls: bool,
    /// Each key, whether it ascends, and whether its NULLs come first.
    pub within_group: Vec<(Typed, bool, bool)>,
}

type Binder = fn(Call, &Context) -> Result<Typed>;

#[derive(Clone, Copy)]
pub struct Function {
    pub name: &'static str,
    pub kind: Kind,
    pub usage: &'static str,
    pub help: &'static str,
    pub aliases: &'static [&'static str],
    /// The usage line, or for an operator the same thing written as a call.
    signature: &'static str,
    binder: Binder,
}

/// Functions, under their heading in the reference.
pub(crate) type Family = (&'static str, &'static [Function]);

pub(crate) const fn declare(kind: Kind, usage: &'static str, help: &'static str, binder: Binder) -> Function {
    Function { name: "", kind, usage, help, aliases: &[], signature: usage, binder }
}

pub(crate) const fn scalar(usage: &'static str, help: &'static str, binder: Binder) -> Function {
    declare(Kind::Scalar, usage, help, binder)
}

pub(crate) const fn aggregate(usage: &'static str, help: &'static str, binder: Binder) -> Function {
    declare(Kind::Aggregate, usage, help, binder)
}

impl Function {
    pub(crate) const fn also(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    /// For an operator: the syntax that users write.
    pub(crate) const fn written(self, usage: &'static str) -> Self {
        Self { usage, ..self }
    }

    pub fn bind(&self, arguments: Arguments, context: &Context) -> Result<Typed> {
        let Arguments { values, distinct, ignore_nulls, within_group } = arguments;
        let name = signature::name(self.signature);
        for (misplaced, clause) in [
            (distinct && self.kind != Kind::Aggregate, "DISTINCT"),
            (ignore_nulls && !self.usage.contains("IGNORE NULLS"), "IGNORE NULLS"),
            (!within_group.is_empty() && !self.usage.contains("WITHIN GROUP"), "WITHIN GROUP"),
        ] {
            if misplaced {
                return Err(Error::semantic(format!("{clause} cannot be used with {}", self.name)));
            }
        }
        let orders = within_group.iter().map(|(_, ascends, nulls_first)| (*ascends, *nulls_first)).collect();
        let door = Door::Function { name: self.name.to_owned(), distinct, ignore_nulls, within_group: orders };
        let _binding = door.enter(values.iter().chain(within_group.iter().map(|(key, ..)| key)));
        let is_constant = self.kind == Kind::Scalar && values.iter().all(|value| value.constant().is_some());
        let args = signature::conform(self.signature, values, context)?;
        let bound = (self.binder)(Call { name: name.into(), args, distinct, ignore_nulls, within_group }, context)?;
        Ok(if is_constant { fold(&bound).unwrap_or(bound) } else { bound })
    }
}

/// Kernels fold themselves; this is for DataFusion's own expressions. One that fails is left to fail if it is reached.
fn fold(value: &Typed) -> Option<Typed> {
    if value.constant().is_some() || value.expr.is_volatile() {
        return None;
    }
    let one_row = RecordBatchOptions::new().with_row_count(Some(1));
    let batch = RecordBatch::try_new_with_options(Arc::new(Schema::empty()), vec![], &one_row).ok()?;
    let physical = create_physical_expr(&value.expr, &DFSchema::empty(), &ExecutionProps::new(), &Default::default());
    Typed::first_of(&physical.ok()?.evaluate(&batch).ok()?.into_array(1).ok()?, value.ty.clone()).ok()
}

pub(crate) fn families() -> impl Iterator<Item = Family> {
    scalar::FAMILIES.iter().chain(aggregate::FAMILIES).copied().chain([window::FAMILY, table::FAMILY])
}

static FUNCTIONS: LazyLock<BTreeMap<&str, Function>> = LazyLock::new(|| {
    let mut functions = BTreeMap::new();
    for (_, members) in families() {
        for function in members {
            for name in function.aliases.iter().copied().chain([signature::name(function.signature)]) {
                functions.insert(name, Function { name, ..*function });
            }
        }
    }
    functions
});

/// `name` is in lower case.
pub fn lookup(name: &str) -> Option<&'static Function> {
    FUNCTIONS.get(name)
}

/// Every function under each of its names, in order of name.
pub fn all() -> impl Iterator<Item = &'static Function> {
    FUNCTIONS.values()
}

pub fn call(name: &str, values: Vec<Typed>, context: &Context) -> Result<Typed> {
    let unknown = || Error::numbered(Error::FUNCTION_NOT_FOUND, format!("Invalid function {name}"));
    lookup(name).ok_or_else(unknown)?.bind(Arguments { values, ..Arguments::default() }, context)
}
