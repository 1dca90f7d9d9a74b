//! The files of a Hive-style dataset, and the columns that their folders' names stand for.

use std::{
    fs,
    path::{Path, PathBuf},
};

use tracecvt_model::{Column, Error, Result};

/// Links may form a circle.
const MAX_NESTING: usize = 16;

/// Whether `folder` holds Parquet files, itself or in folders named like `kind=state`.
pub fn is_dataset(folder: &Path) -> bool {
    folder.is_dir() && list_parts(folder).is_ok_and(|parts| !parts.is_empty())
}

/// The Parquet files in order of their paths. Engines hide their own files behind `_` and `.`.
pub(super) fn list_parts(folder: &Path) -> Result<Vec<PathBuf>> {
    let (mut parts, mut unlisted) = (Vec::new(), vec![(folder.to_owned(), 0)]);
    while let Some((folder, nesting)) = unlisted.pop() {
        let named = |error| Error::from(error).in_file(folder.display());
        for entry in fs::read_dir(&folder).map_err(named)? {
            let entry = entry.map_err(named)?;
            let (name, path) = (entry.file_name().to_string_lossy().to_lowercase(), entry.path());
            if name.starts_with(['_', '.']) {
                continue;
            }
            if !path.is_dir() {
                parts.extend(name.ends_with(".parquet").then_some(path));
            } else if name.contains('=') && nesting < MAX_NESTING {
                unlisted.push((path, nesting + 1));
            }
        }
    }
    parts.sort_unstable();
    Ok(parts)
}

/// What the folders right above a part say, such as `kind=state`.
pub(super) fn partition_values(part: &Path) -> Vec<(Column, String)> {
    let part = std::path::absolute(part).unwrap_or_default();
    let settings =
        part.ancestors().skip(1).map_while(|folder| folder.file_name()?.to_str()?.split_once('='));
    settings
        .filter(|(_, value)| !matches!(*value, "__HIVE_DEFAULT_PARTITION__" | "NULL"))
        .filter_map(|(name, value)| Some((Column::named(&name.to_lowercase())?, unescape(value))))
        .collect()
}

/// Engines write `/` as `%2F`.
fn unescape(value: &str) -> String {
    let mut pieces = value.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        match piece.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) => bytes.extend([byte].into_iter().chain(piece[2..].bytes())),
            None => bytes.extend([b'%'].into_iter().chain(piece.bytes())),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
