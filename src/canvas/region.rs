use std::convert::Infallible;
use std::fmt;
use std::sync::Arc;

use super::overlay::{Edited, Overlay};
use super::wire::{self, Wire};
use super::{Chunk, ChunkRef, Edit, LodTile, Rgb, rle};
use crate::geometry::{ChunkMask, PixelPos, RegionPos};

/// 16 x 16 chunks, kept ready to send.
///
/// An untouched region allocates nothing. A clone shares the pixels and is a snapshot: later
/// changes to either leave the other as it was.
#[derive(Clone)]
pub struct Region {
    pos: RegionPos,
    /// The RLE of an untouched chunk, which ends with the background.
    blank: [u8; 11],
    wire: Option<Arc<Wire>>,
    overlay: Option<Arc<Overlay>>,
}

/// An overlay of up to this size is never worth a rebuild.
const SMALL_OVERLAY_BYTES: usize = 64 << 10;

impl Region {
    /// A region in which nobody has drawn.
    pub fn new(pos: RegionPos, background: Rgb) -> Self {
        Self { pos, blank: rle::uniform(background), wire: None, overlay: None }
    }

    pub(crate) fn from_wire(wire: Wire, background: Rgb) -> Self {
        Self {
            pos: wire.pos,
            blank: rle::uniform(background),
            wire: Some(Arc::new(wire)),
            overlay: None,
        }
    }

    /// Where it lies.
    #[inline]
    pub fn pos(&self) -> RegionPos {
        self.pos
    }

    /// The colour of what nobody has drawn.
    pub fn background(&self) -> Rgb {
        let [.., red, green, blue] = self.blank;
        Rgb([red, green, blue])
    }

    /// The chunk with this [index](crate::ChunkPos::index).
    #[inline]
    pub fn chunk(&self, index: u8) -> ChunkRef<'_> {
        let pos = self.pos.chunk(index);
        match (self.edited(index), &self.wire) {
            (Some(edited), _) => edited.chunk(pos),
            (_, Some(wire)) => wire.chunk(index),
            (_, None) => ChunkRef::trusted(pos, false, &self.blank),
        }
    }

    #[inline]
    fn edited(&self, index: u8) -> Option<&Edited> {
        self.overlay.as_ref()?.get(index)
    }

    #[inline]
    pub(crate) fn decode(&self, index: u8) -> Chunk {
        self.chunk(index).decode()
    }

    #[inline]
    pub(crate) fn is_protected(&self, index: u8) -> bool {
        self.chunk(index).is_protected()
    }

    /// Replaces the chunk at `chunk.pos()`.
    ///
    /// # Panics
    /// If that position lies in another region.
    pub fn set_chunk(&mut self, chunk: &Chunk) {
        assert_eq!(chunk.pos().region(), self.pos, "the chunk belongs to another region");
        let overlay = Arc::make_mut(self.overlay.get_or_insert_default());
        overlay.set(chunk.pos().index(), Edited::new(chunk));
        self.tidy();
    }

    /// Applies an edit of one of its chunks, and returns whether that changed anything.
    #[inline]
    pub(crate) fn apply(&mut self, edit: Edit<'_>) -> bool {
        let old = self.chunk(edit.chunk().index());
        let (pixels, protected) = match edit {
            Edit::SetPixel(pos, color) => return self.set_pixel(pos, color) != color,
            Edit::Paste(_, pixels) => (Some(*pixels), old.is_protected()),
            Edit::Erase(_, color) => (Some(color.fill()), old.is_protected()),
            Edit::Protect(_, protected) => (None, protected),
        };
        let mut chunk = old.decode();
        let pixels = pixels.filter(|pixels| pixels != chunk.pixels());
        let changed = pixels.is_some() || protected != chunk.is_protected();
        if let Some(pixels) = pixels {
            *chunk.pixels_mut() = pixels;
        }
        if changed {
            chunk.set_protected(protected);
            self.set_chunk(&chunk);
        }
        changed
    }

    /// Like [`Self::apply`], and returns the colour that the pixel had.
    #[inline]
    pub(crate) fn set_pixel(&mut self, pos: PixelPos, color: Rgb) -> Rgb {
        let mut chunk = self.decode(pos.chunk().index());
        let before = chunk.pixel(pos.index());
        if before != color {
            chunk.set_pixel(pos.index(), color);
            self.set_chunk(&chunk);
        }
        before
    }

    /// Rebuilds the wire once the overlay rivals it in size, so that each change pays for a
    /// constant number of chunk copies.
    fn tidy(&mut self) {
        let limit = self.wire.as_ref().map_or(0, |wire| wire.len()).max(SMALL_OVERLAY_BYTES);
        if self.overlay.as_ref().is_some_and(|overlay| overlay.bytes() > limit) {
            self.rebuild();
        }
    }

    /// Moves the overlay into a new wire.
    pub(crate) fn rebuild(&mut self) {
        if self.overlay.is_none() {
            return;
        }
        let Ok(wire) = Wire::build(self.pos, self.entry_bytes(ChunkMask::FULL), |pos, out| {
            wire::write_entry(self.chunk(pos.index()), out);
            Ok::<_, Infallible>(())
        });
        if self.wire.as_ref().is_none_or(|old| old.tile.get().is_some()) {
            wire.tile.get_or_init(|| self.tile());
        }
        (self.wire, self.overlay) = (Some(Arc::new(wire)), None);
    }

    /// The average colour of each chunk. It is computed once; a change recomputes only its chunk.
    pub fn tile(&self) -> LodTile {
        let mut tile = match &self.wire {
            Some(wire) => wire.tile().clone(),
            None => LodTile::filled(self.background()),
        };
        for index in self.overlay.iter().flat_map(|overlay| overlay.mask().iter()) {
            self.edited(index).inspect(|edited| tile.set(index, edited.average));
        }
        tile
    }

    /// The memory that it holds beyond its own size.
    #[inline]
    pub(crate) fn heap_bytes(&self) -> usize {
        let wire = self.wire.as_ref().map_or(0, |wire| size_of::<Wire>() + wire.len());
        wire + self.overlay.as_ref().map_or(0, |overlay| overlay.bytes())
    }

    /// Splits `mask` into chunks that can be copied from the wire in stretches, and the rest.
    #[inline]
    fn split(
        &self,
        mask: ChunkMask,
    ) -> (impl Iterator<Item = &[u8]>, impl Iterator<Item = ChunkRef<'_>>) {
        let apart = match (&self.wire, &self.overlay) {
            (None, _) => mask,
            (_, None) => ChunkMask::EMPTY,
            (_, Some(overlay)) => mask & overlay.mask(),
        };
        let stretches = self
            .wire
            .iter()
            .flat_map(move |wire| (mask & !apart).spans().map(|span| wire.entries(span)));
        (stretches, apart.iter().map(|index| self.chunk(index)))
    }

    /// The length of what [`Self::write_entries`] appends.
    pub(crate) fn entry_bytes(&self, mask: ChunkMask) -> usize {
        let (stretches, apart) = self.split(mask);
        stretches.map(<[u8]>::len).sum::<usize>()
            + apart.map(|chunk| wire::HEADER_BYTES + chunk.rle().len()).sum::<usize>()
    }

    /// Appends the 0x0B entries of the chunks in `mask`, edited ones last.
    pub(crate) fn write_entries(&self, mask: ChunkMask, out: &mut Vec<u8>) {
        let (stretches, apart) = self.split(mask);
        stretches.for_each(|entries| out.extend_from_slice(entries));
        apart.for_each(|chunk| wire::write_entry(chunk, out));
    }
}

/// Regions are equal when their position, background, pixels and protection are.
impl PartialEq for Region {
    fn eq(&self, other: &Self) -> bool {
        self.blank == other.blank
            && (0..=u8::MAX).all(|index| self.chunk(index) == other.chunk(index))
    }
}

impl Eq for Region {}

impl fmt::Debug for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Region")
            .field("pos", &self.pos)
            .field("background", &self.background())
            .field("wire_bytes", &self.entry_bytes(ChunkMask::FULL))
            .finish_non_exhaustive()
    }
}
