//! A sender wired to model clients, and the columns and hooks that the scenarios share.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use chunkwire::ViewerId;
use chunkwire::hook::{SendEvent, SendHook};
use chunkwire::voxel::{BlockChange, Column, ColumnPos, ColumnRect, Sender, SenderConfig};

use crate::client::Client;
use crate::wire::{self, Frame};
use crate::{fixture, support};

pub const ORIGIN: ColumnPos = ColumnPos::new(0, 0);
pub const ANN: ViewerId = ViewerId(1);
pub const BOB: ViewerId = ViewerId(2);
pub const STONE: u16 = 1;
pub const DIAMOND: u16 = 56;

pub struct Host {
    pub sender: Sender,
    pub clients: BTreeMap<ViewerId, Client>,
    /// How many jobs have been run.
    pub jobs: usize,
}

impl Host {
    /// A world of [`stone`] out to `radius`.
    pub fn new(config: SenderConfig, radius: u32) -> Self {
        let mut sender = Sender::new("overworld", config).unwrap();
        let mut column = stone(ORIGIN);
        for pos in ColumnRect::around(ORIGIN, radius).iter() {
            column.set_pos(pos);
            assert!(sender.handle_column(column.clone()));
        }
        Self { sender, clients: BTreeMap::new(), jobs: 0 }
    }

    /// 3 x 3 columns, which Ann and Bob are about to be sent.
    pub fn small() -> Self {
        let mut host = Self::new(SenderConfig::default(), 1);
        host.join(ANN, 1);
        host.join(BOB, 1);
        host
    }

    pub fn join(&mut self, viewer: ViewerId, radius: u32) {
        self.sender.add_viewer(viewer, ORIGIN, radius);
        self.clients.insert(viewer, Client::new(self.sender.empty_snapshot(ORIGIN).has_sky()));
    }

    pub fn hook(&mut self, hook: impl Fn(&mut SendEvent<'_, Column>) + Send + Sync + 'static) {
        self.sender.add_hook(Arc::new(Closure(hook)));
    }

    pub fn set(&mut self, [x, y, z]: [i32; 3], id: u16) {
        assert!(self.sender.handle_block_change(BlockChange::new(x, y, z, id, 0).unwrap()));
    }

    pub fn edit(&mut self, pos: ColumnPos, edit: impl FnOnce(&mut Column)) {
        let mut column = self.sender.snapshot(pos).unwrap();
        edit(&mut column);
        assert!(self.sender.handle_column(column));
    }

    pub fn id(&self, viewer: ViewerId, at: [i32; 3]) -> Option<u16> {
        self.clients[&viewer].id(at)
    }

    /// Delivers all that is owed, with jobs done last first, and gives Ann's frames.
    pub fn settle(&mut self) -> Vec<Frame> {
        let mut frames = Vec::new();
        loop {
            while let Some(transmit) = self.sender.poll_transmit() {
                let [frame] = wire::frames(&transmit.bytes).try_into().unwrap();
                self.clients.get_mut(&transmit.viewer).unwrap().receive(&transmit, &frame);
                self.sender.handle_sent(transmit.viewer, transmit.bytes.len());
                frames.extend((transmit.viewer == ANN).then_some(frame));
            }
            let jobs: Vec<_> = std::iter::from_fn(|| self.sender.poll_job()).collect();
            if jobs.is_empty() {
                return frames;
            }
            self.jobs += jobs.len();
            jobs.into_iter().rev().for_each(|job| self.sender.handle_completion(job.run()));
        }
    }

    /// Settles, and describes Ann's frames.
    pub fn sent(&mut self) -> Vec<String> {
        self.settle().iter().map(describe).collect()
    }
}

pub fn describe(frame: &Frame) -> String {
    match (frame.id, frame.entries.first()) {
        (0x23, _) => "block".into(),
        (0x22, _) => format!("{} blocks", frame.blocks.len()),
        (0x21, Some(entry)) if !entry.continuous => format!("sections {:#b}", entry.mask),
        (0x21, Some(entry)) if entry.mask == 0 => "unload".into(),
        (0x21, _) => "column".into(),
        _ => format!("bulk of {}", frame.entries.len()),
    }
}

struct Closure<F>(F);

impl<F: Fn(&mut SendEvent<'_, Column>) + Send + Sync> SendHook<Column> for Closure<F> {
    fn on_send(&self, event: &mut SendEvent<'_, Column>) {
        self.0(event);
    }
}

/// Each place in a column's lowest `height` layers.
pub fn places(height: i32) -> impl Iterator<Item = [i32; 3]> {
    (0..height * 256).map(|at| [at & 15, at >> 8, at >> 4 & 15])
}

/// Two sections of stone.
pub fn stone(pos: ColumnPos) -> Column {
    let mut column = Column::new(pos);
    places(32).for_each(|[x, y, z]| column.set_block_id(x, y, z, STONE).unwrap());
    column
}

/// `count` columns in a row, of the largest size, that do not compress.
pub fn noise(count: i32) -> Vec<Column> {
    let (mut column, mut random) = (Column::new(ORIGIN), fastrand::Rng::with_seed(1));
    for [x, y, z] in places(256) {
        column.set_block_id(x, y, z, random.u16(..4096)).unwrap();
        column.set_block_data(x, y, z, random.u8(..16)).unwrap();
        column.set_emitted_light(x, y, z, random.u8(..16)).unwrap();
        column.set_sky_light(x, y, z, random.u8(..16)).unwrap();
    }
    let moved = |x| {
        column.set_pos(ColumnPos::new(x, 0));
        column.clone()
    };
    (0..count).map(moved).collect()
}

/// The 49 real columns, and what is expected of them.
pub fn real() -> Option<(Vec<Column>, serde_json::Value)> {
    static COLUMNS: OnceLock<Vec<Column>> = OnceLock::new();
    let path = support::data::find(fixture::COLUMNS)?;
    let columns = COLUMNS.get_or_init(|| fixture::read(&path)).clone();
    assert_eq!(columns.len(), 49);
    Some((columns, support::data::json("minecraft/expected.json")?))
}

pub fn number<T: TryFrom<i64, Error: std::fmt::Debug>>(value: &serde_json::Value) -> T {
    value.as_i64().unwrap().try_into().unwrap()
}

pub fn numbers(list: &serde_json::Value) -> Vec<u16> {
    list.as_array().unwrap().iter().map(number).collect()
}
