//! The world as it should be: every version of every chunk, and what each viewer may see of it.

use std::collections::BTreeMap;

use chunkwire::hook::{SendEvent, SendHook};
use chunkwire::{Chunk, ChunkPos, Edit, RegionPos, Rgb, ViewerId, pattern};
use parking_lot::Mutex;

pub const BACKGROUND: Rgb = Rgb([200, 201, 202]);
/// The world is small, so that requests and edits keep meeting.
pub const INDICES: [u8; 4] = [0, 1, 63, 255];

/// The middle row is just within reach of both others, which are out of each other's.
pub const ROWS: [i32; 3] = [-1, 15, 31];

pub fn regions() -> impl Iterator<Item = RegionPos> + Clone {
    ROWS.into_iter().flat_map(|y| [-2, -1].map(|x| RegionPos::new(x, y).unwrap()))
}

pub fn chunks() -> impl Iterator<Item = ChunkPos> + Clone {
    regions().flat_map(|region| INDICES.map(|index| region.chunk(index)))
}

/// Each edit has a colour of its own, so a pixel tells which edit drew it.
pub fn color(serial: u32) -> Rgb {
    Rgb([0, (serial >> 8) as u8, serial as u8])
}

pub fn serial_of(Rgb([red, high, low]): Rgb) -> Option<u32> {
    (red == 0).then(|| u16::from_be_bytes([high, low]).into())
}

#[derive(Clone, Copy, Debug)]
pub enum Change {
    Pixel(u8),
    Paste,
    Erase,
    Protect(bool),
}

#[derive(Clone, Copy, Debug)]
pub struct Op {
    pub serial: u32,
    pub author: ViewerId,
    pub chunk: ChunkPos,
    pub change: Change,
    pub overrides: bool,
}

impl Op {
    pub fn with_edit<T>(self, use_it: impl FnOnce(Edit<'_>) -> T) -> T {
        match self.change {
            Change::Pixel(index) => {
                use_it(Edit::SetPixel(self.chunk.pixel(index), color(self.serial)))
            }
            Change::Paste => {
                use_it(Edit::Paste(self.chunk, noise(self.chunk, self.serial).pixels()))
            }
            Change::Erase => use_it(Edit::Erase(self.chunk, color(self.serial))),
            Change::Protect(protected) => use_it(Edit::Protect(self.chunk, protected)),
        }
    }
}

/// Pixels that do not compress. Every fourth has the colour of `serial`, and no other has any's.
fn noise(pos: ChunkPos, serial: u32) -> Chunk {
    let mut chunk = pattern::noise(pos, serial.into());
    chunk.pixels_mut().iter_mut().step_by(3).for_each(|red| *red |= 1);
    (0..=u8::MAX).step_by(4).for_each(|index| chunk.set_pixel(index, color(serial)));
    chunk
}

pub struct Model {
    /// Each chunk's versions, oldest first, with the serial of the edit that made each.
    pub history: BTreeMap<ChunkPos, Vec<(u32, Chunk)>>,
    /// Edits that wait for their region.
    pub queued: Vec<Op>,
    pub serial: u32,
}

impl Model {
    pub fn new(seed: u64) -> Self {
        let absent = regions().nth(seed as usize % 6).unwrap();
        let first = |pos: ChunkPos| {
            if pos.region() == absent { Chunk::filled(pos, BACKGROUND) } else { noise(pos, 0) }
        };
        Self {
            history: chunks().map(|pos| (pos, vec![(0, first(pos))])).collect(),
            queued: Vec::new(),
            serial: 0,
        }
    }

    pub fn current(&self, pos: ChunkPos) -> &Chunk {
        &self.history[&pos].last().unwrap().1
    }

    pub fn version(&self, pos: ChunkPos) -> usize {
        self.history[&pos].len() - 1
    }

    /// Returns false if protection forbids the edit.
    pub fn apply(&mut self, op: Op) -> bool {
        let mut chunk = self.current(op.chunk).clone();
        if chunk.is_protected() && !op.overrides {
            return false;
        }
        match op.change {
            Change::Pixel(index) => chunk.set_pixel(index, color(op.serial)),
            Change::Paste => *chunk.pixels_mut() = *noise(op.chunk, op.serial).pixels(),
            Change::Erase => *chunk.pixels_mut() = color(op.serial).fill(),
            Change::Protect(protected) => chunk.set_protected(protected),
        }
        if chunk != *self.current(op.chunk) {
            self.history.get_mut(&op.chunk).unwrap().push((op.serial, chunk));
        }
        true
    }
}

/// A hook. In the right half of the world it cancels each region's last chunk, and paints over the
/// top half of its first two. It knows the serial after which each viewer was put in the fog.
#[derive(Default)]
pub struct Fog(pub Mutex<BTreeMap<ViewerId, u32>>);

impl Fog {
    pub fn hides(chunk: ChunkPos, pixel: u8) -> bool {
        chunk.region().x() >= -1 && (chunk.index() == 255 || chunk.index() < 2 && pixel < 128)
    }

    pub fn veil(chunk: &Chunk) -> Chunk {
        let mut veiled = chunk.clone();
        (0..=u8::MAX)
            .filter(|&pixel| Self::hides(chunk.pos(), pixel))
            .for_each(|pixel| veiled.set_pixel(pixel, BACKGROUND));
        veiled.set_protected(chunk.is_protected() && !Self::hides(chunk.pos(), 255));
        veiled
    }

    pub fn since(&self, viewer: ViewerId) -> Option<u32> {
        self.0.lock().get(&viewer).copied()
    }

    pub fn show(&self, viewer: ViewerId, chunk: &Chunk) -> Chunk {
        if self.since(viewer).is_some() { Self::veil(chunk) } else { chunk.clone() }
    }
}

impl SendHook<Chunk> for Fog {
    fn covers(&self, viewer: ViewerId, region: RegionPos) -> bool {
        region.x() >= -1 && self.since(viewer).is_some()
    }

    fn on_send(&self, event: &mut SendEvent<'_, Chunk>) {
        match event.pos().index() {
            255 => event.set_cancelled(true),
            0 | 1 => event.snapshot_mut().pixels_mut()[..384].as_chunks_mut().0.fill(BACKGROUND.0),
            _ => {}
        }
    }
}
