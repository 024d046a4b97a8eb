//! Telling players who moved and who left, once a tick.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::Player;
use super::crowd::Crowd;
use super::updates::messages;
use crate::batcher::Batcher;
use crate::codec::CursorUpdate;
use crate::hook::ViewerId;

pub(super) struct Cursors {
    /// Those whose `moved` is set, and some who have left since.
    movers: Vec<ViewerId>,
    departures: Vec<u32>,
    reach: Reach,
}

enum Reach {
    /// All see all. These have missed moves, being new or slow, and need everybody's cursor.
    Everybody(BTreeSet<ViewerId>),
    Nearby(Box<Crowd>),
}

impl Cursors {
    pub(super) fn new(batcher: &Batcher) -> Self {
        let reach = match batcher.is_nearby() {
            true => Reach::Nearby(Box::default()),
            false => Reach::Everybody(BTreeSet::new()),
        };
        Self { movers: Vec::new(), departures: Vec::new(), reach }
    }

    pub(super) fn crowd(&mut self) -> Option<&mut Crowd> {
        if let Reach::Nearby(crowd) = &mut self.reach { Some(crowd) } else { None }
    }

    /// Notes a player that has just been greeted.
    pub(super) fn note_arrival(&mut self, player: &mut Player) {
        self.note_move(player);
        if let Reach::Everybody(behind) = &mut self.reach {
            behind.insert(player.id);
        }
    }

    #[inline]
    pub(super) fn note_move(&mut self, player: &mut Player) {
        if player.is_greeted && !std::mem::replace(&mut player.moved, true) {
            self.movers.push(player.id);
        }
    }

    pub(super) fn note_departure(&mut self, viewer: ViewerId) {
        match &mut self.reach {
            Reach::Everybody(behind) => {
                behind.remove(&viewer);
                self.departures.push(viewer.0);
            }
            Reach::Nearby(crowd) => crowd.remove(viewer),
        }
    }

    /// Whether the next tick has anything to do.
    #[inline]
    pub(super) fn have_news(&self, batcher: &Batcher) -> bool {
        !self.movers.is_empty()
            || match &self.reach {
                Reach::Everybody(behind) => !behind.is_empty() || !self.departures.is_empty(),
                Reach::Nearby(crowd) => crowd.has_news() || batcher.has_new_views(),
            }
    }

    /// Moves are not queued for a player that is behind: it gets the latest when it has caught up.
    pub(super) fn tick(
        &mut self,
        players: &mut BTreeMap<ViewerId, Player>,
        lateness: Duration,
        batcher: &mut Batcher,
    ) {
        self.movers.sort_unstable();
        let moved = self.movers.drain(..).filter_map(|id| {
            let player = players.get_mut(&id)?;
            std::mem::take(&mut player.moved).then(|| player.update())
        });
        let moved: Vec<_> = moved.collect();
        let behind = match &mut self.reach {
            Reach::Nearby(crowd) => return crowd.tick(&moved, lateness, batcher),
            Reach::Everybody(behind) => behind,
        };
        let (cap, left) = (batcher.max_message_bytes(), std::mem::take(&mut self.departures));
        let encoded = |cursors: &[_], left| messages(cursors, left, cap).collect::<Vec<_>>();
        let (news, departures) = (encoded(&moved, &[]), encoded(&[], &left));
        let greeted = || players.values().filter(|player| player.is_greeted);
        let all =
            LazyCell::new(|| encoded(&greeted().map(Player::update).collect::<Vec<_>>(), &[]));
        for id in greeted().map(Player::id) {
            let cursors = match batcher.keeps_up(id) {
                true if behind.remove(&id) => &all[..],
                true => &news[..],
                false => {
                    behind.extend((!news.is_empty()).then_some(id));
                    &[]
                }
            };
            departures.iter().chain(cursors).for_each(|message| batcher.post(id, message.clone()));
        }
    }
}

impl Player {
    fn update(&self) -> CursorUpdate {
        CursorUpdate { player: self.id.0, cursor: self.cursor() }
    }
}
