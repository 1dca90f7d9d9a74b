//! One Parquet file, alone or in a dataset: its footer, and which of the table's columns it has.

use std::{
    fs::File,
    io::{self, Read},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use serde::de::DeserializeOwned;
use tracecvt_flow::{Compression, Source};
use tracecvt_model::{Column, Columns, Error, Result, excerpt};

use super::{
    folder::partition_values,
    guard::{damaged, guarded},
};
use crate::footer::{
    CRC_KEY, CREATOR, FORMAT_VERSION, LAYOUT_KEY, Layout, VERSION_KEY, footer_crc,
};

const MAX_FOOTER_BYTES: u64 = 512 << 20;
/// The footer's length and `PAR1`.
const TAIL_BYTES: u64 = 8;

pub(super) struct Part {
    pub(super) name: String,
    origin: Origin,
    pub(super) size: u64,
    pub(super) metadata: ParquetMetaData,
    /// Where each of the table's columns is among the file's.
    pub(super) leaves: [Option<usize>; Column::ALL.len()],
    /// The columns that the folders' names stand for.
    pub(super) constants: Vec<(Column, String)>,
    /// Set if the file is as tracecvt wrote it.
    pub(super) seal: Option<Seal>,
}

/// A dataset may have more parts than a process may have open files.
enum Origin {
    Path(PathBuf),
    Spooled(Arc<File>),
}

pub(super) struct Seal {
    pub(super) layout: Layout,
    pub(super) footer_crc: u32,
    chunk_crcs: Vec<u8>,
}

impl Part {
    pub(super) fn open(path: &Path) -> Result<Part> {
        let name = path.display().to_string();
        Part::new(name.clone(), Origin::Path(path.to_owned())).map_err(|error| error.in_file(name))
    }

    /// A footer comes last, so what cannot seek is copied to a file first.
    pub(super) fn of_source(source: Source, temp_dir: &Path) -> Result<Part> {
        if let Some(path) = source.path().filter(|_| source.compression() == Compression::None) {
            return Part::open(path);
        }
        let name = source.name().to_owned();
        let copy = spool(source.into_stream()?, temp_dir);
        copy.and_then(|copy| Part::new(name.clone(), Origin::Spooled(Arc::new(copy))))
            .map_err(|error| error.in_file(name))
    }

    fn new(name: String, origin: Origin) -> Result<Part> {
        let file = origin.file()?;
        let size = file.metadata()?.len();
        let metadata = read_footer(&file, size)?;
        let constants = match &origin {
            Origin::Path(path) => partition_values(path),
            Origin::Spooled(_) => Vec::new(),
        };
        let leaves = [None; Column::ALL.len()];
        let mut part = Part { name, origin, size, metadata, leaves, constants, seal: None };
        part.check_version()?;
        part.seal = part.check_seal()?;
        part.find_columns()?;
        Ok(part)
    }

    pub(super) fn file(&self) -> Result<Arc<File>> {
        self.origin.file().map_err(|error| error.in_file(&self.name))
    }

    pub(super) fn is_spooled(&self) -> bool {
        matches!(self.origin, Origin::Spooled(_))
    }

    pub(super) fn constant(&self, column: Column) -> Option<&str> {
        self.constants.iter().find(|(known, _)| *known == column).map(|(_, text)| text.as_str())
    }

    pub(super) fn columns(&self) -> Columns {
        let has = |&column: &Column| {
            self.leaves[column as usize].is_some() || self.constant(column).is_some()
        };
        Column::ALL.into_iter().filter(has).collect()
    }

    pub(super) fn key(&self, key: &str) -> Option<&str> {
        let entries = self.metadata.file_metadata().key_value_metadata()?;
        entries.iter().find(|entry| entry.key == key)?.value.as_deref()
    }

    pub(super) fn json<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let parsed = self.key(key).map(serde_json::from_str).transpose();
        parsed.map_err(|error| {
            damaged(format_args!("the footer's `{key}` is unreadable ({error})"))
                .in_file(&self.name)
        })
    }

    pub(super) fn chunk_crc(&self, group: usize, leaf: usize) -> Option<u32> {
        let index = group * self.metadata.file_metadata().schema_descr().num_columns() + leaf;
        self.seal
            .as_ref()?
            .chunk_crcs
            .get(4 * index..)?
            .first_chunk()
            .copied()
            .map(u32::from_le_bytes)
    }

    fn check_version(&self) -> Result<()> {
        let Some(version) = self.key(VERSION_KEY) else { return Ok(()) };
        match version.parse::<u64>() {
            Ok(number) if number > FORMAT_VERSION.into() => {
                let cause = format!(
                    "the table has format version {number}, and this tracecvt reads up to {FORMAT_VERSION}"
                );
                Err(Error::input(cause).with_hint("a newer tracecvt reads it"))
            }
            Ok(1..) => Ok(()),
            _ => {
                Err(damaged(format_args!("its format version is {}", excerpt(version.as_bytes()))))
            }
        }
    }

    fn check_seal(&self) -> Result<Option<Seal>> {
        if !self
            .metadata
            .file_metadata()
            .created_by()
            .is_some_and(|creator| creator.starts_with(CREATOR))
        {
            return Ok(None);
        }
        let footer_crc =
            guarded(|| Ok(footer_crc(|key| self.key(key), self.metadata.row_groups())))?;
        let intact = self.key(CRC_KEY) == Some(&footer_crc.to_string());
        let layout: Option<Layout> = if intact { self.json(LAYOUT_KEY)? } else { None };
        let layout = layout.ok_or_else(|| damaged("the footer does not match its checksum"))?;
        let chunk_crcs = BASE64_STANDARD.decode(&layout.chunk_crcs).map_err(damaged)?;
        Ok(Some(Seal { layout, footer_crc, chunk_crcs }))
    }

    fn find_columns(&mut self) -> Result<()> {
        let mut others = Vec::new();
        for (leaf, descriptor) in
            self.metadata.file_metadata().schema_descr().columns().iter().enumerate()
        {
            let path = descriptor.path().parts();
            let name = path.first().map_or("", String::as_str);
            match Column::named(&name.trim().to_lowercase()) {
                Some(_) if path.len() > 1 || descriptor.max_rep_level() > 0 => {
                    return Err(Error::input(format!(
                        "column `{name}` is a list or a struct, and should be flat"
                    )));
                }
                Some(column) if self.leaves[column as usize].replace(leaf).is_some() => {
                    return Err(Error::input(format!(
                        "the table has two columns `{}`",
                        column.name()
                    )));
                }
                Some(_) => {}
                None => others.push(excerpt(name.as_bytes())),
            }
        }
        if !self.columns().contains(Column::Kind) || self.leaves.iter().all(Option::is_none) {
            let lacked = if self.columns().contains(Column::Kind) { "name" } else { "kind" };
            others.truncate(8);
            let found = if others.is_empty() {
                String::new()
            } else {
                format!("; it has {}", others.join(", "))
            };
            return Err(Error::input(format!("the table has no column `{lacked}`{found}"))
                .with_hint("a table of your own needs the columns kind, time_ns, duration_ns, rank and name"));
        }
        Ok(())
    }
}

impl Origin {
    fn file(&self) -> Result<Arc<File>> {
        match self {
            Origin::Path(path) => Ok(Arc::new(File::open(path)?)),
            Origin::Spooled(file) => Ok(Arc::clone(file)),
        }
    }
}

fn spool(mut stream: impl Read, temp_dir: &Path) -> Result<File> {
    let copy = tempfile::tempfile_in(temp_dir)
        .and_then(|mut copy| io::copy(&mut stream, &mut copy).map(|_| copy));
    copy.map_err(|error| match error.raw_os_error() {
        Some(_) => Error::from(error)
            .in_file(format_args!("a copy of the input in {}", temp_dir.display()))
            .with_hint("--temp-dir names another folder for spills"),
        None => error.into(),
    })
}

fn read_footer(file: &File, size: u64) -> Result<ParquetMetaData> {
    let (mut head, mut tail) = ([0; 4], [0; TAIL_BYTES as usize]);
    if size >= TAIL_BYTES {
        file.read_exact_at(&mut head, 0)?;
        file.read_exact_at(&mut tail, size - TAIL_BYTES)?;
    }
    let len = match (&head, tail) {
        (_, [.., b'P', b'A', b'R', b'E']) => {
            return Err(Error::input("the Parquet file is encrypted"));
        }
        (_, [a, b, c, d, b'P', b'A', b'R', b'1']) => u64::from(u32::from_le_bytes([a, b, c, d])),
        (b"PAR1", _) => return Err(Error::input("the Parquet file is cut off: it has no footer")),
        _ => return Err(Error::input("this is no Parquet file, or only the start of one")),
    };
    let start = size
        .checked_sub(len + TAIL_BYTES)
        .ok_or_else(|| damaged("its footer is longer than the file"))?;
    if len > MAX_FOOTER_BYTES {
        return Err(Error::input(format!(
            "the footer is larger than the limit of {} MiB",
            MAX_FOOTER_BYTES >> 20
        )));
    }
    let mut footer = vec![0; len as usize];
    file.read_exact_at(&mut footer, start)?;
    let metadata = guarded(|| ParquetMetaDataReader::decode_metadata(&footer))?;
    let add = |sum: u64, rows: i64| sum.checked_add(rows.try_into().ok()?);
    let rows = metadata.row_groups().iter().map(|group| group.num_rows()).try_fold(0, add);
    if rows.is_none_or(|rows| i64::try_from(rows) != Ok(metadata.file_metadata().num_rows())) {
        return Err(damaged("its row groups do not add up to its rows"));
    }
    Ok(metadata)
}
