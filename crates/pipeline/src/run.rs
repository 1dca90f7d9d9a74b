//! Runs readers into a writer, deriving calls and applying the selection on the way.

use std::{path::Path, sync::Mutex};

use tracecvt_analysis::{CallFinder, EdgeCalls};
use tracecvt_flow::{lock, pump, unshare};
use tracecvt_model::{
    Append, Batch, Contents, Kind, Kinds, Reader, Result, Selection, Turn, Warnings, Writer,
};

use crate::{Options, census::Census, inputs::Inputs};

pub(crate) struct Outcome {
    pub(crate) rows: u64,
    pub(crate) warnings: Warnings,
    pub(crate) nothing_selected: Option<String>,
}

/// Gives the writer all selected rows, and leaves it to be finished.
pub(crate) fn run(
    inputs: &mut Inputs,
    writer: &dyn Writer,
    options: &Options,
    temp_dir: &Path,
) -> Result<Outcome> {
    let contents = inputs.contents();
    let selection = &options.selection;
    // A table's reader may skip events, and then a missing type proves nothing.
    let checks_styles = !options.call_styles.is_empty()
        && !contents.has_calls
        && selection.kinds.intersection(writer.kinds()).contains(Kind::Call);
    let surveys = checks_styles || !selection.is_everything();
    let run = Run { writer, selection, surveys, census: Mutex::default() };
    let mut warnings = std::mem::take(&mut inputs.warnings);
    for mut reader in inputs.readers.drain(..) {
        warnings.merge(run.read(&mut *reader, !options.call_styles.is_empty(), temp_dir)?);
    }
    let census = unshare(run.census);
    for event_type in options.call_styles.keys().filter(|_| checks_styles) {
        if census.lacks_type(*event_type) {
            warnings.note(format!("--calls names the type {event_type}, which no event has"));
        }
    }
    let nothing_selected = census.nothing_selected(&options.selection, &contents);
    nothing_selected.iter().for_each(|message| warnings.note(message));
    Ok(Outcome { rows: census.rows(), warnings, nothing_selected })
}

struct Run<'a> {
    writer: &'a dyn Writer,
    selection: &'a Selection,
    /// Whether the census notes what was read, beside counting what was selected.
    surveys: bool,
    census: Mutex<Census>,
}

/// What stands between one reader and the writer, for each of its traces.
#[derive(Clone, Copy)]
struct Stages<'a> {
    contents: &'a Contents,
    finders: &'a [CallFinder],
    edges: &'a [EdgeCalls],
}

impl Run<'_> {
    fn read(&self, reader: &mut dyn Reader, restyled: bool, temp_dir: &Path) -> Result<Warnings> {
        let contents = reader.contents();
        let mut wanted = self.selection.clone();
        wanted.kinds = wanted.kinds.intersection(self.writer.kinds());
        let traces_if = |needed: bool| {
            contents.traces.iter().filter(move |_| needed && wanted.kinds.contains(Kind::Call))
        };
        let derives_calls = !contents.has_calls || restyled && contents.whole;
        let finders: Vec<_> =
            traces_if(derives_calls).map(|trace| CallFinder::new(trace, temp_dir)).collect();
        let edges: Vec<_> =
            traces_if(wanted.has_window()).map(|trace| EdgeCalls::new(trace, temp_dir)).collect();
        reader.narrow(&if finders.is_empty() { wanted } else { all_for_calls(wanted.kinds) });

        let stages = Stages { contents: &contents, finders: &finders, edges: &edges };
        let mut warnings = pump(reader, |batch, turn| self.pass(batch, turn, stages))?;
        if restyled && !derives_calls {
            warnings.note("--calls cannot pair anew the calls of a table that is not a whole trace; they stay as they are");
        }
        let stages = Stages { contents: &contents, finders: &[], edges: &edges };
        for finder in finders {
            pump(&mut finder.into_reader()?, |batch, turn| self.pass(batch, turn, stages))?;
        }
        for held in edges {
            pump(&mut held.into_reader()?, |batch, turn| {
                self.write(batch, turn, Census::default(), None)
            })?;
        }
        Ok(warnings)
    }

    fn pass<'a>(&'a self, batch: &mut Batch, turn: Turn, stages: Stages<'a>) -> Result<Append<'a>> {
        let trace = batch.trace.as_ref().and_then(|trace| stages.contents.index_of(trace));
        let finder = trace.and_then(|index| stages.finders.get(index));
        if finder.is_some() {
            batch.calls.clear();
        }
        let gathered = finder.map(|finder| finder.gather(batch)).transpose()?;
        let mut census = Census::default();
        if self.surveys {
            census.survey(batch);
        }
        match trace.and_then(|index| stages.edges.get(index)) {
            Some(edges) => edges.select(self.selection, batch)?,
            None => self.selection.apply(batch),
        }
        self.write(batch, turn, census, gathered)
    }

    fn write<'a>(
        &'a self,
        batch: &Batch,
        turn: Turn,
        mut census: Census,
        gathered: Option<Append<'a>>,
    ) -> Result<Append<'a>> {
        census.count_selected(batch);
        let written = self.writer.encode(batch, turn)?;
        Ok(Box::new(move || {
            lock(&self.census).merge(census);
            gathered.into_iter().chain([written]).try_for_each(|append| append())
        }))
    }
}

/// Pairing needs every event, also outside the window.
fn all_for_calls(kinds: Kinds) -> Selection {
    let mut selection = Selection::default();
    selection.kinds = kinds.with(Kind::Event).without(Kind::Call);
    selection
}
