//! The host's own reads.

use chunkwire::batcher::{Event, ReadId};
use chunkwire::store::{StoreError, StoreErrorKind};
use chunkwire::{Edit, Rgb};

use crate::rig::*;

/// Each answered read, with its region's first pixel.
fn answers(rig: &mut Rig) -> Vec<(ReadId, Result<Rgb, StoreErrorKind>)> {
    let answer = |event| {
        let Event::Read { id, result, .. } = event else { return None };
        Some((id, result.map(|region| region.chunk(0).decode().pixel(0)).map_err(|it| it.kind())))
    };
    rig.events().into_iter().filter_map(answer).collect()
}

#[test]
fn reads_share_a_load_show_earlier_edits_and_pass_the_hooks_only_for_a_viewer() {
    let mut rig = Rig::new(no_cache());
    crate::hooks::hook(&mut rig, |event| event.set_cancelled(true));
    rig.edit(BOB, Edit::Erase(at(0, 0), RED));
    let [raw, ann, bob] =
        [None, Some(ANN), Some(BOB)].map(|viewer| rig.batcher.read(at(0, 0).region(), viewer));
    rig.run_jobs();
    assert_eq!(answers(&mut rig), [(raw, Ok(RED)), (ann, Ok(Rgb::WHITE)), (bob, Ok(RED))]);
    assert_eq!(rig.batcher.stats().region_loads, 1);
}

#[test]
fn a_read_outlasts_a_passing_fault_and_fails_with_damage() {
    let mut rig = Rig::plain();
    let read = rig.batcher.read(at(0, 0).region(), None);
    rig.fail_job(io_error());
    assert_eq!(answers(&mut rig), []);
    rig.advance(SAVE_DELAY);
    rig.fail_job(StoreError::new(StoreErrorKind::Damaged, "bad checksum"));
    assert_eq!(answers(&mut rig), [(read, Err(StoreErrorKind::Damaged))]);
}
