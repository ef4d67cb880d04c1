//! Conversions as expressions.

use datafusion::logical_expr::{Cast, Expr};
use skep_types::cast::{can_cast, cast_array};
use skep_types::coerce::decimal_digits;
use skep_types::time_pattern::{Dialect, Pattern};
use skep_types::{Error, HiveType, Result, Tz};

use crate::call::{Call, WRONG_ARGUMENTS};
use crate::recipe::Door;
use crate::{Context, Typed};

/// Any conversion that Hive can make. A value that does not convert becomes NULL.
pub fn cast(value: Typed, to: &HiveType, context: &Context) -> Result<Typed> {
    use HiveType::*;
    let (from, to, zone) = (value.ty.clone(), to.clone(), context.zone);
    match (&from, &to) {
        _ if from == to => Ok(value),
        // An expression such as `assert_true` must still be computed.
        (Void, _) if !matches!(value.expr, Expr::ScalarFunction(_) | Expr::Placeholder(_)) => Ok(Typed::null(to)),
        (Varchar(_) | Char(_), String) => Ok(Typed::new(value.expr, to)),
        (Varchar(short), Varchar(long)) if short < long => Ok(Typed::new(value.expr, to)),
        (Char(short), Char(long)) if short < long => Ok(Typed::new(value.expr, to)),
        _ if !can_cast(&from, &to) => Err(Error::numbered(WRONG_ARGUMENTS, format!("Cannot convert {from} to {to}"))),
        _ if value.constant().is_none() && widens(&from, &to) => Ok(widen(value.expr, to)),

        // Hive reads a whole number as milliseconds unless told otherwise, and any other number as seconds.
        (_, Timestamp) if from.is_integer() && context.settings.is_on("hive.int.timestamp.conversion.in.seconds") => {
            cast(cast(value, &Decimal(19, 0), context)?, &to, context)
        }
        _ => {
            let _binding = Door::Cast(to.clone()).enter([&value]);
            Call::new(format!("cast_to_{to}"), vec![value])
                .kernel(to.clone(), move |inputs| cast_array(&inputs.columns[0], &from, &to, zone))
        }
    }
}

/// DataFusion's own cast, which its optimizer can see through. Only for conversions that cannot fail.
pub(crate) fn widen(expr: Expr, to: HiveType) -> Typed {
    Typed::new(Expr::Cast(Cast::new(Box::new(expr), to.to_arrow())), to)
}

fn widens(from: &HiveType, to: &HiveType) -> bool {
    match (decimal_digits(from), decimal_digits(to)) {
        (Some((precision, scale)), Some((to_precision, to_scale))) if from.is_integer() || !to.is_integer() => {
            scale <= to_scale && precision - scale <= to_precision - to_scale
        }
        _ => (from.is_integer() || *from == HiveType::Float) && matches!(to, HiveType::Float | HiveType::Double),
    }
}

/// `CAST(value AS type [FORMAT pattern])`.
pub fn explicit_cast(value: Typed, to: &HiveType, format: Option<&str>, context: &Context) -> Result<Typed> {
    if let Some(format) = format {
        let _binding = Door::CastWithFormat(to.clone(), format.to_owned()).enter([&value]);
        return cast_with_format(value, to, format, context);
    }
    check_time_and_number(&value.ty, to, context)?;
    if value.ty == HiveType::Timestamp && to.is_numeric() && !matches!(to, HiveType::Decimal(..)) {
        // Only here does Hive count seconds in the session's zone, and give NULL if an integer cannot hold them.
        let instant = Typed::new(cast(value, &HiveType::TimestampLocalTz, context)?.expr, HiveType::Decimal(38, 9));
        return cast(
            if to.is_integer() { crate::call("floor", vec![instant], context)? } else { instant },
            to,
            context,
        );
    }
    cast(value, to, context)
}

pub(crate) fn check_time_and_number(a: &HiveType, b: &HiveType, context: &Context) -> Result<()> {
    const STRICT: &str = "hive.strict.timestamp.conversion";
    let mixes = (a.is_point_in_time() && b.is_numeric()) || (a.is_numeric() && b.is_point_in_time());
    if mixes && context.settings.is_on(STRICT) {
        let way_out = format!("use unix_timestamp or from_unixtime, or SET {STRICT}=false");
        return Err(Error::numbered(WRONG_ARGUMENTS, format!("Casting {a} to {b} is prohibited: {way_out}")));
    }
    Ok(())
}

fn cast_with_format(value: Typed, to: &HiveType, format: &str, context: &Context) -> Result<Typed> {
    let is_time = |ty: &HiveType| matches!(ty, HiveType::Date | HiveType::Timestamp);
    let pattern = Pattern::new(format, Dialect::Sql)?;
    let call = Call::new("cast_format", vec![value, Typed::string(format)]);
    let converted = match call.ty(0) {
        HiveType::Void => Typed::null(to.clone()),
        from if is_time(from) && to.is_text() => {
            let call = call.cast(0, &HiveType::Timestamp, context)?;
            call.map_text(move |row| pattern.print(row.wide(0)?, Tz::UTC).map(Into::into))?
        }
        from if from.is_text() && is_time(to) && pattern.identifies_a_day() => {
            call.map(move |row| Some(pattern.read(row.text(0)?)?.0))?
        }
        from if from.is_text() && is_time(to) => {
            return Err(call.error(format!("'{format}' does not give a year, month and day")));
        }
        from => {
            return Err(
                call.error(format!("FORMAT converts between text and DATE or TIMESTAMP, not from {from} to {to}"))
            );
        }
    };
    cast(converted, to, context)
}
