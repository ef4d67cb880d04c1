//! Comparisons and logic. These are DataFusion's own expressions, so that it can prune and join on them.

use std::collections::BTreeMap;

use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, Operator, binary_expr};
use skep_types::HiveType::{self, *};
use skep_types::coerce::{comparison_type, decimal_digits};
use skep_types::{Error, Result};

use super::arithmetic::native;
use super::complex::field;
use crate::call::{Call, WRONG_ARGUMENTS};
use crate::cast::check_time_and_number;
use crate::function::{Function, scalar};
use crate::ordering::{as_comparable, without_negative_zero};
use crate::{Context, Typed, cast};

pub(super) const FUNCTIONS: &[Function] = &[
    scalar("=(a, b)", "Whether the two are equal.", |call, context| compare(call, Operator::Eq, context))
        .written("a = b")
        .also(&["=="]),
    scalar("<>(a, b)", "Whether the two differ.", |call, context| compare(call, Operator::NotEq, context))
        .written("a <> b")
        .also(&["!="]),
    scalar("<=>(a, b)", "Whether the two are equal or both NULL. Never NULL itself.", |call, context| {
        compare(call, Operator::IsNotDistinctFrom, context)
    })
    .written("a <=> b"),
    scalar("<(a, b)", "Whether a is less than b.", |call, context| compare(call, Operator::Lt, context))
        .written("a < b"),
    scalar("<=(a, b)", "Whether a is at most b.", |call, context| compare(call, Operator::LtEq, context))
        .written("a <= b"),
    scalar(">(a, b)", "Whether a is more than b.", |call, context| compare(call, Operator::Gt, context))
        .written("a > b"),
    scalar(">=(a, b)", "Whether a is at least b.", |call, context| compare(call, Operator::GtEq, context))
        .written("a >= b"),
    scalar("between(a, low, high)", "Whether a is at least low and at most high.", |mut call, context| {
        let above = compare(Call::new("between", vec![call.args[0].reused()?, call.take(1)]), Operator::GtEq, context)?;
        let below = compare(Call::new("between", vec![call.take(0), call.take(2)]), Operator::LtEq, context)?;
        Ok(boolean(above.expr.and(below.expr)))
    })
    .written("a BETWEEN low AND high"),
    scalar("in(a, b, ...)", "Whether a equals one of the values.", is_in).written("a IN (b, ...)"),
    scalar("and(BOOLEAN a, ...)", "Whether both hold.", |call, _| Ok(connect(call.exprs().collect(), Operator::And)))
        .written("a AND b"),
    scalar("or(BOOLEAN a, ...)", "Whether either holds.", |call, _| Ok(connect(call.exprs().collect(), Operator::Or)))
        .written("a OR b"),
    scalar("not(BOOLEAN a)", "The opposite.", |call, _| test(call, Expr::Not)).written("NOT a").also(&["!"]),
    scalar("isnull(a)", "Whether a is NULL; also written a IS NULL.", |call, _| test(call, Expr::IsNull)),
    scalar("isnotnull(a)", "Whether a is not NULL.", |call, _| test(call, Expr::IsNotNull)),
    scalar("istrue(BOOLEAN a)", "Whether a is true; also written a IS TRUE.", |call, _| test(call, Expr::IsTrue)),
    scalar("isnottrue(BOOLEAN a)", "Whether a is false or NULL.", |call, _| test(call, Expr::IsNotTrue)),
    scalar("isfalse(BOOLEAN a)", "Whether a is false.", |call, _| test(call, Expr::IsFalse)),
    scalar("isnotfalse(BOOLEAN a)", "Whether a is true or NULL.", |call, _| test(call, Expr::IsNotFalse)),
];

fn boolean(expr: Expr) -> Typed {
    Typed::new(expr, Boolean)
}

fn test(mut call: Call, test: fn(Box<Expr>) -> Expr) -> Result<Typed> {
    Ok(boolean(test(Box::new(call.take(0).expr))))
}

/// A balanced tree, so that a long list costs little depth.
fn connect(mut terms: Vec<Expr>, connective: Operator) -> Typed {
    if terms.len() < 2 {
        return terms.pop().map_or(Typed::boolean(connective == Operator::And), boolean);
    }
    let right = connect(terms.split_off(terms.len().div_ceil(2)), connective);
    boolean(binary_expr(connect(terms, connective).expr, connective, right.expr))
}

fn compare(mut call: Call, operator: Operator, context: &Context) -> Result<Typed> {
    let orders = !matches!(operator, Operator::Eq | Operator::NotEq | Operator::IsNotDistinctFrom);
    if orders && call.args.iter().any(|arg| arg.ty.contains(&|ty| matches!(ty, Map(..) | Union(_)))) {
        return Err(call.no_such_form());
    }
    let (fixed, adapted) =
        if call.args[1].constant().is_some() || call.args[0].constant().is_none() { (0, 1) } else { (1, 0) };
    let operand = call.take(adapted);
    call.args[adapted] = operand_for(call.ty(fixed), operand, context)?;
    call.args[fixed] = cast(call.take(fixed), &call.args[adapted].ty, context)?;
    call.args = call.args.into_iter().map(as_comparable).collect::<Result<_>>()?;
    if !orders && call.args.iter().all(|arg| matches!(arg.ty, Float | Double) && arg.constant().is_none()) {
        call.args = call.args.into_iter().map(|arg| without_negative_zero(arg, context)).collect::<Result<_>>()?;
    }
    Ok(native(call, operator, Boolean))
}

/// Converts `operand` to the type at which it is compared with a value of type `other`. That is `other` itself
/// for a constant that loses nothing by it, which leaves a column bare.
fn operand_for(other: &HiveType, operand: Typed, context: &Context) -> Result<Typed> {
    let operand = read_as(other, operand, context)?;
    let cannot_compare = || Error::numbered(WRONG_ARGUMENTS, format!("Cannot compare {other} with {}", operand.ty));
    let ty = comparison_type(other, &operand.ty).ok_or_else(cannot_compare)?;
    let ty = if ty == Void { Boolean } else { ty };
    check_type_safety(other, &operand, context)?;
    check_time_and_number(other, &operand.ty, context)?;
    let operand = cast(operand, &ty, context)?;
    if ty != *other && operand.constant().is_some() && (other.is_numeric() || *other == Date) {
        let narrowed = cast(operand.clone(), other, context)?;
        if cast(narrowed.clone(), &ty, context)? == operand {
            return Ok(narrowed);
        }
    }
    Ok(operand)
}

/// Hive reads a string constant as the type of what it is compared with.
fn read_as(other: &HiveType, operand: Typed, context: &Context) -> Result<Typed> {
    let Some(text) = operand.constant_text().filter(|_| operand.ty == String) else { return Ok(operand) };
    let read = match other {
        Char(_) => return Ok(Typed::string(text.trim_end_matches(' '))),
        Float => cast(operand.clone(), other, context)?,
        Boolean if skep_types::text::parse_boolean(text.as_bytes()).is_some() => cast(operand.clone(), other, context)?,
        _ if decimal_digits(other).is_some() && !text.contains(['e', 'E']) => {
            let places = text.trim().split_once('.').map_or(0, |(_, fraction)| fraction.len());
            cast(operand.clone(), &Decimal(38, places.min(38) as u8), context)?
        }
        _ => return Ok(operand),
    };
    Ok(if read.is_null() { operand } else { read })
}

fn check_type_safety(other: &HiveType, operand: &Typed, context: &Context) -> Result<()> {
    const SETTING: &str = "hive.strict.checks.type.safety";
    let loses_digits = |exact: &HiveType, loose: &HiveType| match exact {
        BigInt => loose.is_text() || *loose == Double,
        Decimal(..) => loose.is_text(),
        _ => false,
    };
    if loses_digits(other, &operand.ty) || loses_digits(&operand.ty, other) {
        let mode = context.settings.get("hive.mapred.mode");
        if mode.map_or(context.settings.is_on(SETTING), |mode| mode == "strict") {
            let problem = format!("Comparing {other} with {} may lose digits", operand.ty);
            return Err(Error::semantic(format!("{problem}: cast one side, or turn off {SETTING} and strict mode")));
        }
    }
    Ok(())
}

fn is_in(mut call: Call, context: &Context) -> Result<Typed> {
    let value = call.args.remove(0);
    if !value.ty.is_primitive() {
        let tests = call.args.into_iter().map(|item| Ok(equal_by_field(value.reused()?, item, context)?.expr));
        return Ok(connect(tests.collect::<Result<_>>()?, Operator::Or));
    }
    let mut lists: BTreeMap<HiveType, Vec<Expr>> = BTreeMap::new();
    for item in call.args {
        let is_text = item.ty.is_text() && item.constant().is_some_and(|text| !text.is_null());
        let item = operand_for(&value.ty, item, context)?;
        // Text that is no value of the type equals none, and does not make NOT IN unknown.
        if is_text && item.constant().is_some_and(|value| value.is_null()) {
            continue;
        }
        // A list is searched by a number's bits, which would tell -0.0 from 0.0.
        if let Some(ScalarValue::Float32(Some(0.0)) | ScalarValue::Float64(Some(0.0))) = item.constant() {
            lists.entry(item.ty.clone()).or_default().push(crate::call("negative", vec![item.clone()], context)?.expr);
        }
        lists.entry(if item.ty.is_text() { String } else { item.ty }).or_default().push(item.expr);
    }
    if lists.is_empty() {
        return Ok(boolean(value.expr.is_null().and(Typed::null(Boolean).expr)));
    }
    let tests = lists.into_iter().map(|(ty, list)| Ok(cast(value.reused()?, &ty, context)?.expr.in_list(list, false)));
    Ok(connect(tests.collect::<Result<_>>()?, Operator::Or))
}

/// `(a, b) IN ((1, 2))` means `a = 1 AND b = 2`, NULLs included.
fn equal_by_field(a: Typed, b: Typed, context: &Context) -> Result<Typed> {
    match (&a.ty, &b.ty) {
        (Struct(left), Struct(right)) if left.len() == right.len() => {
            let tests = left.iter().zip(right.iter()).map(|(left, right)| {
                Ok(equal_by_field(field(a.reused()?, &left.name)?, field(b.reused()?, &right.name)?, context)?.expr)
            });
            Ok(connect(tests.collect::<Result<_>>()?, Operator::And))
        }
        _ => compare(Call::new("in", vec![a, b]), Operator::Eq, context),
    }
}
