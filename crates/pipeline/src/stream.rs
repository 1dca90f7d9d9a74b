//! Any input as a stream of Arrow record batches.

use std::{
    path::Path,
    sync::{
        Arc,
        mpsc::{Receiver, SyncSender, sync_channel},
    },
    thread::JoinHandle,
};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use tracecvt_model::{Append, Batch, Error, Result, Turn, Warnings, Writer};

use crate::{Options, convert::owned_paths, inputs::Inputs, run::run};

/// The table's rows, read in the background as fast as they are taken. An error ends the stream.
#[derive(Debug)]
pub struct RecordBatches {
    schema: SchemaRef,
    batches: Receiver<RecordBatch>,
    reading: Option<JoinHandle<Result<Warnings>>>,
    warnings: Vec<String>,
}

/// Opens `inputs` as the table that a conversion to Parquet would give.
pub fn read(inputs: &[impl AsRef<Path>], options: &Options) -> Result<RecordBatches> {
    let (paths, reading, pool) =
        (owned_paths(inputs), options.reading(None)?, options.thread_pool()?);
    let mut inputs = pool.install(|| Inputs::open(&paths, options, &reading))?;
    let schema = Arc::new(tracecvt_parquet::arrow_schema(inputs.contents().columns));
    let (sender, batches) = sync_channel(1);
    let (writer, options) = (Sender { schema: Arc::clone(&schema), sender }, options.clone());
    let reading = std::thread::Builder::new().spawn(move || {
        pool.install(|| Ok(run(&mut inputs, &writer, &options, &reading.temp_dir)?.warnings))
    })?;
    Ok(RecordBatches { schema, batches, reading: Some(reading), warnings: Vec::new() })
}

impl RecordBatches {
    /// The schema of every batch.
    pub fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    /// What was odd in the inputs; known once the stream has ended.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

impl Iterator for RecordBatches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        if let Ok(batch) = self.batches.recv() {
            return Some(Ok(batch));
        }
        let outcome =
            self.reading.take()?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        outcome.map(|warnings| self.warnings = warnings.lines()).err().map(Err)
    }
}

struct Sender {
    schema: SchemaRef,
    sender: SyncSender<RecordBatch>,
}

impl Writer for Sender {
    fn encode(&self, batch: &Batch, _: Turn) -> Result<Append<'_>> {
        let rows = tracecvt_parquet::record_batch(batch, &self.schema)?;
        Ok(Box::new(move || match rows.num_rows() {
            0 => Ok(()),
            _ => self.sender.send(rows).map_err(|_| Error::usage("the stream was dropped")),
        }))
    }

    fn finish(self: Box<Self>) -> Result<Warnings> {
        Ok(Warnings::default())
    }
}
