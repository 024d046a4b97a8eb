//! The protocol's rules, on a simulated clock.

mod chat;
mod crowds;
mod cursors;
mod hosting;
mod permissions;
#[path = "../support/mod.rs"]
mod support;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use chunkwire::batcher::BatcherConfig;
use chunkwire::codec::{ChatFormat, ClientPacket, Cursor, Message};
use chunkwire::session::{Dismissal, Room, RoomEvent, Session, SessionConfig, Transmit};
use chunkwire::store::MemoryStore;
use chunkwire::{Batcher, Codec, Rgb, ViewerId};

const ANN: ViewerId = ViewerId(1);
const BOB: ViewerId = ViewerId(2);

struct Rig {
    room: Room,
    now: Instant,
    store: MemoryStore,
    /// Its socket takes nothing.
    stalled: Option<ViewerId>,
}

impl Rig {
    /// A room with Ann, who reads plain chat, and Bob, who reads JSON.
    fn with(batcher: BatcherConfig, password: &str) -> Self {
        let batcher = Batcher::new("main".parse().unwrap(), Rgb::WHITE, batcher);
        let room = Room::new(batcher, SessionConfig::default().admin_password(password));
        let mut rig =
            Self { room, now: Instant::now(), store: MemoryStore::new(Rgb::WHITE), stalled: None };
        rig.join(ANN, ChatFormat::Plain);
        rig.join(BOB, ChatFormat::Json);
        rig.wait(0);
        rig
    }

    fn new() -> Self {
        Self::with(BatcherConfig::default(), "open sesame")
    }

    fn join(&mut self, id: ViewerId, chat: ChatFormat) {
        self.room.join(Session::new(id, chat, &SessionConfig::default()), self.now);
    }

    fn send(&mut self, id: ViewerId, packet: ClientPacket<'_>) {
        self.room.handle_binary(id, &encode(packet), self.now).unwrap();
    }

    fn point(&mut self, id: ViewerId, x: i32, y: i32) {
        self.send(id, ClientPacket::Move(Cursor { x, y, color: Rgb::WHITE, tool: 0 }));
    }

    fn say(&mut self, id: ViewerId, line: &str) {
        self.room.handle_text(id, &format!("{line}\n"), self.now);
    }

    /// Lets time pass, and returns everybody's messages.
    fn wait(&mut self, millis: u64) -> BTreeMap<ViewerId, Vec<Message>> {
        let mut inboxes: BTreeMap<_, Vec<_>> =
            self.room.players().map(|id| (id, Vec::new())).collect();
        for step in [0, millis] {
            self.now += Duration::from_millis(step);
            self.room.handle_timeout(self.now);
            while let Some(job) = self.room.batcher_mut().poll_job() {
                self.room.batcher_mut().handle_completion(job.run(&self.store), self.now);
            }
            while let Some(Transmit { viewer: id, message, .. }) = self.room.poll_transmit(self.now)
            {
                if self.stalled != Some(id) {
                    self.room.handle_sent(id, message.bytes().len(), self.now);
                }
                inboxes.get_mut(&id).unwrap().push(message);
            }
        }
        inboxes
    }

    fn events(&mut self) -> Vec<RoomEvent> {
        std::iter::from_fn(|| self.room.poll_event(self.now)).collect()
    }

    fn dismissals(&mut self) -> Vec<(ViewerId, Dismissal)> {
        self.events()
            .into_iter()
            .filter_map(|event| {
                if let RoomEvent::Left { viewer, dismissal, .. } = event {
                    Some((viewer, dismissal?))
                } else {
                    None
                }
            })
            .collect()
    }
}

fn encode(packet: ClientPacket<'_>) -> Vec<u8> {
    let mut message = Vec::new();
    Codec::default().encode_client(&packet, &mut message).unwrap();
    message
}
