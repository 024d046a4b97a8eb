//! What a host decides and hears in a room.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, UNIX_EPOCH};

use chunkwire::batcher::{BatcherConfig, Event, Protection, RequestError};
use chunkwire::codec::{ChatFormat, ClientPacket, Message, Rank, ServerPacket};
use chunkwire::session::{Dismissal, RoomEvent, Session, SessionConfig};
use chunkwire::{Chunk, ChunkPos, Edit, Rgb, ViewerId};

use crate::permissions::{RED, pixel};
use crate::{ANN, BOB, Rig, encode};

const CAT: ViewerId = ViewerId(3);

fn bytes(messages: &[Message]) -> Vec<&[u8]> {
    messages.iter().map(|message| &message.bytes()[..]).collect()
}

#[test]
fn a_rank_that_is_set_at_the_join_is_the_only_one_that_the_client_hears() {
    let mut rig = Rig::new();
    rig.join(CAT, ChatFormat::Plain);
    rig.room.tell(CAT, "locked");
    rig.room.set_rank(CAT, Rank::None);
    let expected = [&[0, 3, 0, 0, 0][..], &[6, 0, 0, 1, 0, 10], &[4, 0], b"locked"];
    assert_eq!(bytes(&rig.wait(0)[&CAT]), expected);
}

#[test]
fn each_rank_that_a_client_was_told_may_be_echoed_once_however_late() {
    let mut rig = Rig::new();
    [Rank::Admin, Rank::None].into_iter().for_each(|rank| rig.room.set_rank(ANN, rank));
    [1, 3, 0].into_iter().for_each(|rank| rig.send(ANN, ClientPacket::RankCheck(rank)));
    assert_eq!(rig.dismissals(), []);
    rig.send(ANN, ClientPacket::RankCheck(3));
    rig.send(BOB, ClientPacket::RankCheck(200));
    assert_eq!(rig.dismissals(), [(ANN, Dismissal::FalseRank), (BOB, Dismissal::FalseRank)]);
}

#[test]
fn what_a_kicked_player_was_told_comes_with_its_departure() {
    let mut rig = Rig::new();
    rig.room.tell(ANN, "first");
    rig.room.kick_for(ANN, "second");
    let Some(RoomEvent::Left { farewell, dismissal, .. }) = rig.events().pop() else { panic!() };
    assert_eq!(bytes(&farewell), [&b"first"[..], b"second"]);
    assert_eq!(dismissal.unwrap().to_string(), "second");
}

#[test]
fn the_hosts_packets_and_text_keep_their_order_with_edits_and_pushes() {
    let mut rig = Rig::new();
    let edit = |rig: &mut Rig, edit| {
        let batcher = rig.room.batcher_mut();
        batcher.handle_edit(ViewerId::HOST, edit, Protection::Override, rig.now).unwrap();
    };
    edit(&mut rig, pixel(0, 0, 9));
    rig.wait(1);
    edit(&mut rig, pixel(0, 0, 0));
    rig.room.tell(ANN, "x");
    rig.room.batcher_mut().send_chunk_update(ANN, &Chunk::filled(ChunkPos::default(), RED));
    rig.room.broadcast_packet(&ServerPacket::Teleport(5, 6)).unwrap();
    edit(&mut rig, Edit::Protect(ChunkPos::default(), true));
    rig.room.send_packet(ANN, &ServerPacket::PlayerLimit(9)).unwrap();
    let inboxes = rig.wait(0);
    let firsts = |id| bytes(&inboxes[&id]).iter().map(|bytes| bytes[0]).collect::<Vec<_>>();
    assert_eq!((firsts(ANN), firsts(BOB)), (vec![1, b'x', 2, 3, 7, 8], vec![1, 3, 7]));
}

#[test]
fn a_rule_runs_once_for_an_edit_that_the_quota_allows_and_its_reason_is_told() {
    let mut rig = Rig::with(BatcherConfig::default().max_queued_edits(1), "");
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&calls);
    rig.room.add_edit_rule(move |_, _, edit| {
        counter.fetch_add(1, SeqCst);
        if edit.chunk().x() == 1 { Err("that is art".into()) } else { Ok(()) }
    });
    rig.send(ANN, ClientPacket::Edit(pixel(0, 0, 0)));
    assert_eq!(calls.load(SeqCst), 0);
    assert_eq!(rig.heard()[0], ["Your edit was refused: it came faster than your quota allows."]);

    rig.wait(4000);
    rig.send(ANN, ClientPacket::Edit(pixel(0, 0, 0)));
    let second = encode(ClientPacket::Edit(pixel(1, 0, 0)));
    assert_eq!(rig.room.handle_binary(ANN, &second, rig.now), Err(RequestError::Busy));
    rig.wait(0);
    (0..2).for_each(|_| rig.room.handle_binary(ANN, &second, rig.now).unwrap());
    assert_eq!(calls.load(SeqCst), 3);
    assert_eq!(rig.heard()[0], ["Your edit was refused: that is art."]);
}

#[test]
fn each_kind_of_dropped_edit_is_explained() {
    let (mut rig, origin) = (Rig::new(), ChunkPos::default());
    rig.wait(4000);
    rig.room.set_rank(BOB, Rank::Admin);
    rig.applied(BOB, [Edit::Protect(origin, true)]);
    for (rank, edit, reason) in [
        (Rank::User, pixel(0, 0, 0), "protected"),
        (Rank::User, pixel(9, 0, 0), "too far"),
        (Rank::User, Edit::Erase(origin, RED), "only moderators"),
        (Rank::None, pixel(1, 0, 0), "may not draw"),
    ] {
        rig.room.set_rank(ANN, rank);
        rig.send(ANN, ClientPacket::Edit(edit));
        assert!(matches!(&rig.heard()[0][..], [told] if told.contains(reason)), "{reason}");
    }
}

#[test]
fn quotas_of_the_room_and_of_one_player_are_announced_and_kept() {
    let mut rig = Rig::new();
    rig.room.set_pixel_quota(BOB, Some((7, 1)));
    rig.room.set_config(rig.room.config().clone().pixel_quota(3, 2).chat_quota(1, 60));
    rig.room.set_chat_quota(BOB, Some((2, 60)));
    let inboxes = rig.wait(0);
    assert_eq!(bytes(&inboxes[&ANN]), [[6, 3, 0, 2, 0, 10]]);
    assert_eq!(bytes(&inboxes[&BOB]), [[6, 7, 0, 1, 0, 10]]);
    rig.wait(9000);
    let drawn =
        [(ANN, 0), (BOB, 1)].map(|(id, x)| rig.applied(id, (0..20).map(|i| pixel(x, 0, i))));
    assert_eq!(drawn, [3, 7]);
    [ANN, BOB].repeat(3).into_iter().for_each(|id| rig.say(id, "hi"));
    let lines = rig.events().into_iter().filter(|event| matches!(event, RoomEvent::Chat { .. }));
    assert_eq!(lines.count(), 3);
}

#[test]
fn applied_edits_carry_author_time_and_old_value_even_after_the_author_has_left() {
    let (mut rig, origin) =
        (Rig::with(BatcherConfig::default().report_edits(true), ""), ChunkPos::default());
    let time = UNIX_EPOCH + Duration::from_secs(1_000_000);
    rig.room.batcher_mut().set_clock(rig.now, time);
    let mut session = Session::new(CAT, ChatFormat::Plain, &SessionConfig::default());
    (session.visitor_mut().author, session.visitor_mut().rank) = (Some("cat".into()), Rank::Admin);
    rig.room.join(session, rig.now);
    let edits =
        [pixel(0, 0, 5), pixel(0, 0, 5), Edit::Erase(origin, RED), Edit::Protect(origin, true)];
    edits.into_iter().for_each(|edit| rig.send(CAT, ClientPacket::Edit(edit)));
    rig.room.leave(CAT);
    rig.now += Duration::from_secs(2);
    rig.wait(0);

    let mut changes = Vec::new();
    for event in rig.events() {
        if let RoomEvent::Batcher(Event::Applied(edit)) = event {
            let expected = (CAT, Some("cat"), time + Duration::from_secs(2));
            assert_eq!((edit.viewer, edit.author.as_deref(), edit.time), expected);
            changes.push(edit.change.pixels().collect::<Vec<_>>());
        }
    }
    let reddened = |index| (origin.pixel(index), RED, Rgb::WHITE);
    let rest = (0..=255).filter(|&index| index != 5).map(reddened).collect();
    assert_eq!(changes, [vec![reddened(5)], rest, vec![]]);
}

#[test]
fn a_room_that_nobody_listens_to_reports_no_edits() {
    let mut rig = Rig::new();
    rig.wait(4000);
    assert_eq!(rig.applied(ANN, [pixel(0, 0, 0)]), 1);
    assert!(
        !rig.events().iter().any(|event| matches!(event, RoomEvent::Batcher(Event::Applied(_))))
    );
}
