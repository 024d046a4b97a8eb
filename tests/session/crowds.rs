//! Cursors and chat in a room that is `nearby`.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use chunkwire::batcher::BatcherConfig;
use chunkwire::codec::{ChatFormat, ClientPacket, Message, ServerPacket};
use chunkwire::{ChunkPos, ChunkRect, ViewerId};

use crate::support::client::decode;
use crate::{ANN, BOB, Rig};

/// The clock steps by exactly a tick, since late ticks are a sign of overload.
const TICK_MILLIS: u64 = 67;

/// A room, and the cursors that each client shows.
struct Crowd {
    rig: Rig,
    shown: BTreeMap<ViewerId, BTreeMap<u32, (i32, i32)>>,
}

impl Crowd {
    fn new() -> Self {
        let config = BatcherConfig::default().nearby(true).tick(Duration::from_millis(TICK_MILLIS));
        Self { rig: Rig::with(config, ""), shown: BTreeMap::new() }
    }

    fn ask(&mut self, id: ViewerId, area: ChunkRect) {
        let chunks: Vec<_> = area.iter().collect();
        self.rig.send(id, ClientPacket::ChunkBatchRequest(chunks[..].into()));
    }

    /// Lets a tick pass, and returns each player's messages.
    fn tick(&mut self) -> BTreeMap<ViewerId, Vec<Message>> {
        let inboxes = self.rig.wait(TICK_MILLIS);
        for (id, inbox) in &inboxes {
            let shown = self.shown.entry(*id).or_default();
            for message in inbox.iter().filter(|message| matches!(message, Message::Binary(_))) {
                let ServerPacket::WorldUpdate(update) = decode(message.bytes()) else { continue };
                shown.extend(
                    update.cursors.iter().map(|it| (it.player, (it.cursor.x, it.cursor.y))),
                );
                update.left.iter().for_each(|player| assert!(shown.remove(&player).is_some()));
            }
            assert!(shown.len() <= 64);
        }
        inboxes
    }
}

#[test]
fn whatever_people_do_each_ends_up_with_the_nearest_64_cursors_in_its_live_chunks() {
    struct Person {
        cursor: (i32, i32),
        held: BTreeSet<ChunkPos>,
        screen: ChunkRect,
    }
    let mut capped = 0;
    for seed in 0..12 {
        let (mut rng, mut crowd) = (fastrand::Rng::with_seed(seed), Crowd::new());
        [ANN, BOB].into_iter().for_each(|id| crowd.rig.room.leave(id));
        let mut people = BTreeMap::new();
        for step in 0..900 {
            let id = ViewerId(rng.u32(10..if seed % 2 == 0 { 20 } else { 250 }));
            // Most stay around the origin. A place 40 regions away is out of reach from there.
            let home = if rng.u8(..8) == 0 { 640 } else { 0 };
            let screen = ChunkRect::new(home + rng.i32(-4..0), rng.i32(-4..0), 7, 6).unwrap();
            let cursor = (256 * home + rng.i32(-900..900), rng.i32(-900..900));
            if !people.contains_key(&id) {
                crowd.rig.join(id, ChatFormat::Plain);
                crowd.shown.remove(&id);
            } else if rng.u8(..20) == 0 {
                people.remove(&id);
                crowd.rig.room.leave(id);
                continue;
            }
            let person =
                people.entry(id).or_insert(Person { cursor, held: BTreeSet::new(), screen });
            if person.held.is_empty() || rng.u8(..4) == 0 {
                crowd.ask(id, screen);
                person.held.extend(screen.iter());
                person.screen = screen;
            }
            person.cursor = cursor;
            crowd.rig.point(id, cursor.0, cursor.1);
            if step % 23 == 0 {
                crowd.tick();
            }
        }
        (0..3).for_each(|_| _ = crowd.tick());

        for (id, person) in &people {
            let (x, y) = person.cursor;
            let is_live = |&(other, _): &(i32, i32)| {
                [x >> 12, person.screen.min().region().x()]
                    .iter()
                    .any(|at| at.abs_diff(other >> 12) < 20)
            };
            let is_held = |&(x, y): &(i32, i32)| {
                person.held.contains(&ChunkPos::new(x >> 8, y >> 8).unwrap())
            };
            let others = people.iter().filter(|(other, _)| *other != id);
            let mut seen: Vec<_> = others.map(|(id, other)| (id.0, other.cursor)).collect();
            seen.retain(|(_, cursor)| is_live(cursor) && is_held(cursor));
            seen.sort_by_key(|&(id, to)| {
                (i64::from(to.0 - x).pow(2) + i64::from(to.1 - y).pow(2), id)
            });
            capped += usize::from(seen.len() > 64);
            assert_eq!(
                crowd.shown[id],
                seen.into_iter().take(64).collect(),
                "seed {seed}, player {id}"
            );
        }
        assert!(crowd.tick().values().all(Vec::is_empty), "a still crowd costs nothing");
    }
    assert!(capped > 100, "the runs hardly reach the cap");
}

/// So many players in pairs that see each other.
fn pairs(players: i32) -> (Crowd, Vec<(ViewerId, i32)>) {
    let mut crowd = Crowd::new();
    let people: Vec<_> = (10..10 + players).map(|id| (ViewerId(id as u32), id / 2 * 256)).collect();
    for &(id, x) in &people {
        crowd.rig.join(id, ChatFormat::Plain);
        crowd.rig.point(id, x, 0);
        crowd.ask(id, ChunkPos::new(x >> 8, 0).unwrap().into());
        crowd.rig.wait(0);
    }
    (0..15).for_each(|_| _ = crowd.tick());
    (crowd, people)
}

#[test]
fn cursors_come_at_every_tick_for_a_thousand_and_within_a_second_for_more() {
    for (players, longest_wait) in [(1_000, 0), (4_000, 10)] {
        let ((mut crowd, people), mut most) = (pairs(players), 0);
        for tick in 1..=14 {
            people.iter().for_each(|&(id, x)| crowd.rig.point(id, x, tick));
            most = most.max(crowd.tick().values().flatten().count());
            let is_recent = |id: ViewerId| crowd.shown[&id][&(id.0 ^ 1)].1 >= tick - longest_wait;
            assert!(people.iter().all(|&(id, _)| is_recent(id)), "{players} players, tick {tick}");
        }
        assert!(most <= 2_000, "{most} messages in one tick");
    }
}

#[test]
fn in_a_crowd_chat_goes_before_cursors_and_whoever_must_wait_to_speak_is_told() {
    let (mut crowd, people) = pairs(4_000);
    people.iter().for_each(|&(id, x)| crowd.rig.point(id, x, 1));
    crowd.rig.say(ANN, "hello");
    let texts = |inboxes: BTreeMap<_, Vec<_>>| {
        inboxes
            .into_values()
            .flatten()
            .filter(|message| matches!(message, Message::Text(_)))
            .count()
    };
    let ticks: Vec<_> = (0..8).map(|_| texts(crowd.tick())).collect();
    assert!(ticks[0] < 4_002 && ticks.iter().sum::<usize>() == 4_002, "{ticks:?}");

    people[..101].iter().for_each(|&(id, _)| crowd.rig.say(id, "me too"));
    let inbox = &crowd.tick()[&people[100].0];
    assert!(inbox.iter().any(|message| message.bytes().starts_with(b"Your line was dropped")));
}
