//! A host that knows who connects, on the stores of `hub`.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use chunkwire::codec::{ChatFormat, Rank};
use chunkwire::hub::{Closed, Connection, Hub, HubConfig};
use chunkwire::session::{RoomEvent, Visitor};

use crate::block_on;
use crate::hub::{join, start};

const JOIN: &[u8] = b"main\xdd\x63";

/// What is waiting to be sent.
fn sent(connection: &Connection) -> Vec<Vec<u8>> {
    block_on(connection.outgoing()).unwrap().iter().map(|sent| sent.bytes().to_vec()).collect()
}

/// All that is sent until the end, and why that came.
fn last_words(connection: &Connection) -> (Vec<Vec<u8>>, String) {
    let mut messages = Vec::new();
    loop {
        match block_on(connection.outgoing()) {
            Ok(more) => messages.extend(more.iter().map(|sent| sent.bytes().to_vec())),
            Err(reason) => return (messages, reason.to_string()),
        }
    }
}

#[test]
fn a_refused_client_is_told_why_and_opens_no_world() {
    let config = HubConfig::default()
        .on_connect(|visitor| visitor.address.map(drop).ok_or("who are you?".into()))
        .on_join(|_, world| async move { Err(format!("{world} is shut")) });
    let (hub, disk) = start(config);
    let nameless = hub.connect(ChatFormat::Plain).unwrap();
    assert_eq!(last_words(&nameless), (vec![b"who are you?".into()], "who are you?".into()));

    let known = hub.connect_as(ChatFormat::Plain, Visitor::new([127, 0, 0, 1].into())).unwrap();
    assert!(matches!(block_on(known.handle_binary(JOIN)), Err(Closed::Refused(_))));
    assert_eq!(last_words(&known).0, [&[5, 3][..], b"main is shut"]);
    assert_eq!(disk.opens.load(SeqCst), 0);
}

#[test]
fn a_token_is_asked_for_and_decides_the_rank_and_the_data() {
    let config = HubConfig::default().on_token(|mut visitor, token| async move {
        visitor.rank = Rank::Moderator;
        visitor.set_data(token.parse::<u32>().map_err(|_| "bad token")?);
        Ok(visitor)
    });
    let (hub, _) = start(config);
    let [good, bad, hasty] = [(); 3].map(|()| hub.connect(ChatFormat::Plain).unwrap());
    block_on(good.handle_text("CaptchA77")).unwrap();
    assert_eq!(sent(&good), [[5, 0], [5, 1], [5, 3]]);
    block_on(good.handle_binary(JOIN)).unwrap();
    assert_eq!(sent(&good)[2], [4, 2]);
    let data = hub.with_room("main".parse().unwrap(), |room| {
        room.player(good.id()).unwrap().visitor().data::<u32>().copied()
    });
    assert_eq!(data, Some(Some(77)));

    block_on(bad.handle_text("CaptchAx")).unwrap_err();
    assert_eq!(last_words(&bad).0, [&[5, 0][..], &[5, 1], &[5, 4], b"bad token"]);
    block_on(hasty.handle_binary(JOIN)).unwrap_err();
    assert!(last_words(&hasty).1.contains("token"));

    let mut trusted = Visitor::default();
    trusted.skips_token = true;
    assert_eq!(sent(&hub.connect_as(ChatFormat::Plain, trusted).unwrap()), [[5, 3]]);
}

#[test]
fn a_check_that_never_ends_is_cut_off() {
    let config = HubConfig::default().join_timeout(Duration::from_millis(20));
    let (hub, _) = start(config.on_join(|_, _| std::future::pending()));
    assert!(matches!(join(&hub, "main"), Err(Closed::JoinTimeout)));

    let config = HubConfig::default().token_timeout(Duration::from_millis(20));
    let (hub, _) =
        start(config.join_timeout(Duration::MAX).on_token(|_, _| std::future::pending()));
    let client = hub.connect(ChatFormat::Plain).unwrap();
    assert!(matches!(block_on(client.handle_text("CaptchAx")), Err(Closed::JoinTimeout)));
}

#[test]
fn a_client_that_is_being_checked_while_the_hub_shuts_down_is_closed() {
    static HUB: OnceLock<Hub> = OnceLock::new();
    let shut_down =
        |_: &mut Visitor| HUB.get().unwrap().shutdown().map_err(|error| error.to_string());
    let hub = HUB.get_or_init(|| start(HubConfig::default().on_connect(shut_down)).0);
    let client = hub.connect(ChatFormat::Plain).unwrap();
    assert!(matches!(block_on(client.closed()), Closed::ShuttingDown));
}

#[test]
fn a_handler_judges_each_newcomer_by_those_before_it_and_its_words_arrive() {
    let (hub, _) = start(HubConfig::default().on_event(|room, event| match *event {
        RoomEvent::Joined { viewer, .. } if room.players().count() > 1 => {
            room.tell(viewer, "full");
            room.kick(viewer);
        }
        RoomEvent::Command { viewer, .. } => room.leave(viewer),
        _ => {}
    }));
    let (first, second) = (join(&hub, "main").unwrap(), hub.connect(ChatFormat::Plain).unwrap());
    block_on(second.handle_binary(JOIN)).unwrap_err();
    assert_eq!(last_words(&second).0, [&[5, 3][..], b"full"]);
    assert!(matches!(block_on(first.handle_text("/quit\n")), Err(Closed::ByHost)));
}
