//! Writes a part of a world as an RGB PNG, which appears only when it is complete.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use chunkwire::{Chunk, ChunkRect, LodTile, PixelRect, Pixels, RegionPos};
use clap::builder::{PathBufValueParser, TypedValueParser};

use crate::console::Progress;
use crate::output::Output;

/// The arguments that say where and how to write a picture.
#[derive(clap::Args)]
pub struct PictureArgs {
    /// The picture to write. It appears, or replaces a file, only once it is complete
    #[arg(value_name = "OUT.png", value_parser = PathBufValueParser::new().try_map(super::name::check))]
    pub file: PathBuf,
    /// Write one pixel for each chunk that the rectangle touches, from tiles alone
    #[arg(long)]
    pub lod: bool,
}

impl PictureArgs {
    pub fn frame(&self, pixels: PixelRect) -> Result<Framing> {
        let chunks = pixels.chunks();
        let area = match self.lod {
            true => {
                PixelRect::new(chunks.min().x(), chunks.min().y(), chunks.width(), chunks.height())?
            }
            false => pixels,
        };
        super::check_size(area.width(), area.height())
            .with_context(|| self.file.display().to_string())?;
        Ok(Framing { area, lod: self.lod })
    }
}

/// What a picture shows: pixels, or one average for each chunk.
#[derive(Clone, Copy)]
pub struct Framing {
    /// In the picture's own units, which are chunks if `lod` is set.
    area: PixelRect,
    lod: bool,
}

impl Framing {
    /// Writes the picture to `path`, and has `paint` fill each strip in turn.
    pub fn write(
        self,
        path: &Path,
        mut paint: impl FnMut(&mut Strip, &Progress) -> Result<()>,
    ) -> Result<()> {
        let cannot_write = || format!("cannot write {}", path.display());
        let output = Output::create(path).with_context(cannot_write)?;
        let file = BufWriter::new(output.file());
        let mut png = encoder(file, self.area.width(), self.area.height())
            .write_header()
            .with_context(cannot_write)?;
        let mut rows = png.stream_writer_with_size(1 << 16).with_context(cannot_write)?;

        let progress = Progress::new("writing", self.area.chunks().area());
        let mut strip = Strip { frame: self, rgb: Vec::new() };
        for area in super::strips(self.area) {
            strip.frame.area = area;
            strip.rgb.resize(area.area() as usize, [0; 3]);
            paint(&mut strip, &progress)?;
            rows.write_all(strip.rgb.as_flattened()).with_context(cannot_write)?;
        }
        rows.finish().and_then(|()| png.finish()).with_context(cannot_write)?;
        output.publish().with_context(cannot_write)
    }
}

/// For an RGB picture.
pub fn encoder<W: Write>(out: W, width: u32, height: u32) -> png::Encoder<'static, W> {
    let mut encoder = png::Encoder::new(out, width, height);
    encoder.set_color(png::ColorType::Rgb);
    // Drawings repeat whole pixels, which filters only hide from the compressor.
    encoder.set_filter(png::Filter::NoFilter);
    encoder.set_deflate_compression(png::DeflateCompression::Level(4));
    encoder
}

/// Some rows of a picture. Its progress is counted in chunks, or in tiles.
pub struct Strip {
    frame: Framing,
    rgb: Vec<[u8; 3]>,
}

impl Strip {
    /// The chunks that it shows.
    pub fn chunks(&self) -> ChunkRect {
        let Framing { area, lod } = self.frame;
        match lod {
            true => ChunkRect::new(area.min().x(), area.min().y(), area.width(), area.height())
                .expect("the frame was made from a rectangle of chunks"),
            false => area.chunks(),
        }
    }

    /// Its place, in the picture's own units.
    pub fn area(&self) -> PixelRect {
        self.frame.area
    }

    /// Takes what it has of a picture that lies at `place`.
    pub fn put_rows(&mut self, place: PixelRect, rgb: &[u8]) {
        for (from, to) in super::shared_rows(place, self.frame.area) {
            self.rgb[to].copy_from_slice(&rgb.as_chunks().0[from]);
        }
    }

    pub fn put_chunk(&mut self, chunk: &Chunk) {
        self.put(chunk.pos().x(), chunk.pos().y(), chunk.pixels());
    }

    pub fn put_tile(&mut self, pos: RegionPos, tile: &LodTile) {
        self.put(pos.x(), pos.y(), tile.as_bytes());
    }

    fn put(&mut self, x: i32, y: i32, block: &Pixels) {
        for (from, to) in super::shared_lines(x, y, self.frame.area) {
            self.rgb[to].copy_from_slice(&block.as_chunks().0[from]);
        }
    }
}
