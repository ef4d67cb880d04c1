//! Tells the scans under a join which integer keys its build side has, as a bitmap.
//!
//! DataFusion's own filter hashes each row and looks it up in the join's table, which costs about as much as the join.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{is_null, or_kleene};
use arrow::datatypes::{DataType, Date32Type, Int32Type, Int64Type, Schema};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{NullEquality, ScalarValue};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{ColumnarValue, Operator as Comparison};
use datafusion::physical_expr::expressions::{BinaryExpr, DynamicFilterPhysicalExpr, lit};
use datafusion::physical_expr::{PhysicalExpr, PhysicalExprRef, conjunction};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::TryStreamExt;
use skep_formats::Values;

use crate::PortableOperator;
use crate::operator::{self, Operator};

/// Keys of a wider range share bits, so a few rows pass that the join then drops.
const BITS_PER_KEY: u64 = 32;
/// This much stays in the processor's cache.
const CHEAP_BYTES: u64 = 1 << 18;

pub fn filter_by_key_sets(plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
    let take_over = |node: Arc<dyn ExecutionPlan>| {
        let join = node.downcast_ref::<HashJoinExec>();
        let Some((join, collector)) = join.and_then(|join| Some((join, KeyCollector::of(join)?))) else {
            return Ok(Transformed::no(node));
        };
        let inputs = vec![operator::physical(Arc::new(collector), join.left().clone()), join.right().clone()];
        join.builder().reset_state().with_new_children(inputs)?.build_exec().map(Transformed::yes)
    };
    plan.transform_up(take_over).data()
}

/// Watches a join's build side go by, and sets the join's filter at its end.
#[derive(Debug)]
pub struct KeyCollector {
    /// Each key on the build side and then on the probe side, and last the join's filter.
    pub values: Values,
    pub nulls_match: bool,
}

impl KeyCollector {
    fn of(join: &HashJoinExec) -> Option<Self> {
        let is_integer = |(key, _): &&(PhysicalExprRef, _)| {
            matches!(key.data_type(&join.left().schema()), Ok(DataType::Int32 | DataType::Int64 | DataType::Date32))
        };
        let (build, probe) = (join.left().schema(), join.right().schema());
        let keys = join.on().iter().filter(is_integer).cloned();
        let mut values: Values =
            keys.flat_map(|(left, right)| [(left, build.clone()), (right, probe.clone())]).collect();
        if values.is_empty() || *join.partition_mode() != PartitionMode::CollectLeft {
            return None;
        }
        values.push((join.dynamic_expressions_produced().pop()?, probe));
        Some(Self { values, nulls_match: join.null_equality() == NullEquality::NullEqualsNull })
    }

    /// On the build side and on the probe side.
    fn keys(&self) -> impl ExactSizeIterator<Item = (&PhysicalExprRef, &PhysicalExprRef)> {
        self.values.as_chunks().0.iter().map(|[(build, _), (probe, _)]| (build, probe))
    }

    pub fn publish(&self, columns: Vec<Vec<ArrayRef>>, memory: &MemoryReservation) -> Result<()> {
        let mut conditions = Vec::new();
        for ((_, probe), arrays) in self.keys().zip(columns) {
            let keeps_nulls = self.nulls_match && arrays.iter().any(|array| array.null_count() > 0);
            let set = Arc::new(KeySet::of(&arrays, memory.new_empty()));
            let bounds = [(Comparison::GtEq, set.least), (Comparison::LtEq, set.greatest)];
            // The bounds are for skipping row groups.
            for (comparison, bound) in bounds.into_iter().filter(|_| !keeps_nulls && set.least <= set.greatest) {
                let bound = match arrays[0].data_type() {
                    DataType::Int32 => ScalarValue::Int32(Some(bound as i32)),
                    DataType::Date32 => ScalarValue::Date32(Some(bound as i32)),
                    _ => ScalarValue::Int64(Some(bound)),
                };
                conditions.push(Arc::new(BinaryExpr::new(probe.clone(), comparison, lit(bound))) as PhysicalExprRef);
            }
            let is_empty = set.least > set.greatest && !keeps_nulls;
            let member = InKeySet { key: probe.clone(), set, keeps_nulls };
            conditions.insert(0, if is_empty { lit(false) } else { Arc::new(member) });
        }
        let filter = self.values.last().and_then(|(filter, _)| filter.downcast_ref::<DynamicFilterPhysicalExpr>());
        filter.map_or(Ok(()), |filter| filter.update(conjunction(conditions)))
    }
}

impl Operator for KeyCollector {
    fn name(&self) -> &'static str {
        "KeySetExec"
    }

    fn portable(&self) -> Option<(PortableOperator, Values)> {
        Some((PortableOperator::KeySet { nulls_match: self.nulls_match }, self.values.clone()))
    }

    fn execute(
        self: Arc<Self>,
        input: &Arc<dyn ExecutionPlan>,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let memory = MemoryConsumer::new(self.name()).register(context.memory_pool());
        let columns = vec![Vec::new(); self.keys().len()];
        let start = (input.execute(partition, context)?, columns, self, memory);
        let batches = futures::stream::try_unfold(start, async |(mut input, mut columns, collector, memory)| {
            let Some(batch) = input.try_next().await? else {
                return collector.publish(columns, &memory).map(|()| None);
            };
            for ((key, _), arrays) in collector.keys().zip(&mut columns) {
                arrays.push(key.evaluate(&batch)?.into_array(batch.num_rows())?);
            }
            Ok(Some((batch, (input, columns, collector, memory))))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(input.schema(), batches)))
    }
}

/// Runs `$work` with the values of an array of keys as a slice of `i32` or of `i64`.
macro_rules! with_keys {
    ($array:expr, $values:ident => $work:expr) => {
        if let Some(array) = $array.as_primitive_opt::<Int64Type>() {
            let $values = &array.values()[..];
            $work
        } else {
            let days = || &$array.as_primitive::<Date32Type>().values()[..];
            let $values = $array.as_primitive_opt::<Int32Type>().map_or_else(days, |array| &array.values()[..]);
            $work
        }
    };
}

fn for_each_key(arrays: &[ArrayRef], mut visit: impl FnMut(i64)) {
    for array in arrays {
        with_keys!(array, values => match array.nulls() {
            Some(nulls) => nulls.valid_indices().for_each(|at| visit(widened(values[at]))),
            None => values.iter().for_each(|value| visit(widened(*value))),
        });
    }
}

fn widened(key: impl Into<i64>) -> i64 {
    key.into()
}

struct KeySet {
    least: i64,
    greatest: i64,
    marks: Marks,
    _memory: MemoryReservation,
}

enum Marks {
    /// One for each key of the range, and a last one for all others. This is the quicker to look up.
    Bytes(Vec<u8>),
    /// As many words as some power of two.
    Bits(Vec<u64>),
}

impl KeySet {
    fn of(arrays: &[ArrayRef], memory: MemoryReservation) -> Self {
        let (mut least, mut greatest) = (i64::MAX, i64::MIN);
        for_each_key(arrays, |key| (least, greatest) = (least.min(key), greatest.max(key)));
        let range = if least <= greatest { greatest.abs_diff(least) } else { 0 };
        let marks = if range < CHEAP_BYTES {
            let mut bytes = vec![0; range as usize + 2];
            for_each_key(arrays, |key| bytes[key.abs_diff(least) as usize] = 1);
            Marks::Bytes(bytes)
        } else {
            let keys: u64 = arrays.iter().map(|array| array.len() as u64).sum();
            let bits = range.min((8 * CHEAP_BYTES).max(keys * BITS_PER_KEY));
            let mut length = (bits as usize / 64 + 1).next_power_of_two();
            // With fewer bits more keys share one, which costs only time.
            while length > CHEAP_BYTES as usize / 8 && memory.try_resize(8 * length).is_err() {
                length /= 2;
            }
            let mut words = vec![0; length];
            let last = words.len() - 1;
            for_each_key(arrays, |key| {
                words[(key.abs_diff(least) / 64) as usize & last] |= 1 << (key.abs_diff(least) % 64)
            });
            Marks::Bits(words)
        };
        Self { least, greatest, marks, _memory: memory }
    }

    fn members(&self, keys: &[impl Into<i64> + Copy]) -> BooleanBuffer {
        let (least, range) = (self.least, self.greatest.wrapping_sub(self.least) as u64);
        let offset = |key| widened(key).wrapping_sub(least) as u64;
        match &self.marks {
            Marks::Bytes(bytes) if let Some(last) = bytes.len().checked_sub(1) => {
                packed(keys, |key| bytes[(offset(key) as usize).min(last)])
            }
            Marks::Bits(words) if let Some(last) = words.len().checked_sub(1) => packed(keys, |key| {
                let at = offset(key);
                (words[(at / 64) as usize & last] >> (at % 64)) as u8 & u8::from(at <= range)
            }),
            _ => BooleanBuffer::new_unset(keys.len()),
        }
    }
}

/// `mark` gives 0 or 1.
fn packed<T: Copy>(keys: &[T], mark: impl Fn(T) -> u8) -> BooleanBuffer {
    let byte = |eight: &[T]| eight.iter().rev().fold(0, |byte: u8, key| byte * 2 + mark(*key));
    let (eights, rest) = keys.as_chunks::<8>();
    let mut bytes = Vec::with_capacity(eights.len() + 1);
    bytes.extend(eights.iter().map(|eight| byte(eight)));
    bytes.push(byte(rest));
    BooleanBuffer::new(bytes.into(), 0, keys.len())
}

impl fmt::Debug for KeySet {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "keys from {} to {}", self.least, self.greatest)
    }
}

/// True for every key of the set, and for few others.
#[derive(Clone, Debug)]
struct InKeySet {
    key: PhysicalExprRef,
    set: Arc<KeySet>,
    keeps_nulls: bool,
}

impl PartialEq for InKeySet {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.set, &other.set) && self.key.eq(&other.key)
    }
}

impl Eq for InKeySet {}

impl Hash for InKeySet {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key.hash(state);
    }
}

impl fmt::Display for InKeySet {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} IN {:?}", self.key, self.set)
    }
}

impl PhysicalExpr for InKeySet {
    fn data_type(&self, _: &Schema) -> Result<DataType> {
        Ok(DataType::Boolean)
    }

    fn nullable(&self, _: &Schema) -> Result<bool> {
        Ok(true)
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<ColumnarValue> {
        let keys = self.key.evaluate(batch)?.into_array(batch.num_rows())?;
        let found = BooleanArray::new(with_keys!(keys, values => self.set.members(values)), keys.nulls().cloned());
        Ok(ColumnarValue::Array(Arc::new(if self.keeps_nulls { or_kleene(&found, &is_null(&keys)?)? } else { found })))
    }

    fn children(&self) -> Vec<&PhysicalExprRef> {
        vec![&self.key]
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<PhysicalExprRef>) -> Result<PhysicalExprRef> {
        Ok(Arc::new(Self { key: children.remove(0), ..Self::clone(&self) }))
    }

    fn fmt_sql(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{self}")
    }
}
