use chunkwire::batcher::BatcherConfig;
use chunkwire::codec::{ChatFormat, ClientPacket, Cursor, Message, Rank, ServerPacket};
use chunkwire::{Rgb, ViewerId};

use crate::support::client::decode;
use crate::{ANN, BOB, Rig};

/// Each cursor's player and x, and who left.
fn updates(messages: &[Message]) -> (Vec<(u32, i32)>, Vec<u32>) {
    let (mut cursors, mut left) = (Vec::new(), Vec::new());
    for message in messages {
        if let ServerPacket::WorldUpdate(update) = decode(message.bytes()) {
            cursors.extend(update.cursors.iter().map(|update| (update.player, update.cursor.x)));
            left.extend(update.left.iter());
        }
    }
    (cursors, left)
}

#[test]
fn a_tick_carries_the_latest_move_and_a_newcomer_sees_everybody() {
    let mut rig = Rig::new();
    rig.point(ANN, 1, 0);
    rig.point(ANN, 2, 0);
    assert_eq!(updates(&rig.wait(67)[&BOB]).0, [(1, 2), (2, 0)]);
    assert_eq!((rig.wait(1000)[&BOB].len(), rig.room.poll_deadline()), (0, None));
    rig.join(ViewerId(3), ChatFormat::Plain);
    let inboxes = rig.wait(67);
    assert_eq!(updates(&inboxes[&ViewerId(3)]).0, [(1, 2), (2, 0), (3, 0)]);
    assert_eq!(updates(&inboxes[&BOB]).0, [(3, 0)], "a player counts before it has moved");
}

#[test]
fn nobody_shows_a_tool_above_its_rank() {
    const ERASER: u8 = 3;
    let mut rig = Rig::new();
    rig.send(ANN, ClientPacket::Move(Cursor { x: 0, y: 0, color: Rgb::WHITE, tool: ERASER }));
    for (rank, shown) in [(Rank::User, 0), (Rank::Moderator, ERASER), (Rank::None, 1)] {
        rig.room.set_rank(ANN, rank);
        let inbox = &rig.wait(67)[&BOB];
        let ServerPacket::WorldUpdate(update) = decode(inbox[0].bytes()) else { panic!() };
        assert_eq!(update.cursors.iter().next().unwrap().cursor.tool, shown);
    }
}

#[test]
fn crowds_are_split_at_the_limit_of_the_counts() {
    let (mut rig, crowd) = (Rig::new(), 10..610);
    rig.wait(67);
    for id in crowd.clone().map(ViewerId) {
        rig.join(id, ChatFormat::Plain);
        rig.point(id, 5, 0);
    }
    rig.wait(0);
    let messages = &rig.wait(67)[&ANN];
    assert_eq!(
        (messages.len(), updates(messages).0),
        (3, crowd.clone().map(|id| (id, 5)).collect())
    );
    crowd.clone().for_each(|id| rig.room.leave(ViewerId(id)));
    let messages = &rig.wait(67)[&ANN];
    assert_eq!((messages.len(), updates(messages).1), (3, crowd.collect()));
}

#[test]
fn a_slow_player_skips_moves_but_ends_up_with_the_last() {
    let mut rig = Rig::with(BatcherConfig::default().window_bytes(1), "");
    rig.stalled = Some(BOB);
    for x in 0..100 {
        rig.point(ANN, x, 0);
        rig.wait(67);
    }
    rig.stalled = None;
    rig.room.handle_sent(BOB, 1000, rig.now);
    assert_eq!(updates(&rig.wait(67)[&BOB]).0, [(1, 99), (2, 0)]);
}
