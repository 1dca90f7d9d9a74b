//! A row group that is being read, shared by the jobs that read it.

use std::{
    fs::File,
    ops::Range,
    sync::{Arc, Mutex},
};

use parquet::{basic::Compression, file::metadata::ColumnChunkMetaData};
use tracecvt_flow::lock;
use tracecvt_model::{Column, Columns, Error, Result};

use super::{
    cells::{Cells, Stored},
    frame::Frame,
    guard::damaged,
    pages::Pages,
    part::Part,
};

/// A row group that is not open yet.
#[derive(Clone)]
pub(super) struct GroupId {
    pub(super) part: Arc<Part>,
    pub(super) index: usize,
}

impl GroupId {
    pub(super) fn all(parts: &[Arc<Part>]) -> impl Iterator<Item = GroupId> {
        parts.iter().flat_map(|part| {
            (0..part.metadata.num_row_groups())
                .map(|index| GroupId { part: Arc::clone(part), index })
        })
    }

    pub(super) fn rows(&self) -> u64 {
        self.part.metadata.row_group(self.index).num_rows() as u64
    }

    pub(super) fn chunk(&self, column: Column) -> Option<&ColumnChunkMetaData> {
        self.part.metadata.row_group(self.index).columns().get(self.part.leaves[column as usize]?)
    }

    /// Opens the group, unless it is the one in `last`.
    pub(super) fn open(&self, last: &mut Option<Arc<Group>>) -> Result<Arc<Group>> {
        let is_same = |group: &Arc<Group>| {
            Arc::ptr_eq(&group.id.part, &self.part) && group.id.index == self.index
        };
        let group = match last.take().filter(is_same) {
            Some(group) => group,
            None => Arc::new(Group {
                id: self.clone(),
                file: self.part.file()?,
                pages: Column::ALL.map(|_| Mutex::default()),
            }),
        };
        Ok(Arc::clone(last.insert(group)))
    }
}

pub(super) struct Group {
    pub(super) id: GroupId,
    file: Arc<File>,
    /// Found, and checked, by the first job that needs the column.
    pages: [Mutex<Option<Arc<Pages>>>; Column::ALL.len()],
}

impl Group {
    /// Replaces the frame's contents with some rows of the group, of which there is at least one.
    pub(super) fn load(
        &self,
        rows: &Range<u64>,
        columns: Columns,
        frame: &mut Frame,
    ) -> Result<()> {
        frame.reset((rows.end - rows.start) as usize);
        columns.iter().try_for_each(|column| {
            self.load_column(column, rows, &mut frame[column])
                .map_err(|error| error.in_file(&self.id.part.name))
        })
    }

    fn load_column(&self, column: Column, rows: &Range<u64>, cells: &mut Cells) -> Result<()> {
        let len = (rows.end - rows.start) as usize;
        let Some(chunk) = self.id.chunk(column) else {
            return self
                .id
                .part
                .constant(column)
                .map_or(Ok(()), |text| cells.fill(column, text, len));
        };
        let nulls = chunk.statistics().and_then(|statistics| statistics.null_count_opt());
        if self.id.part.seal.is_some() && nulls == Some(self.id.rows()) {
            return Ok(());
        }
        let (bytes, first_row) = self.pages(column, chunk)?.fetch(&self.file, rows)?;
        cells.decode(
            column,
            &Stored {
                chunk,
                bytes: bytes.into(),
                skip: (rows.start - first_row) as usize,
                rows: len,
            },
        )
    }

    fn pages(&self, column: Column, chunk: &ColumnChunkMetaData) -> Result<Arc<Pages>> {
        let mut pages = lock(&self.pages[column as usize]);
        if let Some(pages) = &*pages {
            return Ok(Arc::clone(pages));
        }
        let GroupId { part, index } = &self.id;
        if let Compression::BROTLI(_) | Compression::LZO = chunk.compression() {
            return Err(Error::input(
                "the table is compressed with Brotli or LZO, which tracecvt does not read",
            )
            .with_hint("write it with zstd, snappy, gzip or lz4"));
        }
        // Some writers give a dictionary that does not exist the position 0.
        let start = chunk
            .dictionary_page_offset()
            .filter(|&start| start > 0)
            .unwrap_or(chunk.data_page_offset());
        let bytes = start as u64..(start as u64).saturating_add(chunk.compressed_size() as u64);
        let crc = part.leaves[column as usize].and_then(|leaf| part.chunk_crc(*index, leaf));
        let found = match bytes.end <= part.size {
            true => Pages::find(&self.file, bytes, self.id.rows(), crc),
            false => Err(damaged("a column reaches past the file's end")),
        };
        let place = || format!("{}, row group {index}, column `{}`", part.name, column.name());
        Ok(Arc::clone(pages.insert(Arc::new(found.map_err(|error| error.in_file(place()))?))))
    }
}
