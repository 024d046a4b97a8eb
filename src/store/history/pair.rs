//! Shares long work with a second thread.

use std::thread;

/// Runs both, side by side if that `is_worthwhile` and a thread can be had.
pub(super) fn both<A, B: Send>(
    is_worthwhile: bool,
    first: impl FnOnce() -> A,
    second: impl Fn() -> B + Sync,
) -> (A, B) {
    thread::scope(|scope| {
        let spawn =
            || thread::Builder::new().name("chunkwire-history".into()).spawn_scoped(scope, &second);
        match (is_worthwhile.then(spawn), first()) {
            (Some(Ok(helper)), first) => {
                (first, helper.join().unwrap_or_else(|it| std::panic::resume_unwind(it)))
            }
            (_, first) => (first, second()),
        }
    })
}
