use chunkwire::batcher::{BatcherConfig, RequestError};
use chunkwire::codec::{ChatFormat, ClientPacket, Rank};
use chunkwire::session::{Dismissal, Session, SessionConfig};
use chunkwire::{ChunkPos, Edit, Rgb, ViewerId};

use crate::{ANN, BOB, Rig, encode};

pub const RED: Rgb = Rgb([255, 0, 0]);

pub fn pixel(x: i32, y: i32, index: u8) -> Edit<'static> {
    Edit::SetPixel(ChunkPos::new(x, y).unwrap().pixel(index), RED)
}

impl Rig {
    /// How many of `edits` change the world.
    pub fn applied<'a>(&mut self, id: ViewerId, edits: impl IntoIterator<Item = Edit<'a>>) -> u64 {
        let before = self.room.batcher().stats().edits;
        for edit in edits {
            self.send(id, ClientPacket::Edit(edit));
            self.wait(0);
        }
        self.room.batcher().stats().edits - before
    }
}

#[test]
fn the_handshake_gives_an_id_a_quota_and_rank_one() {
    let session = Session::new(ViewerId(7), ChatFormat::Plain, &SessionConfig::default());
    assert_eq!(session.greeting().bytes()[..], [5, 3]);
    assert_eq!(session.handle_join(b"main\xdd\x63").unwrap().as_str(), "main");
    let mut rig = Rig::new();
    rig.room.join(session, rig.now);
    let messages: Vec<_> =
        rig.wait(0)[&ViewerId(7)].iter().map(|message| message.bytes().to_vec()).collect();
    assert_eq!(messages, [&[0, 7, 0, 0, 0][..], &[6, 48, 0, 4, 0, 10], &[4, 1]]);
}

#[test]
fn the_pixel_quota_starts_empty_and_fills_with_48_in_4_seconds() {
    let mut rig = Rig::new();
    for (x, millis, expected) in [(0, 0, 0), (1, 1000, 12), (2, 60_000, 48)] {
        rig.wait(millis);
        assert_eq!(rig.applied(ANN, (0..100).map(|index| pixel(x, 0, index))), expected);
    }
    rig.room.set_rank(ANN, Rank::Admin);
    assert_eq!(rig.applied(ANN, (0..100).map(|index| pixel(900, 0, index))), 100);
}

#[test]
fn a_moderator_may_change_protection_5000_times_in_7_seconds() {
    let mut rig = Rig::new();
    rig.room.set_rank(ANN, Rank::Moderator);
    rig.wait(7000);
    assert_eq!(
        rig.applied(ANN, (0..6000).map(|count| Edit::Protect(ChunkPos::default(), count % 2 == 0))),
        5000
    );
}

#[test]
fn a_pixel_must_lie_within_four_chunks_of_the_cursor() {
    let mut rig = Rig::new();
    rig.wait(4000);
    rig.point(ANN, -256 * 100 + 255, 0);
    assert_eq!(rig.applied(ANN, [pixel(-96, 0, 0), pixel(-104, 0, 0), pixel(-98, -3, 0)]), 3);
    assert_eq!(rig.applied(ANN, [pixel(-95, 0, 0), pixel(-97, 3, 0), pixel(-104, 1, 0)]), 0);
    rig.point(ANN, i32::MIN, i32::MAX);
    assert_eq!(rig.applied(ANN, [pixel(0xF_FFFF, -0x10_0000, 0)]), 0);
}

#[test]
fn each_rank_may_do_what_the_protocol_says() {
    for (rank, expected) in [(Rank::None, [0, 0]), (Rank::User, [1, 0]), (Rank::Moderator, [1, 4])]
    {
        let (mut rig, origin, pixels) = (Rig::new(), ChunkPos::default(), RED.fill());
        rig.room.set_rank(ANN, rank);
        rig.room.set_rank(BOB, Rank::Admin);
        rig.wait(4000);
        rig.applied(BOB, [Edit::Protect(origin, true)]);
        let privileged = [
            pixel(0, 0, 0),
            Edit::Paste(origin, &pixels),
            Edit::Erase(origin, Rgb::WHITE),
            Edit::Protect(origin, false),
        ];
        assert_eq!(
            [rig.applied(ANN, [pixel(1, 0, 0)]), rig.applied(ANN, privileged)],
            expected,
            "{rank:?}"
        );
        assert_eq!(rig.dismissals(), []);
    }
}

#[test]
fn every_edit_filter_has_a_veto() {
    let mut rig = Rig::new();
    rig.wait(4000);
    for x in [0, 2] {
        rig.room.add_edit_filter(move |_, _, edit| edit.chunk().x() != x);
    }
    assert_eq!([0, 1, 2].map(|x| rig.applied(ANN, [pixel(x, 0, 0)])), [0, 1, 0]);
}

#[test]
fn busy_costs_no_quota() {
    let mut rig = Rig::with(BatcherConfig::default().max_queued_edits(1), "");
    rig.wait(170);
    rig.send(ANN, ClientPacket::Edit(pixel(0, 0, 0)));
    for _ in 0..5 {
        assert_eq!(
            rig.room.handle_binary(ANN, &encode(ClientPacket::Edit(pixel(0, 0, 1))), rig.now),
            Err(RequestError::Busy)
        );
    }
    rig.wait(0);
    assert_eq!(rig.applied(ANN, [pixel(0, 0, 1), pixel(0, 0, 2)]), 1);
}

#[test]
fn a_violation_removes_its_sender() {
    let mut rig = Rig::new();
    rig.send(ANN, ClientPacket::RankCheck(1));
    assert_eq!(rig.dismissals(), []);
    rig.send(ANN, ClientPacket::RankCheck(2));
    rig.room.handle_binary(BOB, &[0; 7], rig.now).unwrap();
    assert!(matches!(
        rig.dismissals()[..],
        [(ANN, Dismissal::FalseRank), (BOB, Dismissal::BadMessage(_))]
    ));
}
