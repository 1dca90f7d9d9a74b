//! Turns the `parquet` crate's errors, and its panics on damaged bytes, into errors of ours.

use std::{
    cell::Cell,
    fmt,
    panic::{self, AssertUnwindSafe},
    sync::Once,
};

use parquet::errors::ParquetError;
use tracecvt_model::{Error, Result};

thread_local! {
    static GUARDED: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn damaged(cause: impl fmt::Display) -> Error {
    Error::input(format!("the Parquet file is damaged: {cause}"))
}

/// Runs code of the `parquet` crate. A panic in it prints nothing; all others print as before.
pub(super) fn guarded<T>(decode: impl FnOnce() -> Result<T, ParquetError>) -> Result<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !GUARDED.get() {
                usual(info);
            }
        }));
    });
    GUARDED.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(decode));
    GUARDED.set(false);
    outcome
        .map_err(|_| damaged("it holds sizes or positions that cannot be right"))?
        .map_err(damaged)
}
