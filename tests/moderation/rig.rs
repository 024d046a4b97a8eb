//! A moderated hub on stores in memory, which can fail.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use chunkwire::codec::{ChatFormat, ClientPacket, Codec, Message, Rank, ServerPacket};
use chunkwire::hub::{Connection, Hub, HubConfig};
use chunkwire::moderation::Moderation;
use chunkwire::session::{SessionConfig, Visitor};
use chunkwire::store::{Loaded, MemoryStore, Metadata, RegionUpdate, StoreError, StoreErrorKind};
use chunkwire::{Edit, LodTile, PixelPos, Region, RegionPos, RegionStore, Rgb, WorldName};
use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::runtime::Runtime;

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    RUNTIME.block_on(async { tokio::time::timeout(Duration::from_secs(60), future).await }).unwrap()
}

pub struct Store {
    memory: MemoryStore,
    /// Whether metadata can be neither read nor saved.
    pub is_down: AtomicBool,
    /// Whether a save of metadata finds another writer.
    pub is_taken: AtomicBool,
}

impl Store {
    fn reach(&self) -> Result<&MemoryStore, StoreError> {
        let down = || StoreError::new(StoreErrorKind::Invalid, "the disk is down");
        (!self.is_down.load(SeqCst)).then_some(&self.memory).ok_or_else(down)
    }
}

impl RegionStore for Store {
    fn background(&self) -> Rgb {
        Rgb::WHITE
    }
    fn load_regions(&self, positions: &[RegionPos]) -> Vec<Loaded<Region>> {
        self.memory.load_regions(positions)
    }
    fn load_tiles(&self, positions: &[RegionPos]) -> Vec<Loaded<LodTile>> {
        self.memory.load_tiles(positions)
    }
    fn save(&self, updates: &[RegionUpdate]) -> Result<(), StoreError> {
        self.memory.save(updates)
    }
    fn list_regions(&self) -> Result<Vec<RegionPos>, StoreError> {
        self.memory.list_regions()
    }
    fn is_new(&self) -> Result<bool, StoreError> {
        self.memory.is_new()
    }
    fn metadata(&self) -> Result<Metadata, StoreError> {
        self.reach()?.metadata()
    }
    fn save_metadata(&self, metadata: &Metadata) -> Result<(), StoreError> {
        if self.is_taken.load(SeqCst) {
            return Err(StoreError::new(StoreErrorKind::Fenced, "another writer has it"));
        }
        self.reach()?.save_metadata(metadata)
    }
}

#[derive(Clone, Default)]
struct Stores(Arc<Mutex<HashMap<WorldName, Arc<Store>>>>);

impl Stores {
    fn get(&self, world: WorldName) -> Arc<Store> {
        let new = || Store {
            memory: MemoryStore::new(Rgb::WHITE),
            is_down: false.into(),
            is_taken: false.into(),
        };
        Arc::clone(self.0.lock().entry(world).or_insert_with(|| new().into()))
    }
}

pub struct Rig {
    pub hub: Hub,
    stores: Stores,
}

impl Rig {
    pub fn new() -> Self {
        Self::with(Moderation::default())
    }

    pub fn with(moderation: Moderation) -> Self {
        Self::on(Stores::default(), moderation)
    }

    fn on(stores: Stores, moderation: Moderation) -> Self {
        let session = SessionConfig::default().admin_password("root").max_failed_logins(99);
        let config = HubConfig::default().session(session.chat_quota(1, 0).pixel_quota(9, 0));
        let (config, source) = (moderation.mod_password("staff").install(config), stores.clone());
        Self { hub: Hub::new(config, move |world| Ok(source.get(world))).unwrap(), stores }
    }

    pub fn restart(&self) -> Self {
        self.hub.shutdown().unwrap();
        Self::on(self.stores.clone(), Moderation::default())
    }

    pub fn store(&self, world: &str) -> Arc<Store> {
        self.stores.get(world.parse().unwrap())
    }

    /// Tries to join with a rank that the host gives.
    pub fn join_as(&self, world: &str, address: &str, rank: Rank) -> Player {
        let mut visitor = Visitor::new(address.parse().unwrap());
        visitor.rank = rank;
        let connection = self.hub.connect_as(ChatFormat::Plain, visitor).unwrap();
        let mut player = Player { connection, binary: Vec::new(), text: Vec::new() };
        player.send(ClientPacket::Join(world.parse().unwrap()));
        player
    }

    pub fn join(&self, address: &str) -> Player {
        self.join_as("main", address, Rank::User)
    }

    pub fn staff(&self, rank: Rank) -> Player {
        let mut player = self.join_as("main", "198.51.100.1", rank);
        player.heard();
        player
    }

    /// Sets a pixel in the player's world, and returns what the player is told.
    pub fn draw(&self, player: &mut Player, world: &str, color: Rgb) -> String {
        player.heard();
        player.send(ClientPacket::Edit(Edit::SetPixel(PixelPos::new(0, 0).unwrap(), color)));
        block_on(async {
            let world = self.hub.hold(world.parse().unwrap()).await.unwrap();
            world.region(RegionPos::new(0, 0).unwrap(), None).await.unwrap();
        });
        player.heard()
    }
}

pub struct Player {
    pub connection: Connection,
    binary: Vec<Vec<u8>>,
    text: Vec<String>,
}

impl Player {
    pub fn id(&self) -> u32 {
        self.connection.id().0
    }

    pub fn send(&mut self, packet: ClientPacket<'_>) {
        let mut bytes = Vec::new();
        Codec::default().encode_client(&packet, &mut bytes).unwrap();
        _ = block_on(self.connection.handle_binary(&bytes));
    }

    fn receive(&mut self) {
        // This takes the world's lock, so whatever let the last call return has been sent.
        _ = block_on(self.connection.handle_text("\n"));
        while let Some(Ok(messages)) = self.connection.outgoing().now_or_never() {
            for message in messages {
                let bytes = message.bytes().to_vec();
                match message {
                    Message::Text(_) => self.text.push(String::from_utf8(bytes).unwrap()),
                    _ => self.binary.push(bytes),
                }
            }
        }
    }

    /// The lines that have come since the last call.
    pub fn heard(&mut self) -> String {
        self.receive();
        std::mem::take(&mut self.text).join("\n")
    }

    /// Says a line, and returns the answer.
    pub fn say(&mut self, line: &str) -> String {
        self.heard();
        _ = block_on(self.connection.handle_text(&format!("{line}\n")));
        self.heard()
    }

    #[track_caller]
    pub fn expect(&mut self, line: &str, words: &str) {
        let answer = self.say(line);
        assert!(answer.contains(words), "{line} was answered with {answer:?}");
    }

    /// What `pick` finds in the packets so far.
    pub fn packets<T>(&mut self, pick: impl Fn(ServerPacket<'_>) -> Option<T>) -> Vec<T> {
        self.receive();
        self.binary
            .iter()
            .map(|bytes| crate::support::client::decode(bytes))
            .filter_map(pick)
            .collect()
    }

    /// Each rank that it has been told.
    pub fn ranks(&mut self) -> Vec<u8> {
        self.packets(|packet| match packet {
            ServerPacket::Rank(rank) => Some(rank as u8),
            _ => None,
        })
    }

    pub fn is_out(&self) -> bool {
        self.connection.closed().now_or_never().is_some()
    }
}
