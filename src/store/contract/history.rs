//! The checks of a store that keeps history.

use std::time::{Duration, SystemTime};

use super::{BACKGROUND, Subject, at, blank, if_supported};
use crate::canvas::{Chunk, Rgb};
use crate::geometry::PixelPos;
use crate::pattern;
use crate::store::history::{History, Selection};

impl Subject<'_, '_> {
    fn history(&self) -> History<'_> {
        self.store().history().expect("history was supported before")
    }

    /// The selected entries, oldest first, each with its colour and then the one before.
    fn entries(&self, selection: Selection) -> Vec<(PixelPos, Rgb, Rgb)> {
        let timeline = self.history().timeline().expect("history is off, or cannot be read");
        let entries = timeline.entries(&selection).map(|it| it.expect("an entry cannot be read"));
        entries.map(|entry| (entry.pos, entry.color, entry.before)).collect()
    }

    fn assert_on(&self, expected: bool) {
        let is_on = self.history().is_on().expect("history cannot be read");
        assert_eq!(is_on, expected, "whether history is on");
    }
}

pub(super) fn every_change_is_recorded_until_history_is_cleared(subject: &mut Subject<'_, '_>) {
    let Some(history) = if_supported(subject.store().history()) else { return };
    assert!(!history.is_on().expect("history cannot be read"), "a new world has history");
    history.keep(None).expect("history cannot be turned on");
    let (pos, mut expected) = (at(-1, 0).chunk(3).pixel(7), Vec::new());
    for shade in 10..22 {
        let mut chunk = Chunk::filled(pos.chunk(), BACKGROUND);
        chunk.set_pixel(pos.index(), Rgb([shade; 3]));
        chunk.set_protected(shade % 2 == 0);
        subject.draw([chunk], shade % 3 == 0);
        expected.push((pos, Rgb([shade; 3]), expected.last().map_or(BACKGROUND, |&(_, it, _)| it)));
        if shade % 2 == 0 {
            subject.compare_across_reopening();
        }
        assert_eq!(subject.entries(Selection::default()), expected, "the entries are wrong");
    }
    subject.history().clear().expect("history cannot be cleared");
    subject.draw([pattern::art(pos.chunk(), 0)], false);
    subject.compare_across_reopening();
    subject.assert_on(false);
}

pub(super) fn large_histories_are_read_rolled_back_and_pruned(subject: &mut Subject<'_, '_>) {
    let Some(history) = if_supported(subject.store().history()) else { return };
    history.keep(None).expect("history cannot be turned on");
    let region = at(2, -3);
    let noise = || (0..96).map(|index| pattern::noise(region.chunk(index), 5));
    subject.draw(noise(), false);
    subject.compare_across_reopening();
    for chunk in noise().step_by(19) {
        let (pos, color) = (chunk.pos().pixel(9), chunk.pixel(9));
        assert_eq!(subject.entries(Selection::default().area(pos)), [(pos, color, BACKGROUND)]);
    }

    let all = Selection::default().since(SystemTime::UNIX_EPOCH);
    let number = subject.history().rollback(&all, |_| ()).expect("a rollback failed").number;
    let drawn = subject.model.insert(region, blank(region));
    subject.compare_across_reopening();
    subject.history().undo_rollback(number, |_| ()).expect("a rollback was not undone");
    subject.model.extend(drawn.map(|chunks| (region, chunks)));
    let dropped = subject.history().prune(SystemTime::now() + Duration::from_secs(60));
    assert_eq!(dropped.expect("pruning failed"), 3 * 96 * 256, "how many entries there were");
    subject.compare_across_reopening();
    subject.assert_on(true);
    assert_eq!(subject.entries(Selection::default()), [], "pruned entries are back");
}
