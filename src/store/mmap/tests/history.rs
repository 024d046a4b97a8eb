//! History through power losses, failed operations and damage. `tests/history` compares the outcome
//! of each kind of step with a model. Here, a step must happen wholly or not at all.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use fastrand::Rng;

use super::driver::{damage, settings};
use super::recovery::{backup, damaged_copies, run_repair};
use super::sim::{Fault, SimDisk};
use super::{BACKGROUND, TINY, open, runs};
use crate::batcher::{Batcher, BatcherConfig, Protection};
use crate::canvas::{Edit, Rgb};
use crate::geometry::{PixelPos, PixelRect};
use crate::hook::ViewerId;
use crate::store::history::{Entry, Selection};
use crate::store::mmap::MmapStore;
use crate::store::mmap::disk::Disk;
use crate::store::{RegionStore, StoreError, StoreErrorKind};

const AUTHORS: [&str; 3] = ["ann", "bob", "cy"];

fn pixels() -> impl Iterator<Item = PixelPos> {
    [-300, -1, 0, 70].into_iter().flat_map(|x| [0, 1, 200].map(|y| PixelPos::new(x, y).unwrap()))
}

/// It is far ahead, so that no time depends on the real clock.
fn time(step: usize) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(7_000_000_000 + step as u64)
}

#[derive(Clone, Debug)]
enum Step {
    Draw(SystemTime, Vec<(&'static str, PixelPos, Rgb)>),
    Rollback(u32, Selection),
    Undo(u32),
    Prune(SystemTime),
    Metadata(u8),
    Compact,
    Close,
}

fn script(seed: u64, length: usize) -> Vec<Step> {
    let (mut rng, mut made, pixels) = (Rng::with_seed(seed), 0, Vec::from_iter(pixels()));
    let mut step = |at: usize| match rng.usize(..20) * at.min(1) {
        0..12 => {
            let count = if rng.usize(..9) == 0 { 70 } else { rng.u8(1..7) };
            let edit = |index| {
                (AUTHORS[rng.usize(..3)], pixels[rng.usize(..12)], Rgb([at as u8, index, 0]))
            };
            Step::Draw(time(at), (0..count).map(edit).collect())
        }
        12..15 => {
            made += 1;
            let selection = Selection::default().since(time(rng.usize(..at)));
            Step::Rollback(
                made,
                if rng.bool() { selection.author(AUTHORS[rng.usize(..3)]) } else { selection },
            )
        }
        15 => Step::Undo(made),
        16 => Step::Prune(time(rng.usize(..at) / 2)),
        17 => Step::Metadata(rng.u8(..2)),
        18 => Step::Compact,
        _ => Step::Close,
    };
    (0..length).map(&mut step).collect()
}

/// Does a step, or what is left of it.
fn apply(store: &MmapStore, step: &Step) -> Result<(), StoreError> {
    let history = store.history()?;
    history.keep(None)?;
    history.finish_rollbacks(|_| ())?;
    match step {
        Step::Draw(time, edits) => draw(store, *time, edits),
        Step::Rollback(number, selection) => {
            if history.timeline()?.rollbacks().iter().all(|it| it.number != *number) {
                assert_eq!(history.rollback(selection, |_| ())?.number, *number);
            }
        }
        Step::Undo(number) => match history.undo_rollback(*number, |_| ()) {
            Err(error) if error.kind() != StoreErrorKind::Invalid => return Err(error),
            _ => {}
        },
        Step::Prune(time) => _ = history.prune(*time)?,
        Step::Metadata(number) => store.save_metadata(&settings(*number))?,
        Step::Compact => {
            _ = history.compact(&mut |_| ()).and_then(|_| store.0.compact(&mut |_| ()))?
        }
        Step::Close => store.0.recorder.close(store)?,
    }
    Ok(())
}

/// The Batcher tries its jobs again until they work.
fn draw(store: &MmapStore, time: SystemTime, edits: &[(&str, PixelPos, Rgb)]) {
    let (config, mut now) = (BatcherConfig::default(), Instant::now());
    let mut batcher = Batcher::new("main".parse().unwrap(), BACKGROUND, config);
    for &(author, pos, color) in edits {
        let (author, edit) = (Arc::from(author), Edit::SetPixel(pos, color));
        batcher
            .handle_edit_by(ViewerId(1), Some(&author), edit, Protection::Override, now)
            .unwrap();
    }
    batcher.flush();
    for _ in 0..9 {
        batcher.set_clock(now, time);
        while let Some(job) = batcher.poll_job() {
            batcher.handle_completion(job.run(store), now);
        }
        now += Duration::from_secs(1);
        batcher.handle_timeout(now);
    }
    assert!(batcher.is_saved());
}

#[derive(Clone, Debug, PartialEq)]
struct View {
    pixels: BTreeMap<PixelPos, Rgb>,
    /// Each pixel's, without those of rollbacks.
    edits: BTreeMap<PixelPos, Vec<Entry>>,
    in_force: Vec<u32>,
}

fn colors(store: &MmapStore) -> BTreeMap<PixelPos, Rgb> {
    let mut regions = BTreeMap::new();
    let mut color = |pos: PixelPos| {
        let region = regions.entry(pos.chunk().region());
        let region = region.or_insert_with_key(|&region| store.region(region).unwrap());
        region.decode(pos.chunk().index()).pixel(pos.index())
    };
    pixels().map(|pos| (pos, color(pos))).collect()
}

/// It checks that each pixel's entries lead one to the next, and the last to the pixel.
fn view(store: &MmapStore) -> Result<View, StoreError> {
    let mut view = View { pixels: colors(store), edits: BTreeMap::new(), in_force: Vec::new() };
    if store.history()?.is_on()? {
        let (timeline, mut last) = (store.history()?.timeline()?, BTreeMap::new());
        for entry in timeline.entries(&Selection::default()).collect::<Result<Vec<_>, _>>()? {
            assert!(last.insert(entry.pos, entry.color).is_none_or(|it| it == entry.before));
            if entry.rollback.is_none() {
                view.edits.entry(entry.pos).or_default().push(entry);
            }
        }
        assert!(last.iter().all(|(pos, color)| view.pixels[pos] == *color), "{last:?} {view:?}");
        let in_force = timeline.rollbacks().iter().filter(|it| !it.is_undone);
        view.in_force.extend(in_force.map(|it| it.number));
    }
    Ok(view)
}

/// What the next writer finds once it has finished what was cut short, and whether there was any.
fn recover(disk: &SimDisk) -> (View, bool) {
    let store = open(disk, TINY).unwrap();
    let (found, history) = (view(&store).unwrap(), store.history().unwrap());
    let was_cut = history.is_on().unwrap() && !history.finish_rollbacks(|_| ()).unwrap().is_empty();
    let found = if was_cut { view(&store).unwrap() } else { found };
    store.0.abandon();
    (found, was_cut)
}

#[test]
fn history_and_pixels_agree_after_any_power_loss() {
    let (mut states, mut cut_short) = (0, 0);
    for seed in 0..runs(3) {
        let (mut disk, mut rng) = (SimDisk::default(), Rng::with_seed(seed));
        let mut store = open(&disk, TINY).unwrap();
        for step in script(seed, 30) {
            let before = view(&store).unwrap();
            disk.0.lock().history = Some(Vec::new());
            apply(&store, &step).unwrap();
            let moments = disk.0.lock().history.take().unwrap();
            let after = view(&store).unwrap();
            if let Step::Draw(_, edits) = &step {
                let count = |view: &View| view.edits.values().flatten().count();
                assert_eq!(count(&after), count(&before) + edits.len());
            }
            for media in &moments {
                let left = media.after_power_loss(&mut rng);
                assert!(rng.usize(..6) > 0 || damage(&left).is_empty(), "{:?}", damage(&left));
                let (found, was_cut) = recover(&left);
                assert!(found == before || found == after, "seed {seed}, {step:?}: {found:?}");
                (states, cut_short) = (states + 1, cut_short + usize::from(was_cut));
            }
            let left = disk.0.lock().media.after_power_loss(&mut rng);
            assert_eq!(recover(&left), (after, false), "seed {seed}, {step:?} is not durable");
            if rng.usize(..6) == 0 {
                (store, disk) = (open(&left, TINY).unwrap(), left);
            }
        }
    }
    println!("{states} crash states, {cut_short} within a rollback");
    assert!(states > 1000 && cut_short > 100, "{states}, {cut_short}");
}

#[test]
fn a_failed_operation_neither_loses_an_entry_nor_doubles_one() {
    let mut cases = 0;
    for seed in 0..runs(1) {
        let (disk, mut rng) = (SimDisk::default(), Rng::with_seed(seed));
        let store = open(&disk, TINY).unwrap();
        for step in script(seed + 100, 24) {
            let start = |fault: Option<(usize, Fault)>| {
                let copy = disk.copy();
                let store = open(&copy, TINY).unwrap();
                // After this, the log can be appended to.
                store.save(&[]).unwrap();
                let done = copy.0.lock().operations.len();
                copy.0.lock().fault = fault.map(|(number, fault)| (done + number, fault));
                apply(&store, &step).or_else(|_| apply(&store, &step)).unwrap();
                let operations = copy.0.lock().operations.len() - done;
                copy.0.lock().fault = None;
                (copy, store, operations)
            };
            let (_, clean, operations) = start(None);
            let expected = view(&clean).unwrap();
            for number in 0..operations {
                let fault = if rng.bool() { Fault::Refused } else { Fault::Partial };
                let (copy, store, _) = start(Some((number, fault)));
                assert_eq!(view(&store).unwrap(), expected, "{step:?}, {fault:?} at {number}");
                let left = copy.0.lock().media.after_power_loss(&mut rng);
                assert_eq!(recover(&left).0, expected, "{step:?}, {fault:?} at {number}");
                store.0.abandon();
                cases += 1;
            }
            apply(&store, &step).unwrap();
        }
    }
    println!("{cases} faults");
    assert!(cases > 300, "{cases}");
}

/// A closed world with several runs and a rollback.
fn recorded() -> (SimDisk, View) {
    let disk = SimDisk::default();
    let store = open(&disk, TINY).unwrap();
    let draws = script(7, 14).into_iter().filter(|step| matches!(step, Step::Draw(..)));
    let rollback = Step::Rollback(1, Selection::default().author("bob"));
    draws.chain([rollback]).for_each(|step| apply(&store, &step).unwrap());
    let view = view(&store).unwrap();
    store.close().unwrap();
    (disk, view)
}

fn is_history(path: &std::path::Path) -> bool {
    path.extension().is_some_and(|it| it == "parquet" || it == "history")
}

fn late_edit() -> Step {
    Step::Draw(time(99), vec![("dee", PixelPos::default(), Rgb([9; 3]))])
}

#[test]
fn damaged_history_is_never_believed_and_spares_the_pixels() {
    let (sound, right) = recorded();
    let (copy, mut cases) = (backup(&sound), 0);
    damaged_copies(&sound, 211, |disk, path| {
        if !is_history(path) {
            return;
        }
        let name = path.file_name().unwrap().to_str().unwrap();
        assert!(damage(&disk).iter().any(|it| it.to_string().contains(name)), "{name}");
        let restored = disk.copy();
        assert_eq!(run_repair(&restored, Some(&copy)).unwrap().history_lost_until, None);
        assert!(damage(&restored).is_empty());
        assert_eq!(recover(&restored).0, right, "{name}");

        let store = open(&disk, TINY).unwrap();
        assert_eq!(colors(&store), right.pixels);
        match view(&store) {
            Ok(found) => assert_eq!(found, right, "{name}"),
            Err(error) => assert_eq!(error.kind(), StoreErrorKind::Damaged),
        }
        apply(&store, &late_edit()).unwrap();
        drop(store);
        let lost = run_repair(&disk, None).unwrap().history_lost_until;
        assert_eq!(lost.is_some(), name.ends_with("parquet"), "{name}");
        assert!(damage(&disk).is_empty(), "{name}: {:?}", damage(&disk));
        let store = open(&disk, TINY).unwrap();
        let timeline = store.history().unwrap().timeline().unwrap();
        assert_eq!(timeline.entries(&Selection::default().author("dee")).flatten().count(), 1);
        assert_eq!(timeline.at(time(0) - Duration::from_secs(1)).is_err(), lost.is_some());
        cases += 1;
    });
    assert!(cases > 20, "{cases}");
}

#[test]
fn a_lost_manifest_or_head_is_made_up_for() {
    let (sound, right) = recorded();
    let without = |extension: &str| {
        let disk = sound.copy();
        let lost = disk.files().into_keys().filter(|path| path.extension().unwrap() == extension);
        lost.for_each(|path| disk.remove(&path).unwrap());
        disk
    };
    for (extension, copy) in [("manifest", None), ("history", Some(backup(&sound)))] {
        let disk = without(extension);
        assert_eq!(run_repair(&disk, copy.as_ref()).unwrap().history_lost_until, None);
        assert!(damage(&disk).is_empty());
        assert_eq!(recover(&disk).0, right, "{extension}");
    }

    // Recording goes on, and deletes nothing that a repair might want.
    let disk = without("history");
    let tables = |disk: &SimDisk| disk.files().into_keys().filter(|path| is_history(path)).count();
    let (before, store) = (tables(&disk), open(&disk, TINY).unwrap());
    apply(&store, &late_edit()).unwrap();
    assert_eq!(view(&store).unwrap_err().kind(), StoreErrorKind::Damaged);
    drop(store);
    assert_eq!(tables(&disk), before + 4);
    assert!(run_repair(&disk, None).unwrap().history_lost_until.is_some());
    assert_eq!(recover(&disk).0.edits.into_values().flatten().count(), 1);
}

#[test]
fn pixels_that_a_repair_could_not_keep_get_entries() {
    let (disk, right) = recorded();
    let segments = disk.files().into_keys().filter(|path| path.extension().unwrap() == "segment");
    segments.for_each(|path| disk.remove(&path).unwrap());
    let added = run_repair(&disk, None).unwrap().history_added;
    let found = recover(&disk).0;
    let changed = pixels().filter(|pos| found.pixels[pos] != right.pixels[pos]).count();
    assert!(changed > 0 && added == changed as u64 && damage(&disk).is_empty());
}

#[test]
fn a_repair_that_runs_out_of_room_piles_nothing_up_and_hides_no_loss() {
    for extensions in [&["parquet"][..], &["parquet", "segment"]] {
        let (damaged, _) = recorded();
        for &extension in extensions {
            let mut paths = damaged.files().into_keys();
            let path = paths.find(|path| path.extension().unwrap() == extension).unwrap();
            damaged.corrupt(&path, |bytes| bytes.fill(0));
        }
        let (trial, mut cut_short) = (damaged.copy(), 0);
        let whole = run_repair(&trial, None).unwrap();
        for number in 0..trial.0.lock().operations.len() {
            let disk = damaged.copy();
            disk.0.lock().fault = Some((number, Fault::Full));
            match run_repair(&disk, None) {
                Ok(report) => {
                    assert_eq!(report.uncertain, whole.uncertain);
                    assert!(report.history_error.is_some() || damage(&disk).is_empty());
                    cut_short += usize::from(report.history_error.is_some());
                }
                Err(_) if extensions.len() == 2 => assert!(disk.files() == damaged.files()),
                Err(_) => {
                    let is_aside = |path: &_| format!("{path:?}").contains("set-aside");
                    let mut aside = disk.files().into_keys().filter(is_aside);
                    assert!(aside.all(|path| is_history(&path)), "at {number}");
                    cut_short += usize::from(disk.files() != damaged.files());
                }
            }
        }
        assert!(cut_short > 0, "{extensions:?}");
    }
}

#[test]
fn a_damaged_recent_part_is_a_known_gap() {
    let (disk, _) = recorded();
    let roomy = super::Limits { log_bytes: 1 << 20, logged_save_bytes: 1 << 20, ..TINY };
    let store = open(&disk, roomy).unwrap();
    for (at, author) in [(50, "marked"), (60, "later")] {
        let edit = (author, PixelPos::new(0, 1).unwrap(), Rgb([at; 3]));
        apply(&store, &Step::Draw(time(at.into()), vec![edit])).unwrap();
    }
    store.0.abandon();
    let log = disk.files().into_keys().find(|path| path.extension().unwrap() == "log").unwrap();
    disk.corrupt(&log, |bytes| {
        let at = bytes.windows(6).position(|it| it == b"marked").unwrap();
        bytes[at] ^= 1;
    });
    assert!(!damage(&disk).is_empty());
    let store = open(&disk, TINY).unwrap();
    assert_eq!(colors(&store)[&PixelPos::new(0, 1).unwrap()], Rgb([60; 3]));
    let (history, all) = (store.history().unwrap(), Selection::default().area(PixelRect::WORLD));
    assert_eq!(history.rollback(&all, |_| ()).unwrap_err().kind(), StoreErrorKind::Damaged);
    history.prune(time(61)).unwrap();
    assert!(view(&store).unwrap().edits.is_empty() && damage(&disk).is_empty());
}

#[test]
fn a_timeline_keeps_the_runs_that_are_replaced_under_it() {
    let (disk, right) = recorded();
    let store = open(&disk, TINY).unwrap();
    let (history, all) = (store.history().unwrap(), Selection::default());
    let timeline = history.timeline().unwrap();
    history.prune(time(99)).unwrap();
    let edits = timeline.entries(&all).map(Result::unwrap).filter(|it| it.rollback.is_none());
    assert_eq!(edits.count(), right.edits.values().flatten().count());
    drop(timeline);
    store.close().unwrap();
    assert_eq!(disk.files().keys().filter(|path| is_history(path)).count(), 2);
}
