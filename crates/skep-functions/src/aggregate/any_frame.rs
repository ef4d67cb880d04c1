//! Lets any aggregate run over a window frame whose start moves.

use std::fmt;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::concat;
use arrow::datatypes::{DataType, FieldRef, Float64Type};
use datafusion::common::{Result, ScalarValue, internal_err};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{Accumulator, AggregateUDF, AggregateUDFImpl, Signature};

/// The same aggregate. If it cannot take rows back out, it keeps the frame's rows and starts again from them.
pub fn over_any_frame(function: Arc<AggregateUDF>) -> Arc<AggregateUDF> {
    Arc::new(AnyFrame(function).into())
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct AnyFrame(Arc<AggregateUDF>);

impl AggregateUDFImpl for AnyFrame {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        self.0.coerce_types(types)
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.0.return_type(types)
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        self.0.state_fields(args)
    }

    fn default_value(&self, ty: &DataType) -> Result<ScalarValue> {
        self.0.default_value(ty)
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        self.0.accumulator(args)
    }

    fn create_sliding_accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        if matches!(self.name(), "sum" | "avg") && *args.return_type() == DataType::Float64 && !args.is_distinct {
            return Ok(Box::new(RunningTotals { is_average: self.name() == "avg", ..RunningTotals::default() }));
        }
        if !args.is_distinct {
            let sliding = self.0.create_sliding_accumulator(args.clone())?;
            if sliding.supports_retract_batch() {
                return Ok(sliding);
            }
        }
        let AccumulatorArgs { return_field, ignore_nulls, is_reversed, is_distinct, .. } = args;
        let (function, schema, name) = (self.0.clone(), args.schema.clone(), args.name.to_owned());
        let (exprs, expr_fields) = (args.exprs.to_vec(), args.expr_fields.to_vec());
        let start = move || {
            function.accumulator(AccumulatorArgs {
                return_field: return_field.clone(),
                schema: &schema,
                ignore_nulls,
                order_bys: &[],
                is_reversed,
                name: &name,
                is_distinct,
                exprs: &exprs,
                expr_fields: &expr_fields,
            })
        };
        Ok(Box::new(Replay { start: Box::new(start), frame: Vec::new() }))
    }
}

/// Sums doubles as Hive does, so that they round alike: all that has entered the frame, less all that has left.
#[derive(Debug, Default)]
struct RunningTotals {
    entered: f64,
    left: f64,
    count: usize,
    is_average: bool,
}

impl Accumulator for RunningTotals {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        for value in values[0].as_primitive::<Float64Type>().iter().flatten() {
            (self.entered, self.count) = (self.entered + value, self.count + 1);
        }
        Ok(())
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        for value in values[0].as_primitive::<Float64Type>().iter().flatten() {
            (self.left, self.count) = (self.left + value, self.count - 1);
        }
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let divisor = if self.is_average { self.count as f64 } else { 1.0 };
        Ok((self.count > 0).then_some((self.entered - self.left) / divisor).into())
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        internal_err!("a window's frame has no partial state")
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> Result<()> {
        internal_err!("a window's frame has no partial state")
    }

    fn size(&self) -> usize {
        size_of::<Self>()
    }
}

struct Replay {
    start: Box<dyn Fn() -> Result<Box<dyn Accumulator>> + Send + Sync>,
    /// The rows now in the frame, an array for each argument.
    frame: Vec<ArrayRef>,
}

impl fmt::Debug for Replay {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Replay")
    }
}

impl Accumulator for Replay {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        if self.frame.is_empty() {
            self.frame = values.to_vec();
            return Ok(());
        }
        for (kept, added) in self.frame.iter_mut().zip(values) {
            *kept = concat(&[kept, added])?;
        }
        Ok(())
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        for (kept, gone) in self.frame.iter_mut().zip(values) {
            *kept = kept.slice(gone.len(), kept.len() - gone.len());
        }
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let mut accumulator = (self.start)()?;
        if !self.frame.is_empty() {
            accumulator.update_batch(&self.frame)?;
        }
        accumulator.evaluate()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        internal_err!("a window's frame has no partial state")
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> Result<()> {
        internal_err!("a window's frame has no partial state")
    }

    fn size(&self) -> usize {
        self.frame.iter().map(|column| column.get_array_memory_size()).sum()
    }
}
