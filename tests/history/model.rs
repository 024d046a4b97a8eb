//! Random edits, rollbacks and undos, beside a list of what happened.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use chunkwire::history::{Rollback, Selection};
use chunkwire::hub::{Hub, HubConfig};
use chunkwire::store::Worlds;
use chunkwire::{Edit, PixelPos, PixelRect, RegionStore, Rgb};
use fastrand::Rng;

use crate::{at, block_on, color, data, draw, entries, time};

/// The last would pass for a rollback if names told them apart.
const AUTHORS: [&str; 4] = ["ann", "bob", "", "rollback 1"];
/// It is far ahead, so that no time depends on the real clock.
const START: u64 = 7_000_000_000_000;

#[derive(Clone, Debug, PartialEq)]
struct Change {
    time: SystemTime,
    author: Arc<str>,
    pos: PixelPos,
    color: Rgb,
    before: Rgb,
    is_edit: bool,
}

#[derive(Default)]
struct Model {
    changes: Vec<Change>,
    pixels: BTreeMap<PixelPos, Rgb>,
    /// Each with the number of changes before it, and whether it is in force.
    rollbacks: Vec<(Selection, usize, bool)>,
}

fn selects(selection: &Selection, change: &Change) -> bool {
    (selection.authors.is_empty() || selection.authors.contains(&change.author))
        && selection.area.is_none_or(|area| area.contains(change.pos))
        && selection.since.is_none_or(|since| change.time >= since)
        && selection.until.is_none_or(|until| change.time < until)
}

impl Model {
    fn set(&mut self, time: SystemTime, author: &str, pos: PixelPos, color: Rgb, is_edit: bool) {
        let before = self.pixels.insert(pos, color).unwrap_or(Rgb::WHITE);
        if before != color {
            self.changes.push(Change { time, author: author.into(), pos, color, before, is_edit });
        }
    }

    /// Gives each pixel its newest edit that is not void, and returns how many changed.
    fn settle(&mut self, number: usize, time: SystemTime) -> u64 {
        let mut picture: BTreeMap<_, _> =
            self.pixels.keys().map(|&pos| (pos, Rgb::WHITE)).collect();
        for (index, change) in self.changes.iter().enumerate().filter(|(_, it)| it.is_edit) {
            let voids = |(selection, end, is_on): &(_, _, bool)| {
                *is_on && index < *end && selects(selection, change)
            };
            if !self.rollbacks.iter().any(voids) {
                picture.insert(change.pos, change.color);
            }
        }
        let count = self.changes.len();
        for (pos, color) in picture {
            self.set(time, &format!("rollback {number}"), pos, color, false);
        }
        (self.changes.len() - count) as u64
    }
}

/// A few pixels on either side of the edges of regions and chunks.
fn pixel(rng: &mut Rng) -> PixelPos {
    at(rng.choice([-257, -1, 0, 15, 16, 64]).unwrap(), rng.choice([-1, 0, 300]).unwrap())
}

fn selection(rng: &mut Rng, now: u64) -> Selection {
    let mut selection = Selection::default();
    while selection == Selection::default() {
        selection
            .authors
            .extend(AUTHORS.into_iter().filter(|_| rng.usize(..5) == 0).map(Arc::from));
        selection.area =
            (rng.usize(..3) == 0).then(|| PixelRect::from(pixel(rng)).union(pixel(rng).into()));
        let mut bound = || (rng.usize(..3) == 0).then(|| time(rng.u64(START..now + 9)));
        (selection.since, selection.until) = (bound(), bound());
    }
    selection
}

/// Undoes the rollback of this number, or else makes one: on the store, or in a hub.
fn roll(worlds: &Worlds, is_live: bool, undo: Option<u32>, selection: &Selection) -> Rollback {
    let (name, worlds) = ("main".parse().unwrap(), worlds.clone());
    if is_live {
        let hub =
            Hub::new(HubConfig::default().threads(1), move |name| worlds.writer(name, Rgb::WHITE))
                .unwrap();
        let world = block_on(hub.hold(name)).unwrap();
        undo.map_or_else(
            || block_on(world.rollback(selection.clone())),
            |it| block_on(world.undo_rollback(it)),
        )
        .unwrap()
    } else {
        let store = worlds.writer(name, Rgb::WHITE).unwrap();
        let history = store.history().unwrap();
        undo.map_or_else(
            || history.rollback(selection, |_| ()),
            |it| history.undo_rollback(it, |_| ()),
        )
        .unwrap()
    }
}

fn compare(store: &dyn RegionStore, model: &Model, rng: &mut Rng, now: u64) {
    let selection = if rng.bool() { Selection::default() } else { selection(rng, now) };
    let found = entries(store, &selection);
    assert!(found.is_sorted_by_key(|entry| entry.time));
    let found = found.into_iter().map(|it| {
        let (time, pos, color, before, is_edit) =
            (it.time, it.pos, it.color, it.before, it.rollback.is_none());
        Change { time, author: it.author, pos, color, before, is_edit }
    });
    let expected = model.changes.iter().filter(|change| selects(&selection, change)).cloned();
    let [found, expected] = [Vec::from_iter(found), Vec::from_iter(expected)].map(|mut changes| {
        changes.sort_by_key(|change| change.pos);
        changes
    });
    assert_eq!(found, expected, "{selection:?}");

    let then = time(rng.u64(START - 1..now + 2));
    let past = store.history().unwrap().timeline().unwrap().at(then).unwrap();
    for pos in (0..6).map(|_| pixel(rng)) {
        let last = model.changes.iter().rfind(|it| it.pos == pos && it.time <= then);
        assert_eq!(color(&past, pos), last.map_or(Rgb::WHITE, |it| it.color), "{pos} at {then:?}");
        assert_eq!(color(store, pos), *model.pixels.get(&pos).unwrap_or(&Rgb::WHITE), "{pos}");
    }
}

#[test]
fn random_edits_rollbacks_and_undos_match_the_model() {
    let mut changed = 0;
    for seed in 0..data::runs(8) {
        let (folder, mut rng, name) =
            (tempfile::tempdir().unwrap(), Rng::with_seed(seed), "main".parse().unwrap());
        let (worlds, mut model, mut now) =
            (Worlds::open(folder.path()).unwrap(), Model::default(), START);
        for _ in 0..14 {
            let store = worlds.writer(name, Rgb::WHITE).unwrap();
            store.history().unwrap().keep(None).unwrap();
            let mut edits = Vec::new();
            // The first is sure to change something.
            for index in 0..rng.usize(1..20) {
                now += rng.u64(..2)
                    * u64::from(index > 0 && model.changes.last().unwrap().time == time(now));
                let (author, pos) = (rng.choice(AUTHORS).unwrap(), pixel(&mut rng));
                let color = if index == 0 {
                    Rgb([rng.u8(..), rng.u8(..), 1])
                } else {
                    Rgb([rng.u8(253..); 3])
                };
                let is_erase = rng.usize(..25) == 0;
                let chunk = (0..=u8::MAX).map(|index| pos.chunk().pixel(index));
                chunk
                    .filter(|&it| is_erase || it == pos)
                    .for_each(|it| model.set(time(now), author, it, color, true));
                edits.push((
                    time(now),
                    author,
                    if is_erase {
                        Edit::Erase(pos.chunk(), color)
                    } else {
                        Edit::SetPixel(pos, color)
                    },
                ));
            }
            edits.chunks(rng.usize(1..9)).for_each(|edits| draw(&*store, edits));
            compare(&*store, &model, &mut rng, now);

            let selection = selection(&mut rng, now);
            let preview =
                store.history().unwrap().timeline().unwrap().preview(&selection, |_| ()).unwrap();
            drop(store);
            let undo = rng
                .choice(0..model.rollbacks.len())
                .filter(|&it| model.rollbacks[it].2 && rng.bool());
            let done = roll(&worlds, rng.bool(), undo.map(|it| it as u32 + 1), &selection);
            if let Some(index) = undo {
                model.rollbacks[index].2 = false;
            } else {
                let edits = model.changes.iter().filter(|it| it.is_edit && selects(&selection, it));
                assert_eq!((done.effect, done.effect.edits), (preview, edits.count() as u64));
                model.rollbacks.push((selection, model.changes.len(), true));
            }
            let after = model.changes.last().unwrap().time + Duration::from_millis(1);
            assert_eq!(done.number as usize, undo.map_or(model.rollbacks.len(), |it| it + 1));
            assert_eq!(
                done.effect.pixels,
                model.settle(done.number as usize, after),
                "seed {seed}"
            );
            (changed, now) = (changed + done.effect.pixels, now + 1);
            if rng.usize(..5) == 0 {
                assert!(worlds.compact(name, |_| ()).unwrap().damage.is_empty());
            }
            compare(&*worlds.reader(name).unwrap(), &model, &mut rng, now);
        }
        assert!(worlds.verify(name, |_| ()).unwrap().damage.is_empty());
    }
    assert!(changed > 1000, "{changed}");
}
