//! Keeps a window function the same when its plan is sent to a worker.
//!
//! DataFusion's encoding of a plan leaves out IGNORE NULLS, and that a function was turned round to share another's sort.

use std::any::Any;
use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef};
use datafusion::error::Result;
use datafusion::functions_window::all_default_window_functions;
use datafusion::logical_expr::function::{ExpressionArgs, PartitionEvaluatorArgs, WindowUDFFieldArgs};
use datafusion::logical_expr::{LimitEffect, PartitionEvaluator, Signature, WindowUDF, WindowUDFImpl};
use datafusion::physical_expr::PhysicalExprRef;
use serde::{Deserialize, Serialize};

/// The same function. It knows itself whether it ignores NULLs, and is never turned round.
pub fn pinned(function: Arc<WindowUDF>, ignore_nulls: bool) -> Arc<WindowUDF> {
    Arc::new(Pinned { function, ignore_nulls }.into())
}

/// How another process makes the same window function.
#[derive(Serialize, Deserialize)]
pub struct WindowRecipe {
    name: String,
    ignore_nulls: bool,
}

impl WindowRecipe {
    pub fn of(function: &WindowUDF) -> Option<Self> {
        let pinned: &Pinned = (function.inner().as_ref() as &dyn Any).downcast_ref()?;
        Some(Self { name: function.name().to_owned(), ignore_nulls: pinned.ignore_nulls })
    }

    pub fn follow(self) -> Option<Arc<WindowUDF>> {
        let function = all_default_window_functions().into_iter().find(|function| function.name() == self.name)?;
        Some(pinned(function, self.ignore_nulls))
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Pinned {
    function: Arc<WindowUDF>,
    ignore_nulls: bool,
}

impl WindowUDFImpl for Pinned {
    fn name(&self) -> &str {
        self.function.name()
    }

    fn signature(&self) -> &Signature {
        self.function.signature()
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        self.function.coerce_types(types)
    }

    fn field(&self, args: WindowUDFFieldArgs) -> Result<FieldRef> {
        self.function.field(args)
    }

    fn expressions(&self, args: ExpressionArgs) -> Vec<PhysicalExprRef> {
        self.function.expressions(args)
    }

    fn limit_effect(&self, args: &[PhysicalExprRef]) -> LimitEffect {
        if self.ignore_nulls { LimitEffect::Unknown } else { self.function.inner().limit_effect(args) }
    }

    fn partition_evaluator(&self, args: PartitionEvaluatorArgs) -> Result<Box<dyn PartitionEvaluator>> {
        let args = PartitionEvaluatorArgs::new(args.input_exprs(), args.input_fields(), false, self.ignore_nulls);
        self.function.partition_evaluator_factory(args)
    }
}
