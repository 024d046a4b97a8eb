//! Checks each message for one viewer at the moment that it is built.

use std::collections::{BTreeMap, BTreeSet};

use chunkwire::codec::{PixelUpdate, ServerPacket, TileRef};
use chunkwire::{Chunk, ChunkPos, LodTile, PixelPos, RegionPos, Rgb, ViewerId};

use super::gaze::Gaze;
use super::model::{BACKGROUND, Change, Fog, INDICES, Model, Op, serial_of};
use crate::support::client::{chunks_in, decode};

/// A request that has not been answered.
struct Read {
    pos: ChunkPos,
    /// The serial of the last edit accepted before it.
    after: u32,
    /// The versions that answer it. The viewer's own edits narrow them.
    oldest: usize,
    newest: Option<usize>,
}

pub struct Monitor {
    id: ViewerId,
    reads: Vec<Read>,
    /// Each tile awaited, with the serial of the last edit accepted before it was asked for.
    tiles: BTreeMap<RegionPos, u32>,
    unconfirmed: BTreeSet<PixelPos>,
    last_heard: BTreeMap<ChunkPos, u32>,
    /// `None` if it hears everything.
    pub gaze: Option<Gaze>,
    pub sent_batch: bool,
    /// Who has had a message since this viewer last had one, while it had one due.
    pub passed_by: BTreeSet<ViewerId>,
}

impl Monitor {
    pub fn new(id: ViewerId, nearby: bool) -> Self {
        let (reads, tiles, unconfirmed, last_heard, passed_by) = Default::default();
        Self {
            id,
            reads,
            tiles,
            unconfirmed,
            last_heard,
            gaze: nearby.then(Gaze::default),
            sent_batch: false,
            passed_by,
        }
    }

    pub fn asked(&mut self, pos: ChunkPos, model: &Model) {
        self.gaze.iter_mut().for_each(|gaze| _ = gaze.held.insert(pos.region()));
        self.reads.push(Read {
            pos,
            after: model.serial,
            oldest: model.version(pos),
            newest: None,
        });
    }

    pub fn asked_tile(&mut self, pos: RegionPos, model: &Model) {
        self.tiles.insert(pos, model.serial);
    }

    pub fn awaited(&self) -> impl Iterator<Item = ChunkPos> {
        self.reads.iter().map(|read| read.pos)
    }

    /// Notes that the viewer's own edit has turned version `before` into the current one.
    pub fn edited(&mut self, op: Op, before: usize, model: &Model) {
        for read in self.reads.iter_mut().filter(|read| read.pos == op.chunk) {
            if op.serial <= read.after {
                read.oldest = model.version(op.chunk);
            } else {
                read.newest.get_or_insert(before);
            }
        }
        if let (Change::Paste | Change::Erase, Some(gaze)) = (op.change, &mut self.gaze) {
            gaze.held.insert(op.chunk.region());
        }
        if let Change::Pixel(index) = op.change
            && !Fog::hides(op.chunk, index)
        {
            self.unconfirmed.insert(op.chunk.pixel(index));
        }
    }

    pub fn region_failed(&mut self, region: RegionPos) {
        self.reads.retain(|read| read.pos.region() != region);
        self.tiles.remove(&region);
    }

    pub fn assert_answered(&self) {
        assert_eq!(self.awaited().next(), None, "guarantee 1: a chunk for viewer {}", self.id);
        assert_eq!(self.tiles.keys().next(), None, "guarantee 1: a tile for viewer {}", self.id);
        assert_eq!(
            self.unconfirmed.first(),
            None,
            "viewer {} had a pixel that was never confirmed",
            self.id
        );
    }

    pub fn observe(&mut self, message: &[u8], model: &Model, fog: &Fog) {
        let items = match decode(message) {
            ServerPacket::Chunk(_) | ServerPacket::Protection(..) => 1,
            ServerPacket::ChunkBatch(chunks) => {
                assert!(self.sent_batch, "guarantee 2: 0x0B for a viewer that cannot read it");
                chunks.len()
            }
            ServerPacket::LodTiles(tiles) => {
                tiles.iter().map(|tile| self.observe_tile(tile, model, fog)).count()
            }
            ServerPacket::WorldUpdate(update) => {
                update.pixels.iter().map(|pixel| self.observe_pixel(pixel, model, fog)).count()
            }
            other => panic!("unexpected {other:?}"),
        };
        assert!(items > 0, "guarantee 3: an empty message");
        chunks_in(message)
            .into_iter()
            .for_each(|chunk| self.observe_chunk(&chunk.decode(), model, fog));
    }

    fn assert_no_leak(&self, pos: PixelPos, color: Rgb, fog_since: Option<u32>) {
        let secret = fog_since.is_some_and(|since| {
            serial_of(color).is_some_and(|serial| serial > since || since == 0)
        });
        assert!(
            !(secret && Fog::hides(pos.chunk(), pos.index())),
            "hidden pixel {pos} leaked to viewer {}",
            self.id
        );
    }

    fn observe_chunk(&mut self, chunk: &Chunk, model: &Model, fog: &Fog) {
        let (pos, since) = (chunk.pos(), fog.since(self.id));
        self.gaze.iter_mut().for_each(|gaze| _ = gaze.held.insert(pos.region()));
        if !model.history.contains_key(&pos) {
            // Past its limit, a viewer is taken to hold whole regions.
            return assert_eq!(*chunk, Chunk::filled(pos, BACKGROUND));
        }
        (0..=u8::MAX)
            .for_each(|index| self.assert_no_leak(pos.pixel(index), chunk.pixel(index), since));
        let veiled = Fog::hides(pos, 0) && chunk.pixel(0) == BACKGROUND;
        let shows = |version: &Chunk| version == chunk || veiled && Fog::veil(version) == *chunk;
        let versions: Vec<_> = (0..)
            .zip(&model.history[&pos])
            .filter_map(|(number, (_, version))| shows(version).then_some(number))
            .collect();
        assert!(!versions.is_empty(), "guarantee 8: chunk {pos} never looked like this");
        let own_edit_waits = |after| {
            model
                .queued
                .iter()
                .any(|op| op.author == self.id && op.chunk == pos && op.serial <= after)
        };
        self.reads.retain(|read| {
            let newest = read.newest.unwrap_or(usize::MAX);
            assert!(
                read.pos != pos || versions[0] <= newest,
                "guarantee 4: an edit of {pos} overtook an earlier read"
            );
            read.pos != pos
                || own_edit_waits(read.after)
                || !versions.iter().any(|version| (read.oldest..=newest).contains(version))
        });
    }

    fn observe_pixel(&mut self, pixel: PixelUpdate, model: &Model, fog: &Fog) {
        let (pos, serial) = (pixel.pos.chunk(), serial_of(pixel.color));
        self.assert_no_leak(pixel.pos, pixel.color, fog.since(self.id));
        let version = model.history[&pos]
            .iter()
            .position(|(_, version)| version.pixel(pixel.pos.index()) == pixel.color);
        let version = version.expect("the pixel was never drawn");
        let overtaken =
            |read: &Read| read.pos == pos && read.newest.is_some_and(|newest| newest < version);
        assert!(
            !self.reads.iter().any(overtaken),
            "guarantee 4: a pixel overtook an earlier read of {pos}"
        );
        if pixel.player == self.id.0 {
            self.unconfirmed.remove(&pixel.pos);
        } else {
            assert!(
                self.gaze.as_ref().is_none_or(|gaze| gaze.may_hear(pos.region(), serial.unwrap())),
                "viewer {} heard of {pos}, which is not live",
                self.id
            );
            assert!(
                self.last_heard.insert(pos, serial.unwrap()) < serial,
                "guarantee 4: pixels of {pos} out of order"
            );
        }
    }

    fn observe_tile(&mut self, tile: TileRef<'_>, model: &Model, fog: &Fog) {
        if let Some(after) = self.tiles.remove(&tile.pos) {
            let earlier = |op: &Op| {
                op.author == self.id && op.chunk.region() == tile.pos && op.serial <= after
            };
            assert!(
                !model.queued.iter().any(earlier),
                "guarantee 4: tile {} overtook an edit",
                tile.pos
            );
        }
        let colors = LodTile::from(*tile.colors);
        for index in INDICES {
            let shown = fog.show(self.id, model.current(tile.pos.chunk(index)));
            let mean = |channel| {
                (shown
                    .pixels()
                    .iter()
                    .skip(channel)
                    .step_by(3)
                    .map(|&byte| usize::from(byte))
                    .sum::<usize>()
                    / 256) as u8
            };
            assert_eq!(
                colors.get(index),
                Rgb([0, 1, 2].map(mean)),
                "guarantee 6: tile {} is not what the viewer may see",
                tile.pos
            );
        }
        assert_eq!(colors.get(2), BACKGROUND);
    }
}
