//! The columns that a file declares.

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef};
use parquet::arrow::parquet_to_arrow_schema;
use skep_metastore::Column;
use skep_types::{Error, HiveType, MAX_DECIMAL_PRECISION, MAX_TYPE_DEPTH, Result, StructField, Tz};
use skep_warehouse::{DataFile, OpenFile};

use crate::format::{failed, open};
use crate::orc::open_orc;
use crate::parquet::read_metadata;

/// `format` is as STORED AS names it.
pub fn columns_of_file(format: &str, file: &DataFile) -> Result<Vec<Column>> {
    let opened = Arc::new(open(file)?);
    let (name, fields) = match format {
        "orc" => ("Orc", open_orc(&opened, Tz::UTC)?.fields().to_vec()),
        "parquet" => ("Parquet", parquet_fields(&opened)?),
        _ => return Err(Error::unsupported("LIKE FILE takes PARQUET or ORC")),
    };
    if let Some(field) = fields.iter().find(|field| field.ty.contains(&|ty| *ty == HiveType::Void)) {
        return Err(Error::unsupported(format!("the file gives {} no type", field.name)));
    }
    let comment = Some(format!("Inferred from {name} file."));
    let column =
        |field: StructField| Column { name: field.name.to_lowercase(), ty: field.ty, comment: comment.clone() };
    Ok(fields.into_iter().map(column).collect())
}

pub fn parquet_fields(file: &Arc<OpenFile>) -> Result<Vec<StructField>> {
    let metadata = read_metadata(file).map_err(failed)?;
    let schema = parquet_to_arrow_schema(metadata.file_metadata().schema_descr(), None).map_err(failed)?;
    schema.fields().iter().map(|field| hive_field(field, 0)).collect()
}

fn hive_field(field: &FieldRef, depth: usize) -> Result<StructField> {
    use DataType::*;
    let no_type = || Error::unsupported(format!("no Hive type holds the {} of {}", field.data_type(), field.name()));
    let inner = |field| hive_field(field, depth + 1);
    let ty = match field.data_type() {
        _ if depth > MAX_TYPE_DEPTH => return Err(no_type()),
        Null => HiveType::Void,
        Boolean => HiveType::Boolean,
        Int8 => HiveType::TinyInt,
        Int16 | UInt8 => HiveType::SmallInt,
        Int32 | UInt16 => HiveType::Int,
        Int64 | UInt32 => HiveType::BigInt,
        UInt64 => HiveType::Decimal(20, 0),
        Float16 | Float32 => HiveType::Float,
        Float64 => HiveType::Double,
        &Decimal128(precision @ ..=MAX_DECIMAL_PRECISION, scale @ 0..) => HiveType::Decimal(precision, scale as u8),
        Utf8 => HiveType::String,
        Binary | FixedSizeBinary(_) => HiveType::Binary,
        Date32 => HiveType::Date,
        Timestamp(..) => HiveType::Timestamp,
        List(element) => HiveType::Array(inner(element)?.ty.into()),
        Map(entries, _) => match entries.data_type() {
            Struct(pair) if pair.len() == 2 => HiveType::Map(inner(&pair[0])?.ty.into(), inner(&pair[1])?.ty.into()),
            _ => return Err(no_type()),
        },
        Struct(fields) => HiveType::Struct(fields.iter().map(inner).collect::<Result<_>>()?),
        _ => return Err(no_type()),
    };
    Ok(StructField::new(field.name(), ty))
}
