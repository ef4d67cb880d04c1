//! An expression that fails the statement when a row breaks a rule.

use std::any::Any;

use arrow::datatypes::DataType;
use datafusion::common::cast::as_boolean_array;
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use skep_functions::to_datafusion;
use skep_types::Error;

/// `value`, unless `holds` is false for some row.
pub fn guarded(value: Expr, holds: Expr, message: String) -> Expr {
    guard(message).call(vec![value, holds])
}

pub fn guard(message: String) -> ScalarUDF {
    Guard { message, signature: Signature::any(2, Volatility::Stable) }.into()
}

/// `None` for a function that is no guard.
pub fn message_of(function: &ScalarUDF) -> Option<&str> {
    (function.inner().as_ref() as &dyn Any).downcast_ref::<Guard>().map(|guard| &*guard.message)
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Guard {
    message: String,
    signature: Signature,
}

impl ScalarUDFImpl for Guard {
    fn name(&self) -> &str {
        "guard"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(arguments[0].clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        if as_boolean_array(&call.args[1].to_array(call.number_rows)?)?.false_count() > 0 {
            return Err(to_datafusion(Error::execution(&self.message)));
        }
        Ok(call.args[0].clone())
    }
}
