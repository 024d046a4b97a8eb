//! A region is stored as layers: patches, newest first, over a whole record or over nothing. Each
//! layer has a record of pixels and a record of their averages.

use std::convert::Infallible;
use std::path::Path;

use crate::canvas::wire::{self, Wire};
use crate::canvas::{ChunkRef, LodTile, Region, Rgb};
use crate::geometry::{ChunkMask, RegionPos};
use crate::store::record::{self, Effort, Kind, Sealed, plain, tile};
use crate::store::{RegionUpdate, StoreError};

/// One of a layer's two records.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LayerHalf {
    Pixels,
    Tile,
}

impl LayerHalf {
    pub(super) const BOTH: [Self; 2] = [Self::Pixels, Self::Tile];

    pub(super) fn kind(self, whole: bool) -> Kind {
        match (self, whole) {
            (Self::Pixels, true) => Kind::Region,
            (Self::Pixels, false) => Kind::RegionPatch,
            (Self::Tile, true) => Kind::Tile,
            (Self::Tile, false) => Kind::TilePatch,
        }
    }
}

/// Where a record lies.
#[derive(Clone, Copy, Default)]
pub(super) struct Span {
    pub(super) offset: u64,
    pub(super) length: u32,
}

/// What layers lie in: a log, a segment, or memory.
pub(super) trait RecordHolder {
    fn record(&self, half: LayerHalf, span: Span) -> Result<Sealed<'_>, StoreError>;
    /// `None` for memory.
    fn path(&self) -> Option<&Path>;
}

#[derive(Clone, Copy)]
pub(super) struct RegionLayer<'a> {
    pub(super) holder: &'a dyn RecordHolder,
    /// Whether it hides all older layers.
    pub(super) whole: bool,
    /// By [`LayerHalf`].
    pub(super) spans: [Span; 2],
}

impl<'a> RegionLayer<'a> {
    #[inline]
    pub(super) fn read(&self, half: LayerHalf) -> Result<Sealed<'a>, StoreError> {
        self.holder.record(half, self.spans[half as usize])
    }

    /// Names this layer's file in an error.
    pub(super) fn blame(&self, error: StoreError) -> StoreError {
        match self.holder.path() {
            Some(path) => error.with_place(path.display()),
            None => error,
        }
    }
}

/// A layer that is not in a file yet.
pub(super) struct Encoded {
    pub(super) whole: bool,
    /// By [`LayerHalf`].
    pub(super) records: [Vec<u8>; 2],
}

impl Encoded {
    pub(super) fn update(RegionUpdate { region, changed, .. }: &RegionUpdate) -> Self {
        match *changed {
            ChunkMask::FULL => {
                Self::whole(region.pos(), plain::write_region(region), &region.tile())
            }
            _ => {
                let chunks = || changed.iter().map(|index| region.chunk(index));
                let averages =
                    chunks().map(|chunk| (chunk.pos().index(), chunk.decode().average()));
                Self::patch(region.pos(), chunks(), averages)
            }
        }
    }

    pub(super) fn whole(pos: RegionPos, pixels: Vec<u8>, tile: &LodTile) -> Self {
        Self { whole: true, records: [pixels, tile::write(pos, tile)] }
    }

    fn patch<'a>(
        pos: RegionPos,
        chunks: impl Iterator<Item = ChunkRef<'a>>,
        averages: impl Iterator<Item = (u8, Rgb)>,
    ) -> Self {
        let records = [plain::write_patch(pos, chunks), tile::write_patch(pos, averages)];
        Self { whole: false, records }
    }

    pub(super) fn copy(layer: &RegionLayer<'_>) -> Result<Self, StoreError> {
        let mut records = [Vec::new(), Vec::new()];
        for half in LayerHalf::BOTH {
            layer.read(half)?.copy_to(0, &mut records[half as usize]);
        }
        Ok(Self { whole: layer.whole, records })
    }

    /// One layer that stands for all of `layers`.
    pub(super) fn flatten(
        pos: RegionPos,
        background: Rgb,
        layers: &[RegionLayer<'_>],
    ) -> Result<Self, StoreError> {
        let (patches, base) = split(layers);
        if base.is_some() {
            let pixels = plain::write_region(&region(pos, background, layers)?);
            return Ok(Self::whole(pos, pixels, &self::tile(pos, background, layers)?));
        }
        let mut averages = [None; 256];
        patch_averages(pos, patches, |index, average| {
            averages[usize::from(index)] = Some(average)
        })?;
        let averages = (0..=u8::MAX).zip(averages).filter_map(|(index, rgb)| Some((index, rgb?)));
        with_patched_chunks(pos, patches, |chunks| {
            Self::patch(pos, chunks.iter().flatten().copied(), averages)
        })
    }

    /// The smallest layer that stands for all of `layers`.
    pub(super) fn pack(
        pos: RegionPos,
        background: Rgb,
        layers: &[RegionLayer<'_>],
    ) -> Result<Self, StoreError> {
        let (region, mut pixels) = (region(pos, background, layers)?, Vec::new());
        match layers
            .first()
            .filter(|top| top.whole)
            .map(|top| top.read(LayerHalf::Pixels))
            .transpose()?
        {
            Some(record) if record::is_packed(&record) => record.copy_to(0, &mut pixels),
            _ => pixels = record::write_smallest(&region, Effort::Thorough),
        }
        Ok(Self::whole(pos, pixels, &self::tile(pos, background, layers)?))
    }

    pub(super) fn layer(&self) -> RegionLayer<'_> {
        RegionLayer { holder: self, whole: self.whole, spans: Default::default() }
    }
}

impl RecordHolder for Encoded {
    fn record(&self, half: LayerHalf, _: Span) -> Result<Sealed<'_>, StoreError> {
        Ok(self.records[half as usize][..].into())
    }

    fn path(&self) -> Option<&Path> {
        None
    }
}

/// The patches, and the whole layer under them if there is one.
fn split<'l, 'a>(
    layers: &'l [RegionLayer<'a>],
) -> (&'l [RegionLayer<'a>], Option<&'l RegionLayer<'a>>) {
    let patches = layers.iter().take_while(|layer| !layer.whole).count();
    (&layers[..patches], layers.get(patches))
}

pub(super) fn region(
    pos: RegionPos,
    background: Rgb,
    layers: &[RegionLayer<'_>],
) -> Result<Region, StoreError> {
    let (patches, base) = split(layers);
    let base = match base {
        Some(layer) => record::read_region(pos, background, &layer.read(LayerHalf::Pixels)?)
            .map_err(|error| layer.blame(error))?,
        None => Region::new(pos, background),
    };
    patched(base, patches)
}

fn patched(base: Region, patches: &[RegionLayer<'_>]) -> Result<Region, StoreError> {
    if patches.is_empty() {
        return Ok(base);
    }
    let (pos, background) = (base.pos(), base.background());
    with_patched_chunks(pos, patches, |patched| {
        let chunk = |index| patched[usize::from(index)].unwrap_or_else(|| base.chunk(index));
        let bytes = (0..=u8::MAX).map(|index| wire::HEADER_BYTES + chunk(index).rle().len()).sum();
        let Ok(wire) = Wire::build(pos, bytes, |pos, out| {
            wire::write_entry(chunk(pos.index()), out);
            Ok::<_, Infallible>(())
        });
        Region::from_wire(wire, background)
    })
}

#[inline]
pub(super) fn tile(
    pos: RegionPos,
    background: Rgb,
    layers: &[RegionLayer<'_>],
) -> Result<LodTile, StoreError> {
    let (patches, base) = split(layers);
    let mut tile = match base {
        Some(layer) => {
            tile::read(pos, &layer.read(LayerHalf::Tile)?).map_err(|error| layer.blame(error))?
        }
        None => LodTile::filled(background),
    };
    patch_averages(pos, patches, |index, average| tile.set(index, average))?;
    Ok(tile)
}

/// Gives `consume` the newest version of each chunk that some patch holds.
fn with_patched_chunks<T>(
    pos: RegionPos,
    patches: &[RegionLayer<'_>],
    consume: impl FnOnce(&[Option<ChunkRef<'_>>; 256]) -> T,
) -> Result<T, StoreError> {
    let records: Vec<_> =
        patches.iter().map(|layer| layer.read(LayerHalf::Pixels)).collect::<Result<_, _>>()?;
    let mut chunks = [None; 256];
    for (layer, record) in patches.iter().zip(&records).rev() {
        plain::read_patch(pos, record, |chunk| {
            chunks[usize::from(chunk.pos().index())] = Some(chunk)
        })
        .map_err(|error| layer.blame(error))?;
    }
    Ok(consume(&chunks))
}

/// Visits the averages in the patches, oldest first.
fn patch_averages(
    pos: RegionPos,
    patches: &[RegionLayer<'_>],
    mut visit: impl FnMut(u8, Rgb),
) -> Result<(), StoreError> {
    patches.iter().rev().try_for_each(|layer| {
        tile::read_patch(pos, &layer.read(LayerHalf::Tile)?, &mut visit)
            .map_err(|error| layer.blame(error))
    })
}
