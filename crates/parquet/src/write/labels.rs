//! The event columns that come from what the `.pcf` says of a value.

use std::rc::Rc;

use foldhash::HashMap;
use tracecvt_model::{Column, EventType, Events, Pair, Trace};

use super::{
    draft::{Section, Values, text_key},
    encodings::{Bits, Ids},
};

pub(super) fn add_event_labels<'a>(section: &mut Section<'a>, events: &Events, trace: &'a Trace) {
    let declared: Vec<_> =
        events.types().iter().map(|event_type| trace.labels.types.get(event_type)).collect();
    add_labels(section, events.pairs(), &declared);
    if declared.iter().flatten().any(|known| known.precision.is_some()) {
        let reals =
            events.pairs().iter().map(|pair| declared[pair.type_index()]?.real(pair.value()));
        section.add_optional(
            Column::ValueF64,
            reals.map(|real| Some(real?.to_bits() as i64)),
            Values::bits,
        );
    }
}

fn add_labels<'a>(section: &mut Section<'a>, pairs: &[Pair], declared: &[Option<&'a EventType>]) {
    let has_labels: Vec<bool> =
        declared.iter().map(|known| known.is_some_and(|known| !known.values.is_empty())).collect();
    // Labelled types alternate with counters, so they are picked out without a branch.
    let (mut candidates, mut count) = (vec![0u32; pairs.len() + 1], 0);
    for (row, pair) in pairs.iter().enumerate() {
        candidates[count] = row as u32;
        count += usize::from(has_labels[pair.type_index()]);
    }
    let (mut present, mut keys, mut ids) =
        (Bits::zeros(pairs.len()), Vec::new(), Vec::with_capacity(count));
    let mut id_of_pair = HashMap::<u128, Option<u32>>::default();
    for &row in &candidates[..count] {
        let pair = pairs[row as usize];
        // A value has 65 bits.
        let identity = (pair.type_index() as u128) << 65 | pair.value() as u128 & ((1 << 65) - 1);
        let id = id_of_pair.get(&identity).copied().unwrap_or_else(|| {
            let label =
                declared[pair.type_index()].and_then(|known| known.values.get(&pair.value()));
            keys.extend(label.map(text_key));
            let id = label.map(|_| keys.len() as u32 - 1);
            id_of_pair.insert(identity, id);
            id
        });
        if let Some(id) = id {
            present.set(row as usize);
            ids.push(id);
        }
    }
    section.add_where(Column::Label, present, ids.len(), || Values::Keyed {
        keys,
        ids: Rc::new(Ids::each(ids)),
    });
}
