//! A batch as an Arrow record batch, for programs that use the library.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, DictionaryArray, Float64Array, Int32Array, Int64Array, RecordBatch,
    StringArray, UInt64Array, types::Int32Type,
};
use arrow_schema::SchemaRef;
use tracecvt_model::{Batch, Column, ColumnType, Error, Facts, Result};

/// The rows of `batch` in a schema that [`arrow_schema`](crate::arrow_schema) made.
pub fn record_batch(batch: &Batch, schema: &SchemaRef) -> Result<RecordBatch> {
    let mut facts = Facts::default();
    batch.for_each_row(|row| facts.push(row));
    let columns = schema.fields().iter().filter_map(|field| Column::named(field.name()));
    RecordBatch::try_new(Arc::clone(schema), columns.map(|column| array(&facts, column)).collect())
        .map_err(Error::usage)
}

fn array(facts: &Facts, column: Column) -> ArrayRef {
    let (ints, texts) =
        (facts.rows().map(|row| row.int(column)), facts.rows().map(|row| row.text(column)));
    match column.data_type() {
        ColumnType::Int32 => Arc::new(Int32Array::from_iter(ints.map(|int| Some(int? as i32)))),
        ColumnType::Int64 => Arc::new(Int64Array::from_iter(ints)),
        ColumnType::UInt64 => Arc::new(UInt64Array::from_iter(ints.map(|bits| Some(bits? as u64)))),
        ColumnType::Float64 => {
            Arc::new(Float64Array::from_iter(ints.map(|bits| Some(f64::from_bits(bits? as u64)))))
        }
        ColumnType::Bool => {
            Arc::new(BooleanArray::from_iter(facts.rows().map(|row| Some(row.incomplete()))))
        }
        ColumnType::Category => Arc::new(DictionaryArray::<Int32Type>::from_iter(texts)),
        ColumnType::Text => Arc::new(StringArray::from_iter(texts)),
    }
}
