//! Telling everybody who moved and who left, once a tick.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::Player;
use crate::batcher::Batcher;
use crate::codec::{CursorUpdate, Message, ServerPacket, WorldUpdate};
use crate::hook::ViewerId;

/// The limit of both one-byte counts in a 0x01.
const MAX_COUNT: usize = 255;
const CURSOR_BYTES: usize = 16;

#[derive(Default)]
pub(super) struct Cursors {
    /// Whether the next tick has anything to do.
    pub(super) changed: bool,
    departures: Vec<u32>,
    tick_at: Option<Instant>,
}

impl Cursors {
    pub(super) fn note_departure(&mut self, viewer: ViewerId, was_seen: bool) {
        self.departures.extend(was_seen.then_some(viewer.0));
        self.changed |= was_seen;
    }

    pub(super) fn plan(&mut self, now: Instant, tick: Duration) {
        if self.changed {
            self.tick_at.get_or_insert_with(|| now + tick);
        }
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.tick_at
    }

    /// Encodes a tick once, for all players. Moves are not queued for a player that is behind: it
    /// gets everybody's latest cursor when it has caught up.
    pub(super) fn handle_timeout(
        &mut self,
        players: &mut BTreeMap<ViewerId, Player>,
        batcher: &mut Batcher,
        now: Instant,
    ) {
        if self.tick_at.take_if(|at| *at <= now).is_none() {
            return;
        }
        let per_message = MAX_COUNT.min(batcher.max_message_bytes() / CURSOR_BYTES - 1);
        let messages = |cursors: &[CursorUpdate]| -> Vec<_> {
            cursors
                .chunks(per_message)
                .map(|part| encode(WorldUpdate { cursors: part.into(), ..WorldUpdate::default() }))
                .collect()
        };
        let (mut all, mut moved) = (Vec::new(), Vec::new());
        for (id, player) in players.iter_mut().filter(|(_, player)| player.is_greeted) {
            let update = CursorUpdate { player: id.0, cursor: player.cursor() };
            all.push(update);
            moved.extend(std::mem::take(&mut player.moved).then_some(update));
        }
        let (all, moved) = (LazyCell::new(|| messages(&all)), messages(&moved));
        let departures: Vec<_> = std::mem::take(&mut self.departures)
            .chunks(per_message)
            .map(|part| encode(WorldUpdate { left: part.into(), ..WorldUpdate::default() }))
            .collect();

        self.changed = false;
        for (&id, Player { missed_cursors, is_greeted, .. }) in players {
            let cursors = if !*is_greeted || !batcher.keeps_up(id) {
                *missed_cursors |= !moved.is_empty();
                self.changed |= *missed_cursors;
                &[]
            } else if std::mem::take(missed_cursors) {
                &all[..]
            } else {
                &moved[..]
            };
            departures.iter().chain(cursors).for_each(|message| batcher.post(id, message.clone()));
        }
        self.plan(now, batcher.tick());
    }
}

fn encode(update: WorldUpdate<'_>) -> Message {
    Message::Binary(ServerPacket::WorldUpdate(update).to_bytes())
}
