//! Window functions.

mod pinned;

use std::sync::Arc;

use datafusion::common::ScalarValue;
use datafusion::functions_window::cume_dist::cume_dist_udwf;
use datafusion::functions_window::lead_lag::{lag_udwf, lead_udwf};
use datafusion::functions_window::nth_value::{first_value_udwf, last_value_udwf, nth_value_udwf};
use datafusion::functions_window::ntile::ntile_udwf;
use datafusion::functions_window::rank::{dense_rank_udwf, percent_rank_udwf, rank_udwf};
use datafusion::functions_window::row_number::row_number_udwf;
use datafusion::logical_expr::expr::{NullTreatment, WindowFunction};
use datafusion::logical_expr::{Expr, WindowUDF, lit};
use skep_types::HiveType::*;
use skep_types::Result;

use crate::aggregate::hypothetical_rank;
use crate::call::Call;
use crate::cast::widen;
use crate::function::{Family, Kind::Window, declare};
use crate::{Context, Typed, cast};
pub use pinned::WindowRecipe;
use pinned::pinned;

pub(crate) const FAMILY: Family = (
    "Window functions",
    &[
        declare(Window, "row_number()", "The row's place in its partition, from 1.", |_, _| {
            Ok(widen(over(row_number_udwf(), vec![], false), Int))
        }),
        declare(
            Window,
            "rank([a, ...]) [WITHIN GROUP (ORDER BY key, ...)]",
            "One more than the number of rows that sort before this one. WITHIN GROUP makes it an aggregate, which \
             ranks a row of constants.",
            |call, context| ranking(call, widen(over(rank_udwf(), vec![], false), Int), context),
        ),
        declare(
            Window,
            "dense_rank([a, ...]) [WITHIN GROUP (ORDER BY key, ...)]",
            "A rank that leaves no gaps after ties.",
            |call, context| ranking(call, widen(over(dense_rank_udwf(), vec![], false), Int), context),
        ),
        declare(
            Window,
            "percent_rank([a, ...]) [WITHIN GROUP (ORDER BY key, ...)]",
            "The rank, scaled to run from 0 to 1.",
            |call, context| ranking(call, Typed::new(over(percent_rank_udwf(), vec![], false), Double), context),
        ),
        declare(
            Window,
            "cume_dist([a, ...]) [WITHIN GROUP (ORDER BY key, ...)]",
            "The share of rows that sort no later than this one.",
            |call, context| ranking(call, Typed::new(over(cume_dist_udwf(), vec![], false), Double), context),
        ),
        declare(Window, "ntile(INTEGER n)", "Which of n nearly equal groups the row falls in, from 1.", |call, _| {
            Ok(widen(over(ntile_udwf(), vec![lit(at_least(1, &call, 0)?)], false), Int))
        }),
        declare(
            Window,
            "lag(a[, INTEGER n, default]) [IGNORE NULLS]",
            "The value n rows earlier (1 unless given), or the default if there is no such row.",
            |call, context| shifted(call, lag_udwf(), context),
        ),
        declare(
            Window,
            "lead(a[, INTEGER n, default]) [IGNORE NULLS]",
            "The value n rows later (1 unless given), or the default if there is no such row.",
            |call, context| shifted(call, lead_udwf(), context),
        ),
        declare(
            Window,
            "first_value(a[, BOOLEAN skip_nulls]) [IGNORE NULLS]",
            "The frame's first value.",
            |call, _| at_edge(call, first_value_udwf()),
        ),
        declare(Window, "last_value(a[, BOOLEAN skip_nulls]) [IGNORE NULLS]", "The frame's last value.", |call, _| {
            at_edge(call, last_value_udwf())
        }),
        declare(Window, "nth_value(a, INTEGER n) [IGNORE NULLS]", "The frame's nth value, from 1.", |mut call, _| {
            let (place, Typed { expr, ty }) = (at_least(1, &call, 1)?, call.take(0));
            Ok(Typed::new(over(nth_value_udwf(), vec![expr, lit(place)], call.ignore_nulls), ty))
        }),
    ],
);

fn over(function: Arc<WindowUDF>, args: Vec<Expr>, ignore_nulls: bool) -> Expr {
    // Those that only count rows have nothing to lose.
    let function = if args.is_empty() { function } else { pinned(function, ignore_nulls) };
    let mut node = WindowFunction::new(function, args);
    node.params.null_treatment = ignore_nulls.then_some(NullTreatment::IgnoreNulls);
    node.into()
}

fn ranking(call: Call, over_window: Typed, context: &Context) -> Result<Typed> {
    if call.within_group.is_empty() { Ok(over_window) } else { hypothetical_rank(call, context) }
}

fn at_least(least: i64, call: &Call, position: usize) -> Result<i64> {
    let count = call.constant_integer(position)?;
    if !(least..=i32::MAX.into()).contains(&count) {
        return Err(call.error(format!("{count} is not between {least} and {}", i32::MAX)));
    }
    Ok(count)
}

fn shifted(call: Call, function: Arc<WindowUDF>, context: &Context) -> Result<Typed> {
    let mut call = call.or_default(1, Typed::int(1)).or_default(2, Typed::null(Void));
    let distance = lit(at_least(0, &call, 1)?);
    let ty = [call.ty(0), call.ty(2)].into_iter().find(|ty| **ty != Void).unwrap_or(&String).clone();
    let (value, default) = (cast(call.take(0), &ty, context)?.expr, cast(call.take(2), &ty, context)?);
    if default.constant().is_some() {
        return Ok(Typed::new(over(function, vec![value, distance, default.expr], call.ignore_nulls), ty));
    }
    // DataFusion takes only a constant default. Shifting a value that is never NULL shows whether the row exists.
    let marker = if call.ignore_nulls { value.clone() } else { value.clone().is_null() };
    let exists = over(function.clone(), vec![marker, distance.clone()], call.ignore_nulls).is_not_null();
    let found = Typed::new(over(function, vec![value, distance], call.ignore_nulls), ty);
    crate::call("if", vec![Typed::new(exists, Boolean), found, default], context)
}

fn at_edge(call: Call, function: Arc<WindowUDF>) -> Result<Typed> {
    let mut call = call.or_default(1, Typed::boolean(false));
    let Some(&ScalarValue::Boolean(Some(skips_nulls))) = call.args[1].constant() else {
        return Err(call.not_constant(1, "BOOLEAN"));
    };
    let Typed { expr, ty } = call.take(0);
    Ok(Typed::new(over(function, vec![expr], skips_nulls || call.ignore_nulls), ty))
}
