//! Telling everybody who moved and who left, once a tick.

use std::cell::LazyCell;
use std::time::{Duration, Instant};

use super::player::{Player, Players};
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
    pub(super) fn note_departure(&mut self, viewer: ViewerId) {
        self.departures.push(viewer.0);
        self.changed = true;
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
        players: &mut Players,
        batcher: &Batcher,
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
        for (id, player) in &mut players.all {
            let update = player.cursor.map(|cursor| CursorUpdate { player: id.0, cursor });
            all.extend(update);
            moved.extend(update.filter(|_| std::mem::take(&mut player.moved)));
        }
        let (all, moved) = (LazyCell::new(|| messages(&all)), messages(&moved));
        let departures: Vec<_> = std::mem::take(&mut self.departures)
            .chunks(per_message)
            .map(|part| encode(WorldUpdate { left: part.into(), ..WorldUpdate::default() }))
            .collect();

        self.changed = false;
        for (&id, Player { backlog, missed_cursors, .. }) in &mut players.all {
            let cursors = if !backlog.is_empty() || !batcher.has_room(id) {
                *missed_cursors |= !moved.is_empty();
                self.changed |= *missed_cursors;
                &[]
            } else if std::mem::take(missed_cursors) {
                &all[..]
            } else {
                &moved[..]
            };
            departures
                .iter()
                .chain(cursors)
                .for_each(|message| players.post.deliver(id, backlog, message.clone()));
        }
        self.plan(now, batcher.tick());
    }
}

fn encode(update: WorldUpdate<'_>) -> Message {
    Message::Binary(ServerPacket::WorldUpdate(update).to_bytes())
}
