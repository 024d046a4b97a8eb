//! Cursors and chat in a world that is `nearby`. Each player sees the cursors in its live chunks.
//!
//! Writes to sockets are what a crowd costs, so a tick has a budget for them. Edits never wait for
//! it. Chat comes next, and cursors get what is left; those who must wait get the latest, later.

use std::collections::BTreeMap;
use std::time::Duration;

use foldhash::HashMap;

use super::spots::{Spot, Spots, chunk_under};
use super::updates::messages;
use crate::batcher::Batcher;
use crate::codec::{CursorUpdate, Message};
use crate::geometry::{ChunkMask, ChunkPos, RegionPos};
use crate::hook::ViewerId;
use crate::turns::Turns;

/// A player sees this many cursors at most, the nearest.
const MAX_SHOWN: usize = 64;

/// Costs, in about the nanoseconds of a 2 GHz core.
const TICK_BUDGET: usize = 24_000_000;
const WRITE: usize = 12_000;
const VISIT: usize = 1_000;
const LOOK: usize = 8;

/// Whatever it costs, ticks get through a line in this time.
const CURSOR_PATIENCE: Duration = Duration::from_millis(650);
const CHAT_PATIENCE: Duration = Duration::from_millis(250);
/// A tick that is later than this is a sign of overload.
const LATE: Duration = Duration::from_millis(10);

#[derive(Default)]
pub(super) struct Crowd {
    spots: Spots,
    watchers: HashMap<ViewerId, Watcher>,
    /// The chunks that a cursor has entered, left or moved in since the last tick.
    stirred: BTreeMap<RegionPos, ChunkMask>,
    /// Those who may have cursors to hear of, and those who have chat.
    cursor_line: Turns<ViewerId>,
    chat_line: Turns<ViewerId>,
    ticks: u64,
    /// What overload has taken off the budget.
    cut: usize,
}

#[derive(Default)]
struct Watcher {
    /// The players whose cursors it shows, in order.
    shown: Vec<u32>,
    /// The tick up to which it has their moves.
    served: u64,
}

/// Memory that serving each player uses again.
#[derive(Default)]
struct Scratch {
    seen: Vec<Spot>,
    moves: Vec<CursorUpdate>,
    left: Vec<u32>,
}

impl Crowd {
    #[inline]
    pub(super) fn has_news(&self) -> bool {
        !(self.stirred.is_empty() && self.cursor_line.is_empty() && self.chat_line.is_empty())
    }

    pub(super) fn remove(&mut self, id: ViewerId) {
        self.watchers.remove(&id);
        self.spots.remove(id.0).into_iter().for_each(|chunk| self.stir(chunk));
    }

    /// Sends a line of chat that goes to so many `players`: at once if a tick could afford that.
    pub(super) fn post_chat(
        &mut self,
        id: ViewerId,
        message: Message,
        players: usize,
        batcher: &mut Batcher,
    ) {
        if players * WRITE > TICK_BUDGET / 2 && self.watchers.contains_key(&id) {
            batcher.post_quietly(id, message);
            self.chat_line.push(id);
        } else {
            batcher.post(id, message);
        }
    }

    fn stir(&mut self, chunk: ChunkPos) {
        self.stirred.entry(chunk.region()).or_default().insert(chunk.index());
    }

    #[inline]
    fn line_up(&mut self, id: ViewerId) {
        if !self.cursor_line.contains(id) && self.watchers.contains_key(&id) {
            self.cursor_line.push(id);
        }
    }

    pub(super) fn tick(
        &mut self,
        moved: &[CursorUpdate],
        lateness: Duration,
        batcher: &mut Batcher,
    ) {
        self.cut = match lateness > LATE {
            true => self.cut + (TICK_BUDGET - self.cut) / 4,
            false => self.cut.saturating_sub(TICK_BUDGET / 32),
        };
        self.ticks += 1;
        for &update in moved {
            let (id, old) = (ViewerId(update.player), self.spots.set(update, self.ticks));
            old.into_iter().chain([chunk_under(update.cursor)]).for_each(|chunk| self.stir(chunk));
            // A newcomer has seen nothing. For another, a move changes who is nearest.
            if self.watchers.entry(id).or_default().shown.len() == MAX_SHOWN || old.is_none() {
                self.line_up(id);
            }
        }
        batcher.take_new_views().into_iter().for_each(|id| self.line_up(id));
        for (region, chunks) in std::mem::take(&mut self.stirred) {
            batcher.audience(region, chunks).for_each(|id| self.line_up(id));
        }
        let owed = |waiting: usize, patience| {
            (waiting as f64 * (batcher.tick() + lateness).div_duration_f64(patience)).ceil()
                as usize
        };
        let owed = [
            owed(self.chat_line.len(), CHAT_PATIENCE),
            owed(self.cursor_line.len(), CURSOR_PATIENCE),
        ];
        let budget = self.serve_chat(TICK_BUDGET - self.cut, owed[0], batcher);
        self.serve_cursors(budget, owed[1], batcher);
    }

    /// Serves those `owed` a turn, and as many more as the budget allows. Returns what is left of it.
    fn serve_chat(&mut self, mut budget: usize, owed: usize, batcher: &mut Batcher) -> usize {
        let count = owed.max(budget / WRITE);
        for id in std::iter::from_fn(|| self.chat_line.pop()).take(count) {
            budget = budget.saturating_sub(if batcher.has_turn(id) { 0 } else { WRITE });
            batcher.wake(id);
        }
        budget
    }

    fn serve_cursors(&mut self, mut budget: usize, mut owed: usize, batcher: &mut Batcher) {
        let (mut line, mut scratch) = (std::mem::take(&mut self.cursor_line), Scratch::default());
        line.retain(|&id| {
            if budget == 0 && owed == 0 {
                return true;
            }
            let is_written_to = batcher.has_turn(id);
            if self.watchers.contains_key(&id) && !is_written_to && !batcher.has_room(id) {
                return true;
            }
            let (looked, wrote) = self.serve(id, &mut scratch, batcher);
            let cost = VISIT + LOOK * looked + if wrote && !is_written_to { WRITE } else { 0 };
            (budget, owed) = (budget.saturating_sub(cost), owed.saturating_sub(1));
            false
        });
        self.cursor_line = line;
    }

    /// Brings one player's cursors up to date. Returns how many were looked at, and whether there
    /// was anything to send.
    fn serve(
        &mut self,
        id: ViewerId,
        scratch: &mut Scratch,
        batcher: &mut Batcher,
    ) -> (usize, bool) {
        let Some(watcher) = self.watchers.get_mut(&id) else { return (0, false) };
        let (Scratch { seen, moves, left }, mut looked) = (scratch, 0);
        seen.clear();
        batcher.visit_live(id, self.spots.regions(), |region, live| {
            let spots = if live.is_empty() { &[] } else { self.spots.of(region) };
            looked += 4 + spots.len();
            seen.extend(
                spots.iter().filter(|spot| live.contains(spot.chunk) && spot.update.player != id.0),
            );
        });
        if seen.len() > MAX_SHOWN
            && let Some(own) = self.spots.cursor(id.0)
        {
            seen.select_nth_unstable_by_key(MAX_SHOWN, |spot| {
                let CursorUpdate { player, cursor } = spot.update;
                let [dx, dy] = [cursor.x.abs_diff(own.x), cursor.y.abs_diff(own.y)].map(u64::from);
                ((dx * dx).saturating_add(dy * dy), player)
            });
            looked += 2 * seen.len();
            seen.truncate(MAX_SHOWN);
        }
        seen.sort_unstable_by_key(|spot| spot.update.player);

        let is_news = |spot: &&Spot| {
            spot.since > watcher.served || watcher.shown.binary_search(&spot.update.player).is_err()
        };
        let is_gone =
            |player: &&u32| seen.binary_search_by_key(*player, |spot| spot.update.player).is_err();
        moves.clear();
        moves.extend(seen.iter().filter(is_news).map(|spot| spot.update));
        left.clear();
        left.extend(watcher.shown.iter().filter(is_gone));
        messages(moves, left, batcher.max_message_bytes())
            .for_each(|message| batcher.post(id, message));

        watcher.shown.clear();
        watcher.shown.extend(seen.iter().map(|spot| spot.update.player));
        watcher.served = self.ticks;
        (looked + 8 * seen.len(), moves.len() + left.len() > 0)
    }
}
