//! The event types that show the columns of log and pvar rows, and the labels of their values.

use std::{io::Write, path::Path};

use foldhash::HashMap;
use indexmap::IndexMap;
use tracecvt_flow::{Extent, Spool};
use tracecvt_model::Result;

use super::pcf::{write_types, write_value};

/// Past this, a text that comes again gets a second value, so that memory stays flat.
const MAX_REMEMBERED_BYTES: usize = 16 << 20;
/// What a remembered text takes beside its letters.
const ENTRY_BYTES: usize = 96;

#[derive(Default)]
struct RowType {
    last_value: i64,
    remembered: HashMap<String, i64>,
    /// The lines of its `VALUES`: the earlier ones in the spool, the rest here.
    spooled: Vec<Extent>,
    recent: Vec<u8>,
}

pub(super) struct RowTypes {
    first_type: i64,
    /// By label, in order of first use.
    types: IndexMap<String, RowType>,
    remembered_bytes: usize,
    spool: Spool,
}

impl RowTypes {
    pub(super) fn new(first_type: i64, temp_dir: &Path) -> Self {
        RowTypes {
            first_type,
            types: IndexMap::new(),
            remembered_bytes: 0,
            spool: Spool::new(temp_dir),
        }
    }

    /// The type with this label.
    pub(super) fn number(&mut self, label: &str) -> i64 {
        let known = self.types.get_index_of(label);
        let index =
            known.unwrap_or_else(|| self.types.insert_full(label.to_owned(), RowType::default()).0);
        self.first_type + index as i64
    }

    /// A value of `event_type` whose label is `text`.
    pub(super) fn value(&mut self, event_type: i64, text: &str) -> Result<i64> {
        let known = &mut self.types[(event_type - self.first_type) as usize];
        if let Some(&value) = known.remembered.get(text) {
            return Ok(value);
        }
        known.last_value += 1;
        let value = known.last_value;
        known.remembered.insert(text.to_owned(), value);
        write_value(value.into(), text, &mut known.recent)?;
        self.remembered_bytes += 2 * text.len() + ENTRY_BYTES;
        if self.remembered_bytes > MAX_REMEMBERED_BYTES {
            self.forget()?;
        }
        Ok(value)
    }

    /// Types with few values, such as names and severities, keep one value for each.
    fn forget(&mut self) -> Result<()> {
        const FEW: usize = 4096;
        let is_short = |text: &String| text.len() < 256;
        for known in self.types.values_mut().filter(|known| !known.recent.is_empty()) {
            known.spooled.push(self.spool.write(&std::mem::take(&mut known.recent))?);
            if known.remembered.len() > FEW || !known.remembered.keys().all(is_short) {
                known.remembered = HashMap::default();
            }
        }
        self.remembered_bytes = 0;
        Ok(())
    }

    pub(super) fn write(&self, out: &mut dyn Write) -> Result<()> {
        let mut lines = Vec::new();
        for ((label, known), event_type) in self.types.iter().zip(self.first_type..) {
            write_types([(event_type, label.as_str())], None, out)?;
            if known.last_value > 0 {
                writeln!(out, "VALUES")?;
            }
            for &extent in &known.spooled {
                self.spool.read(extent, &mut lines)?;
                out.write_all(&lines)?;
            }
            out.write_all(&known.recent)?;
        }
        Ok(())
    }
}
