//! One column of some rows, decoded from whatever type it was stored as.

use std::{fmt, sync::Arc};

use bytes::Bytes;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use parquet::{
    basic::{ConvertedType, LogicalType, TimeUnit, Type},
    column::reader::ColumnReaderImpl,
    data_type::{
        BoolType, ByteArrayType, DataType, DoubleType, FixedLenByteArrayType, FloatType, Int32Type,
        Int64Type, Int96Type,
    },
    file::{metadata::ColumnChunkMetaData, serialized_reader::SerializedPageReader},
    schema::types::ColumnDescriptor,
};
use tracecvt_model::{Column, ColumnType, Error, Result, excerpt};

use super::guard::{damaged, guarded};

/// A cell is an integer, the bits of a `u64` or an `f64`, or the id of a text.
#[derive(Default)]
pub(super) struct Cells {
    /// One per row, with [`NULL`] where there is no value. Rows past its end have none either.
    values: Vec<i64>,
    /// 0 for a row without a value. Rows past its end have one.
    levels: Vec<i16>,
    texts: IndexSet<String, RandomState>,
    narrow: Vec<i32>,
}

const NULL: i64 = i64::MIN;

/// Pages of one column chunk, and which of their rows are wanted.
pub(super) struct Stored<'a> {
    pub(super) chunk: &'a ColumnChunkMetaData,
    pub(super) bytes: Bytes,
    pub(super) skip: usize,
    pub(super) rows: usize,
}

/// A value as another program may have stored it.
#[derive(Clone, Copy)]
enum Value<'a> {
    Int(i128),
    /// With the number of bits in which its type holds integers.
    Real(f64, u32),
    Text(&'a [u8]),
    Unsupported,
}

impl Cells {
    #[inline]
    pub(super) fn get(&self, row: usize) -> Option<i64> {
        let value = *self.values.get(row)?;
        (value != NULL || self.levels.get(row) != Some(&0)).then_some(value)
    }

    #[inline]
    pub(super) fn text(&self, row: usize) -> Option<&str> {
        self.get(row).map(|id| self.texts[id as usize].as_str())
    }

    /// The distinct texts, in the order of their ids.
    pub(super) fn texts(&self) -> impl Iterator<Item = &str> {
        self.texts.iter().map(String::as_str)
    }

    /// What tells the rows apart; empty if none has a value.
    pub(super) fn values(&self) -> &[i64] {
        &self.values
    }

    pub(super) fn clear(&mut self) {
        self.values.clear();
        self.levels.clear();
        self.texts.clear();
    }

    #[inline]
    pub(super) fn set(&mut self, row: usize, cell: i64) {
        if self.values.len() < row {
            self.levels.resize(self.values.len(), 1);
            self.levels.resize(row, 0);
            self.values.resize(row, NULL);
        }
        match self.values.get_mut(row) {
            Some(value) => *value = cell,
            None => self.values.push(cell),
        }
        self.levels.get_mut(row).into_iter().for_each(|level| *level = 1);
    }

    pub(super) fn id_of(&mut self, text: &[u8]) -> i64 {
        let text = String::from_utf8_lossy(text);
        self.texts
            .get_index_of(&*text)
            .unwrap_or_else(|| self.texts.insert_full(text.into_owned()).0) as i64
    }

    /// Gives all rows the value that a folder's name holds.
    pub(super) fn fill(&mut self, column: Column, text: &str, rows: usize) -> Result<()> {
        let cell = self.convert(column, Value::Text(text.as_bytes()))?;
        self.values.extend(cell.into_iter().flat_map(|cell| std::iter::repeat_n(cell, rows)));
        Ok(())
    }

    pub(super) fn decode(&mut self, column: Column, stored: &Stored<'_>) -> Result<()> {
        let descriptor = stored.chunk.column_descr();
        let (physical, meaning) = (descriptor.physical_type(), Meaning::of(descriptor));
        match (physical, column.data_type(), meaning) {
            (Type::INT64, ColumnType::Int64, Meaning::Plain) => {
                stored.read::<Int64Type>(&mut self.levels, &mut self.values)?;
            }
            (Type::INT32, ColumnType::Int32 | ColumnType::Int64, Meaning::Plain) => {
                self.narrow.clear();
                stored.read::<Int32Type>(&mut self.levels, &mut self.narrow)?;
                self.values.extend(self.narrow.iter().map(|&value| i64::from(value)));
            }
            (Type::INT64, ..) => {
                self.read::<Int64Type>(column, stored, |&int| meaning.value(int.into(), 64))?
            }
            (Type::INT32, ..) => {
                self.read::<Int32Type>(column, stored, |&int| meaning.value(int.into(), 32))?
            }
            (Type::BOOLEAN, ..) => {
                self.read::<BoolType>(column, stored, |&flag| Value::Int(flag.into()))?
            }
            (Type::DOUBLE, ..) => self.read::<DoubleType>(column, stored, |&real| {
                Value::Real(real, f64::MANTISSA_DIGITS)
            })?,
            (Type::FLOAT, ..) => {
                self.read::<FloatType>(column, stored, |&real| {
                    Value::Real(real.into(), f32::MANTISSA_DIGITS)
                })?;
            }
            (Type::BYTE_ARRAY, ..) => {
                self.read::<ByteArrayType>(column, stored, |bytes| meaning.bytes(bytes.data()))?
            }
            (Type::FIXED_LEN_BYTE_ARRAY, ..) => {
                self.read::<FixedLenByteArrayType>(column, stored, |bytes| {
                    meaning.bytes(bytes.data())
                })?;
            }
            (Type::INT96, ..) => self.read::<Int96Type>(column, stored, |_| Value::Unsupported)?,
        }
        self.spread(stored.rows);
        Ok(())
    }

    fn read<T: DataType>(
        &mut self,
        column: Column,
        stored: &Stored<'_>,
        value: impl Fn(&T::T) -> Value<'_>,
    ) -> Result<()> {
        let mut found = Vec::new();
        stored.read::<T>(&mut self.levels, &mut found)?;
        if self.levels.is_empty() {
            self.levels.resize(stored.rows, 1);
        }
        // Texts from a dictionary share their bytes, so the address spares most of the hashing.
        let mut by_address = foldhash::HashMap::default();
        let mut levels = std::mem::take(&mut self.levels);
        for (found, level) in found.iter().zip(levels.iter_mut().filter(|level| **level != 0)) {
            let cell = match value(found) {
                text @ Value::Text(bytes) => match by_address.get(&(bytes.as_ptr(), bytes.len())) {
                    Some(&cell) => cell,
                    None => *by_address
                        .entry((bytes.as_ptr(), bytes.len()))
                        .or_insert(self.convert(column, text)?),
                },
                number => self.convert(column, number)?,
            };
            *level = cell.is_some().into();
            self.values.extend(cell);
        }
        self.levels = levels;
        Ok(())
    }

    /// Moves the values, which lie side by side, to their rows.
    fn spread(&mut self, rows: usize) {
        let mut unplaced = self.values.len();
        if unplaced == 0 || unplaced == rows {
            return self.levels.clear();
        }
        self.values.resize(rows, NULL);
        for row in (0..rows).rev() {
            let present = self.levels[row] != 0;
            unplaced -= usize::from(present);
            self.values[row] = if present { self.values[unplaced] } else { NULL };
        }
    }

    fn convert(&mut self, column: Column, value: Value<'_>) -> Result<Option<i64>> {
        let holds =
            |why: &str| Error::input(format!("column `{}` holds {value}, {why}", column.name()));
        let is_text = matches!(column.data_type(), ColumnType::Text | ColumnType::Category);
        let integer = match (value, column.data_type()) {
            (Value::Unsupported, _) => {
                return Err(holds("which it cannot").with_hint("cast the column to an integer"));
            }
            (Value::Real(real, _), _) if real.is_nan() && column != Column::ValueF64 => {
                return Ok(None);
            }
            (Value::Text(text), _) if is_text => return Ok(Some(self.id_of(text))),
            (number, _) if is_text => return Ok(Some(self.id_of(number.to_string().as_bytes()))),
            (Value::Real(real, _), ColumnType::Float64) => return Ok(Some(real.to_bits() as i64)),
            (Value::Int(int), ColumnType::Float64) => {
                return Ok(Some((int as f64).to_bits() as i64));
            }
            (Value::Int(int), _) => int,
            (Value::Real(real, _), _) if real.fract() != 0.0 => {
                return Err(holds("which is not a whole number")
                    .with_hint("round the column, and cast it to an integer"));
            }
            (Value::Real(real, bits), _) if real.abs() >= (1u64 << bits) as f64 => {
                let hint = "keep the column an integer; in pandas, read with dtype_backend=\"numpy_nullable\"";
                return Err(holds("a float that is too large to be exact").with_hint(hint));
            }
            (Value::Real(real, _), _) => real as i128,
            (Value::Text(b"true"), ColumnType::Bool) => 1,
            (Value::Text(b"false"), ColumnType::Bool) => 0,
            (Value::Text(text), _) => {
                let parsed = String::from_utf8_lossy(text).trim().parse();
                return self.convert(
                    column,
                    Value::Int(parsed.map_err(|_| holds("where an integer should be"))?),
                );
            }
        };
        let cell = match column.data_type() {
            ColumnType::Int32 => i32::try_from(integer).map(i64::from),
            ColumnType::UInt64 => u64::try_from(integer).map(u64::cast_signed),
            _ => i64::try_from(integer),
        };
        cell.map(Some).map_err(|_| holds("which is out of its range"))
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Int(int) => int.fmt(f),
            Value::Real(real, _) => real.fmt(f),
            Value::Text(text) => excerpt(text).fmt(f),
            Value::Unsupported => f.write_str("dates, or times in another unit than nanoseconds"),
        }
    }
}

/// What a column's annotation makes of its stored integers or bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Meaning {
    Plain,
    Unsigned,
    Decimal { scale: i32 },
    Unsupported,
}

impl Meaning {
    pub(super) fn of(descriptor: &ColumnDescriptor) -> Meaning {
        use ConvertedType::*;
        match (descriptor.converted_type(), descriptor.logical_type_ref()) {
            (DECIMAL, _) => Meaning::Decimal { scale: descriptor.type_scale() },
            (UINT_32 | UINT_64, _) => Meaning::Unsigned,
            (
                DATE | TIME_MILLIS | TIME_MICROS | TIMESTAMP_MILLIS | TIMESTAMP_MICROS | INTERVAL,
                _,
            ) => Meaning::Unsupported,
            (_, Some(LogicalType::Time(time) | LogicalType::Timestamp(time)))
                if time.unit != TimeUnit::NANOS =>
            {
                Meaning::Unsupported
            }
            _ => Meaning::Plain,
        }
    }

    fn value(self, int: i128, bits: u32) -> Value<'static> {
        match self {
            Meaning::Plain => Value::Int(int),
            Meaning::Unsigned => Value::Int(int & ((1 << bits) - 1)),
            Meaning::Decimal { scale } => match 10i128.checked_pow(scale as u32) {
                Some(unit) if int % unit == 0 => Value::Int(int / unit),
                _ => Value::Real(int as f64 / 10f64.powi(scale), f64::MANTISSA_DIGITS),
            },
            Meaning::Unsupported => Value::Unsupported,
        }
    }

    fn bytes(self, bytes: &[u8]) -> Value<'_> {
        match (self, bytes) {
            (Meaning::Plain, _) => Value::Text(bytes),
            (_, [first, rest @ ..]) if bytes.len() <= size_of::<i128>() => self.value(
                rest.iter()
                    .fold((*first as i8).into(), |int: i128, &byte| int << 8 | i128::from(byte)),
                64,
            ),
            _ => Value::Unsupported,
        }
    }
}

impl Stored<'_> {
    /// Appends the values that are present, and a level per row if the column is optional.
    fn read<T: DataType>(&self, levels: &mut Vec<i16>, values: &mut Vec<T::T>) -> Result<()> {
        let counts = guarded(|| {
            let chunk = ColumnChunkMetaData::builder(self.chunk.column_descr_ptr())
                .set_compression(self.chunk.compression())
                .set_total_compressed_size(self.bytes.len() as i64)
                .build()?;
            let pages = SerializedPageReader::new(
                Arc::new(self.bytes.clone()),
                &chunk,
                self.skip + self.rows,
                None,
            )?;
            let mut reader = ColumnReaderImpl::<T>::new(chunk.column_descr_ptr(), Box::new(pages));
            Ok((
                reader.skip_records(self.skip)?,
                reader.read_records(self.rows, Some(levels), None, values)?.0,
            ))
        })?;
        let all_or_none = values.is_empty() || values.len() == self.rows;
        let agree =
            all_or_none || levels.iter().filter(|&&level| level != 0).count() == values.len();
        if counts == (self.skip, self.rows) && agree {
            Ok(())
        } else {
            Err(damaged("a page lacks some of its rows"))
        }
    }
}
