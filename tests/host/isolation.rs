//! No world holds up another, whatever its handlers do.

use std::sync::mpsc::channel;
use std::time::Duration;

use chunkwire::codec::ChatFormat;
use chunkwire::hub::HubConfig;
use chunkwire::session::RoomEvent;
use futures_util::FutureExt;
use parking_lot::Mutex;

use crate::hub::{join, origin_color, start};
use crate::{at, block_on};

#[test]
fn while_a_handler_is_stuck_in_a_join_another_world_opens_loads_and_ticks() {
    let ((entered, is_stuck), (release, released)) = (channel(), channel::<()>());
    let released = Mutex::new(released);
    // The handler may run on a thread that has just finished a load, which leaves one.
    let (hub, _) = start(HubConfig::default().threads(2).on_event(move |room, event| {
        if matches!(event, RoomEvent::Joined { .. }) && room.players().count() == 3 {
            entered.send(()).unwrap();
            _ = released.lock().recv_timeout(Duration::from_secs(120));
        }
    }));
    let (reader, leaver) = (join(&hub, "slow").unwrap(), join(&hub, "slow").unwrap());
    let far = |x: i32| [at(16 * x, 0).x().to_le_bytes(), [0; 4]].concat();
    (0..64).for_each(|x| block_on(reader.handle_binary(&far(x))).unwrap());
    std::thread::scope(|scope| {
        scope.spawn(|| join(&hub, "slow").unwrap());
        is_stuck.recv_timeout(Duration::from_secs(60)).unwrap();

        // None of these may keep the thread that it is called on.
        let (late, request) = (hub.connect(ChatFormat::Plain).unwrap(), far(99));
        let mut waiting = Box::pin(reader.handle_binary(&request));
        assert!((&mut waiting).now_or_never().is_none());
        assert!(late.handle_binary(b"slow\xdd\x63").now_or_never().is_none());
        drop((leaver, late));

        let other = join(&hub, "other").unwrap();
        origin_color(&other).unwrap();
        block_on(other.handle_binary(&[1; 12])).unwrap();
        let moved = |sent: &[u8]| sent[0] == 0x01 && sent.ends_with(&[1, 1, 0, 0, 0]);
        while !block_on(other.outgoing()).unwrap().iter().any(|sent| moved(sent.bytes())) {}

        drop(release);
        block_on(waiting).unwrap();
    });
}
