//! How another process makes the same kernel. A closure cannot be sent, so the call that bound it is, and is bound again.

use std::cell::RefCell;
use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::logical_expr::expr::Placeholder;
use datafusion::logical_expr::{Expr, ScalarUDF};
use serde::{Deserialize, Serialize};
use skep_types::{Error, HiveType, Packed, Result};

use crate::kernel::Kernel;
use crate::{Arguments, Context, Typed, bucket_number, cast, explicit_cast, field, from_datafusion, lookup};

/// Each way into this crate that makes kernels.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Door {
    /// The keys of WITHIN GROUP are the last of the arguments.
    Function {
        name: String,
        distinct: bool,
        ignore_nulls: bool,
        within_group: Vec<(bool, bool)>,
    },
    Cast(HiveType),
    CastWithFormat(HiveType, String),
    Field(String),
    Bucket {
        buckets: u32,
        version: u8,
    },
}

/// A call, of whose arguments only the types and the constants are kept.
pub(crate) struct Entry {
    door: Door,
    args: Vec<Typed>,
}

/// The call that made a kernel, and how many others it had made before.
pub(crate) type Origin = (Arc<Entry>, usize);

thread_local! {
    /// The innermost call that is being bound.
    static CURRENT: RefCell<Option<Frame>> = const { RefCell::new(None) };
}

struct Frame {
    entry: Arc<Entry>,
    kernels: Vec<Arc<ScalarUDF>>,
    /// The kernels of the last call within this one.
    inner_kernels: Vec<Arc<ScalarUDF>>,
}

/// While it lives, new kernels have its call as their origin. It holds the frame of the call around that one.
pub(crate) struct Binding(Option<Frame>);

impl Door {
    pub fn enter<'a>(self, args: impl IntoIterator<Item = &'a Typed>) -> Binding {
        let outline = |arg: &Typed| match arg.constant() {
            Some(_) => arg.clone(),
            None => unknown(0, arg.ty.clone()),
        };
        let entry = Entry { door: self, args: args.into_iter().map(outline).collect() };
        Binding(CURRENT.replace(Some(Frame { entry: Arc::new(entry), kernels: vec![], inner_kernels: vec![] })))
    }

    fn bind(self, mut args: Vec<Typed>, context: &Context) -> Result<Typed> {
        match self {
            Self::Function { name, distinct, ignore_nulls, within_group } => {
                let keys = args.split_off(args.len() - within_group.len()).into_iter().zip(within_group);
                let within_group = keys.map(|(key, (ascends, nulls_first))| (key, ascends, nulls_first)).collect();
                let function = lookup(&name).ok_or_else(|| Error::internal(format!("there is no function {name}")))?;
                function.bind(Arguments { values: args, distinct, ignore_nulls, within_group }, context)
            }
            Self::Cast(to) => cast(args.remove(0), &to, context),
            Self::CastWithFormat(to, format) => explicit_cast(args.remove(0), &to, Some(&format), context),
            Self::Field(name) => field(args.remove(0), &name),
            Self::Bucket { buckets, version } => bucket_number(args, buckets, version),
        }
    }
}

impl Drop for Binding {
    fn drop(&mut self) {
        let kernels = CURRENT.take().map(|frame| frame.kernels).unwrap_or_default();
        CURRENT.set(self.0.take().map(|outer| Frame { inner_kernels: kernels, ..outer }));
    }
}

/// Stands for an argument that is no constant.
fn unknown(position: usize, ty: HiveType) -> Typed {
    Typed::new(Expr::Placeholder(Placeholder::new_with_field(position.to_string(), None)), ty)
}

/// Makes a kernel as part of the call that is being bound.
pub(crate) fn with_origin(kernel: impl FnOnce(Option<Origin>) -> Kernel) -> Arc<ScalarUDF> {
    CURRENT.with_borrow_mut(|frame| {
        let origin = frame.as_ref().map(|frame| (frame.entry.clone(), frame.kernels.len()));
        let function = Arc::new(ScalarUDF::from(kernel(origin)));
        frame.iter_mut().for_each(|frame| frame.kernels.push(function.clone()));
        function
    })
}

#[derive(Serialize, Deserialize)]
pub struct Recipe {
    door: Door,
    types: Vec<HiveType>,
    /// One row, with a column for each constant that is named after its place among the arguments.
    constants: Option<Packed>,
    number: usize,
    /// What the kernel must turn out to be.
    outline: String,
}

impl Recipe {
    /// `None` for a function that is no kernel.
    pub fn of(function: &ScalarUDF) -> Result<Option<Self>> {
        let Some(kernel) = Kernel::of(function) else { return Ok(None) };
        let only_here = || Error::unsupported(format!("only the server can compute {kernel:?}"));
        // Two processes could hand out the same key.
        let origin = kernel.origin.as_ref().filter(|_| function.name() != "hive_surrogate_key");
        let (entry, number) = origin.ok_or_else(only_here)?;
        let constants = entry.args.iter().enumerate().filter_map(|(at, arg)| Some((at, arg.constant()?)));
        let constants = constants.map(|(at, value)| Ok((at.to_string(), value.to_array().map_err(from_datafusion)?)));
        let constants = constants.collect::<Result<Vec<_>>>()?;
        Ok(Some(Self {
            door: entry.door.clone(),
            types: entry.args.iter().map(|arg| arg.ty.clone()).collect(),
            constants: if constants.is_empty() { None } else { Some(Packed(RecordBatch::try_from_iter(constants)?)) },
            number: *number,
            outline: kernel.outline(),
        }))
    }

    pub fn follow(self, context: &Context) -> Result<Arc<ScalarUDF>> {
        let mut args: Vec<_> = self.types.into_iter().enumerate().map(|(at, ty)| unknown(at, ty)).collect();
        if let Some(Packed(constants)) = &self.constants {
            for (field, value) in constants.schema_ref().fields().iter().zip(constants.columns()) {
                let at: usize = field.name().parse().map_err(|_| Error::internal("a constant has no place"))?;
                args[at] = Typed::first_of(value, args[at].ty.clone())?;
            }
        }
        let _around = self.door.clone().enter([]);
        self.door.bind(args, context)?;
        let made = CURRENT.with_borrow(|frame| frame.as_ref()?.inner_kernels.get(self.number).cloned());
        made.filter(|function| Kernel::of(function).is_some_and(|kernel| kernel.outline() == self.outline))
            .ok_or_else(|| Error::unsupported(format!("only the server can compute {}", self.outline)))
    }
}
