//! Bytes put aside for later: in memory at first, then in a file that has no name.

use std::{
    fs::File,
    io,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    sync::{Mutex, OnceLock},
};

use tracecvt_model::{Error, Result};

use crate::lock;

/// Small runs never touch the disk.
const MEMORY_BYTES: usize = 4 << 20;

/// Where some bytes lie in a [`Spool`].
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    start: u64,
    len: usize,
}

/// A store that any thread may add to and read from. It leaves nothing behind, even after SIGKILL.
#[derive(Debug)]
pub struct Spool {
    folder: PathBuf,
    head: Mutex<Head>,
    file: OnceLock<File>,
}

#[derive(Debug, Default)]
struct Head {
    memory: Vec<u8>,
    file_len: u64,
}

impl Spool {
    /// An empty spool that will spill into `folder`.
    pub fn new(folder: &Path) -> Self {
        Spool { folder: folder.to_owned(), head: Mutex::default(), file: OnceLock::new() }
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    /// Stores `bytes`.
    pub fn write(&self, bytes: &[u8]) -> Result<Extent> {
        let (mut head, len) = (lock(&self.head), bytes.len());
        if head.memory.len() + len < MEMORY_BYTES {
            head.memory.extend_from_slice(bytes);
            return Ok(Extent { start: (head.memory.len() - len) as u64, len });
        }
        let file = match self.file.get() {
            Some(file) => file,
            None => {
                let created =
                    tempfile::tempfile_in(&self.folder).map_err(|error| self.failed(error))?;
                self.file.get_or_init(|| created)
            }
        };
        let position = head.file_len;
        head.file_len += len as u64;
        drop(head);
        file.write_all_at(bytes, position).map_err(|error| self.failed(error))?;
        Ok(Extent { start: MEMORY_BYTES as u64 + position, len })
    }

    /// Replaces the contents of `buffer` with what was stored.
    pub fn read(&self, extent: Extent, buffer: &mut Vec<u8>) -> Result<()> {
        buffer.resize(extent.len, 0);
        match (extent.start.checked_sub(MEMORY_BYTES as u64), self.file.get()) {
            (Some(position), Some(file)) => {
                file.read_exact_at(buffer, position).map_err(|error| self.failed(error))
            }
            _ => {
                buffer.copy_from_slice(
                    &lock(&self.head).memory[extent.start as usize..][..extent.len],
                );
                Ok(())
            }
        }
    }

    fn failed(&self, error: io::Error) -> Error {
        Error::from(error)
            .in_file(format_args!("a spill file in {}", self.folder.display()))
            .with_hint("--temp-dir names another folder for spills")
    }
}
