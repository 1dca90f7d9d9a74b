//! The table as Arrow and as Parquet: its schema, its footer, a writer and a reader.

mod footer;
mod read;
mod record_batch;
mod schema;
mod write;

pub use footer::FOOTER_KEYS;
pub use read::{DescribeTrace, ParquetReader, is_dataset};
pub use record_batch::record_batch;
pub use schema::arrow_schema;
pub use write::{create, create_dataset};
