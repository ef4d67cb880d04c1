//! Hive's operators and its scalar, aggregate, window and table functions, as typed DataFusion expressions.
//!
//! A function is declared once, with a usage line, help text and a binder. The usage line gives its name, how
//! many arguments it takes and what they convert to (`signature`). The binder turns the typed arguments into one
//! of DataFusion's own expressions where that gives Hive's answer, and otherwise into a kernel of ours: a closure
//! over whole arrays (`kernel`) or over the values of one row (`rows`). DataFusion's coercion never runs, so every
//! expression's Arrow type is exactly that of its Hive type.
//!
//! Start with [`Function::bind`], then read a family such as `scalar/strings.rs`.

mod aggregate;
mod call;
mod cast;
mod error;
mod function;
mod kernel;
mod lists;
mod ordering;
mod recipe;
mod reference;
mod rows;
mod scalar;
mod signature;
mod table;
mod typed;
mod window;

pub use aggregate::{AggregateRecipe, over_any_frame};
pub use cast::{cast, explicit_cast};
pub use error::{from_datafusion, to_datafusion};
pub use function::{Arguments, Function, Kind, all, call, lookup};
pub use recipe::Recipe;
pub use reference::reference;
pub use scalar::{bucket_number, field};
pub use typed::{Context, ReadFile, Typed};
pub use window::WindowRecipe;
