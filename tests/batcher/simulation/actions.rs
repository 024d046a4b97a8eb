//! What viewers and the host do to the Batcher.

use chunkwire::batcher::{Event, Protection, Refusal, RequestError};
use chunkwire::{ChunkPos, ChunkRect, RegionPos, RegionRect, ViewerId};

use super::model::{self, Change, Op};
use super::monitor::Monitor;
use super::{Simulation, Viewer};

#[derive(Clone, Debug)]
pub enum Action {
    Ask(ChunkPos),
    AskBatch(Vec<ChunkPos>),
    AskTiles(RegionRect),
    Edit(ChunkPos, Change, bool),
}

impl Simulation {
    pub fn join(&mut self) {
        if self.viewers.len() < 5 {
            self.last_id += 1;
            let id = ViewerId(self.last_id);
            if self.rng.u8(..3) == 0 {
                self.fog.0.lock().insert(id, 0);
                self.count("fog");
            }
            self.batcher.add_viewer(id);
            let (browser, pipe, held) = Default::default();
            self.viewers.insert(
                id,
                Viewer {
                    monitor: Monitor::new(id, self.limits.nearby),
                    browser,
                    pipe,
                    held,
                    slow: self.rng.u8(..3) == 0,
                },
            );
        }
    }

    pub fn leave(&mut self, viewer: ViewerId) {
        self.batcher.remove_viewer(viewer);
        self.viewers.remove(&viewer);
    }

    pub fn toggle_fog(&mut self, viewer: ViewerId) {
        let mut fogged = self.fog.0.lock();
        if fogged.remove(&viewer).is_none() {
            self.model.serial += 1;
            fogged.insert(viewer, self.model.serial);
        }
        drop(fogged);
        self.batcher.resend(viewer, ChunkRect::new(-16, -16, 32, 33 * 16).unwrap());
    }

    pub fn point(&mut self, id: ViewerId, row: i32) {
        let (cursor, monitor) =
            (RegionPos::new(-1, row).unwrap(), &mut self.viewers.get_mut(&id).unwrap().monitor);
        self.batcher.set_cursor(id, cursor);
        if monitor.gaze.as_mut().is_some_and(|gaze| gaze.point(cursor, self.model.serial)) {
            self.count("return");
        }
    }

    pub fn act(&mut self, viewer: ViewerId) {
        if self.viewers[&viewer].held.is_some() {
            return self.retry(viewer);
        }
        let (rng, all) = (&mut self.rng, model::chunks().collect::<Vec<_>>());
        // Editing what it still awaits is the hard case for ordering.
        let awaited = self.viewers[&viewer].monitor.awaited().last().filter(|_| rng.bool());
        let chunk = awaited.unwrap_or(all[rng.usize(..all.len())]);
        let action = match rng.u8(..20) {
            0..5 if !viewer.0.is_multiple_of(4) => Action::AskBatch(
                (0..rng.usize(1..12)).map(|_| all[rng.usize(..all.len())]).collect(),
            ),
            0..7 => Action::Ask(chunk),
            7..9 => {
                let other = RegionPos::new(rng.i32(-2..0), chunk.region().y()).unwrap();
                Action::AskTiles(RegionRect::from(chunk.region()).union(other.into()))
            }
            9..14 => {
                Action::Edit(chunk, Change::Pixel(rng.choice([0, 1, 200]).unwrap()), rng.bool())
            }
            14..16 => Action::Edit(chunk, Change::Paste, true),
            16..18 => Action::Edit(chunk, Change::Erase, true),
            _ => Action::Edit(chunk, Change::Protect(rng.bool()), true),
        };
        self.attempt(viewer, action);
    }

    /// Makes the call that was `Busy` again, but only if it has been told to.
    pub fn retry(&mut self, viewer: ViewerId) {
        if let Some((action, _)) =
            self.viewers.get_mut(&viewer).and_then(|viewer| viewer.held.take_if(|(_, told)| *told))
        {
            self.attempt(viewer, action);
        }
    }

    fn attempt(&mut self, id: ViewerId, action: Action) {
        let before = self.batcher.stats();
        let (result, asked) = match &action {
            Action::Ask(pos) => (self.batcher.handle_chunk_request(id, *pos), vec![*pos]),
            Action::AskBatch(chunks) => {
                (self.batcher.handle_batch_request(id, chunks.iter().copied()), chunks.clone())
            }
            Action::AskTiles(area) => (self.batcher.handle_lod_request(id, *area), Vec::new()),
            &Action::Edit(chunk, change, overrides) => (
                self.edit(Op {
                    serial: self.model.serial + 1,
                    author: id,
                    chunk,
                    change,
                    overrides,
                }),
                Vec::new(),
            ),
        };
        let Some(viewer) = self.viewers.get_mut(&id) else { return };
        if let Err(error) = result {
            assert_eq!(
                (error, self.batcher.stats()),
                (RequestError::Busy, before),
                "guarantee 9: Busy changed something"
            );
            let what =
                if matches!(action, Action::Edit(..)) { "busy edit" } else { "busy request" };
            viewer.held = Some((action, false));
            return self.count(what);
        }
        viewer.monitor.sent_batch |= matches!(action, Action::AskBatch(_));
        let regions: Vec<_> = match action {
            Action::AskTiles(area) => area.iter().collect(),
            _ => asked.iter().map(|pos| pos.region()).collect(),
        };
        if let Some(gaze) = viewer.monitor.gaze.as_mut().filter(|_| !regions.is_empty()) {
            gaze.ask(regions, self.model.serial);
        }
        for pos in asked {
            viewer.monitor.asked(pos, &self.model);
            viewer.browser.ask(pos);
        }
        if let Action::AskTiles(area) = action {
            area.iter().for_each(|pos| viewer.monitor.asked_tile(pos, &self.model));
        }
    }

    fn edit(&mut self, op: Op) -> Result<(), RequestError> {
        let warm = self.batcher.snapshot(op.chunk).is_some();
        let protection = if op.overrides { Protection::Override } else { Protection::Respect };
        op.with_edit(|edit| self.batcher.handle_edit(op.author, edit, protection, self.now))?;
        self.model.serial = op.serial;
        let events: Vec<_> = std::iter::from_fn(|| self.batcher.poll_event()).collect();
        match events[..] {
            [Event::EditRefused { reason: Refusal::SavesFailing, .. }] => {
                assert!(self.disk.saves_failing, "guarantee 9: refused while saves work");
                self.count("saves failing");
            }
            [Event::EditRefused { reason: Refusal::Halted, .. }] => assert!(self.disk.fenced),
            _ if warm => {
                let refused = usize::from(!self.apply(op));
                self.handle_events(events, refused);
            }
            _ => {
                assert!(events.is_empty() && !self.disk.fenced, "{events:?}");
                self.model.queued.push(op);
                let own =
                    self.model.queued.iter().filter(|queued| queued.author == op.author).count();
                assert!(own <= self.limits.queued_edits, "guarantee 9: too many queued edits");
            }
        }
        Ok(())
    }

    /// Applies an edit to the model. Returns false if the Batcher should have refused it.
    pub fn apply(&mut self, op: Op) -> bool {
        let before = self.model.version(op.chunk);
        if self.disk.fenced || !self.model.apply(op) {
            self.count("protected");
            return false;
        }
        if self.model.version(op.chunk) > before {
            self.disk.dirty_since.get_or_insert(self.now);
            if let Some(Viewer { monitor, .. }) = self.viewers.get_mut(&op.author) {
                monitor.edited(op, before, &self.model);
                if monitor.awaited().any(|pos| pos == op.chunk) {
                    self.count("edit before own answer");
                }
            }
        }
        true
    }
}
