//! Arithmetic and bitwise operators. Integers wrap, and division by zero gives NULL.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ArrowNativeTypeOp, AsArray, PrimitiveArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::kernels::numeric::neg_wrapping;
use arrow::datatypes::{ArrowPrimitiveType, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type};
use datafusion::logical_expr::{Operator, binary_expr};
use skep_types::HiveType::{self, *};
use skep_types::Result;
use skep_types::coerce::common_type;

use super::{decimal, intervals};
use crate::call::Call;
use crate::function::{Function, scalar};
use crate::kernel::Inputs;
use crate::{Context, Typed, call, cast};

pub(super) const FUNCTIONS: &[Function] = &[
    scalar("+(a, b)", "The sum of two numbers or intervals, or a time moved forward.", |call, context| {
        arithmetic(call, Operator::Plus, context)
    })
    .written("a + b"),
    scalar("-(a, b)", "The difference of two numbers, intervals or times, or a time moved back.", |call, context| {
        arithmetic(call, Operator::Minus, context)
    })
    .written("a - b"),
    scalar("*(a, b)", "The product of two numbers, or an interval taken a whole number of times.", |call, context| {
        arithmetic(call, Operator::Multiply, context)
    })
    .written("a * b"),
    scalar("/(a, b)", "The quotient: a DOUBLE unless a decimal is involved. NULL if b is zero.", |call, context| {
        arithmetic(call, Operator::Divide, context)
    })
    .written("a / b"),
    scalar("%(a, b)", "The remainder, with the sign of a. NULL if b is zero.", |call, context| {
        arithmetic(call, Operator::Modulo, context)
    })
    .written("a % b")
    .also(&["mod"]),
    scalar("div(BIGINT a, BIGINT b)", "The quotient without its fraction. NULL if b is zero.", |call, _| {
        call.kernel(BigInt, |inputs| Ok(dividing::<Int64Type>(inputs, i64::wrapping_div)))
    })
    .written("a DIV b"),
    scalar("pmod(NUMBER a, NUMBER b)", "The remainder, with the sign of b.", |mut pair, context| {
        let divisor = pair.take(1);
        let remainder = call("%", vec![pair.take(0), divisor.reused()?], context)?;
        let (shifted, ty) = (call("+", vec![remainder.clone(), divisor.clone()], context)?, remainder.ty);
        let positive = call("%", vec![shifted, divisor], context)?;
        if matches!(ty, Decimal(..)) { Ok(positive) } else { cast(positive, &ty, context) }
    }),
    scalar("negative(a)", "The number or interval with its sign reversed.", |call, context| {
        let value = signed(call, context)?;
        let ty = value.ty.clone();
        Call::new("negative", vec![value]).kernel(ty, |inputs| Ok(neg_wrapping(&inputs.columns[0])?))
    }),
    scalar("positive(a)", "The number or interval unchanged.", signed),
    scalar("&(INTEGER a, INTEGER b)", "Bitwise and.", |call, context| bitwise(call, Operator::BitwiseAnd, context))
        .written("a & b"),
    scalar("|(INTEGER a, INTEGER b)", "Bitwise or.", |call, context| bitwise(call, Operator::BitwiseOr, context))
        .written("a | b"),
    scalar("^(INTEGER a, INTEGER b)", "Bitwise exclusive or.", exclusive_or).written("a ^ b"),
    scalar("~(INTEGER a)", "Every bit reversed.", |mut call, context| {
        let ones = cast(Typed::int(-1), call.ty(0), context)?;
        crate::call("^", vec![call.take(0), ones], context)
    })
    .written("~a"),
    scalar("shiftleft(INTEGER a, INT bits)", "The bits moved left.", |call, context| {
        shift(call, i32::wrapping_shl, i64::wrapping_shl, context)
    }),
    scalar("shiftright(INTEGER a, INT bits)", "The bits moved right, keeping the sign.", |call, context| {
        shift(call, i32::wrapping_shr, i64::wrapping_shr, context)
    }),
    scalar(
        "shiftrightunsigned(INTEGER a, INT bits)",
        "The bits moved right, with zeros coming in.",
        |call, context| {
            shift(
                call,
                |a, bits| (a as u32).wrapping_shr(bits) as i32,
                |a, bits| (a as u64).wrapping_shr(bits) as i64,
                context,
            )
        },
    ),
];

/// The type that an operand is computed at. Text is read as a DOUBLE.
fn as_number(ty: &HiveType) -> Option<HiveType> {
    if ty.is_text() { Some(Double) } else { (ty.is_numeric() || *ty == Void).then(|| ty.clone()) }
}

fn signed(mut call: Call, context: &Context) -> Result<Typed> {
    let ty = match call.ty(0) {
        ty @ (IntervalYearMonth | IntervalDayTime) => ty.clone(),
        Void => Double,
        ty => as_number(ty).ok_or_else(|| call.wrong_type(0, "a number or an interval"))?,
    };
    cast(call.take(0), &ty, context)
}

fn arithmetic(call: Call, operator: Operator, context: &Context) -> Result<Typed> {
    let Some(common) = as_number(call.ty(0)).zip(as_number(call.ty(1))).and_then(|(a, b)| common_type(&a, &b)) else {
        return intervals::arithmetic(call, operator, context);
    };
    let ty = match common {
        Decimal(..) => return decimal::arithmetic(call, operator, context),
        Void => Double,
        _ if operator == Operator::Divide => Double,
        ty => ty,
    };
    let call = call.cast_all(&ty, context)?;
    match (operator, &ty) {
        (Operator::Divide, _) => call.kernel(ty, |inputs| Ok(dividing::<Float64Type>(inputs, |a, b| a / b))),
        (Operator::Modulo, TinyInt) => remainder::<Int8Type>(call, ty),
        (Operator::Modulo, SmallInt) => remainder::<Int16Type>(call, ty),
        (Operator::Modulo, Int) => remainder::<Int32Type>(call, ty),
        (Operator::Modulo, BigInt) => remainder::<Int64Type>(call, ty),
        (Operator::Modulo, Float) => remainder::<Float32Type>(call, ty),
        (Operator::Modulo, _) => remainder::<Float64Type>(call, ty),
        _ => Ok(native(call, operator, ty)),
    }
}

pub(super) fn native(mut call: Call, operator: Operator, ty: HiveType) -> Typed {
    Typed::new(binary_expr(call.take(0).expr, operator, call.take(1).expr), ty)
}

fn remainder<T: ArrowPrimitiveType>(call: Call, ty: HiveType) -> Result<Typed> {
    call.kernel(ty, |inputs| Ok(dividing::<T>(inputs, T::Native::mod_wrapping)))
}

fn dividing<T: ArrowPrimitiveType>(inputs: &Inputs, divide: impl Fn(T::Native, T::Native) -> T::Native) -> ArrayRef {
    let mut met_zero = false;
    let results = inputs.zip::<T>(|a, b| {
        met_zero |= b.is_zero();
        if b.is_zero() { b } else { divide(a, b) }
    });
    if !met_zero {
        return Arc::new(results);
    }
    let divisors = inputs.columns[1].as_primitive::<T>().values();
    let nonzero = BooleanBuffer::collect_bool(inputs.rows, |row| !divisors[row.min(divisors.len() - 1)].is_zero());
    let nulls = NullBuffer::union(results.nulls(), Some(&nonzero.into()));
    Arc::new(PrimitiveArray::<T>::new(results.values().clone(), nulls))
}

fn bitwise(call: Call, operator: Operator, context: &Context) -> Result<Typed> {
    let (call, ty) = call.unify(0..2, common_type, context)?;
    Ok(native(call, operator, ty))
}

/// Not DataFusion's operator: its optimizer takes `a ^ a` for 0, also where `a` is NULL.
fn exclusive_or(call: Call, context: &Context) -> Result<Typed> {
    let (call, ty) = call.unify(0..2, common_type, context)?;
    let call = call.cast_all(&BigInt, context)?;
    cast(call.kernel(BigInt, |inputs| Ok(Arc::new(inputs.zip::<Int64Type>(|a, b| a ^ b))))?, &ty, context)
}

fn shift(call: Call, int: fn(i32, u32) -> i32, long: fn(i64, u32) -> i64, context: &Context) -> Result<Typed> {
    if *call.ty(0) == BigInt {
        return call.map(move |row| Some(long(row.long(0)?, row.int(1)? as u32)));
    }
    call.cast(0, &Int, context)?.map(move |row| Some(int(row.int(0)?, row.int(1)? as u32)))
}
