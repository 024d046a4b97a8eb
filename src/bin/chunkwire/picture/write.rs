//! Writes a part of a world as an RGB PNG, which appears only when it is complete.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use chunkwire::{Chunk, ChunkRect, LodTile, PixelRect, Pixels, RegionPos};
use clap::builder::{PathBufValueParser, TypedValueParser};
use tempfile::NamedTempFile;

use crate::console::Progress;

/// The arguments that say where and how to write a picture.
#[derive(clap::Args)]
pub struct Target {
    /// The picture to write. It appears, or replaces a file, only once it is complete
    #[arg(value_name = "OUT.png", value_parser = PathBufValueParser::new().try_map(super::name::check))]
    pub file: PathBuf,
    /// Write one pixel for each chunk that the rectangle touches, from tiles alone
    #[arg(long)]
    pub lod: bool,
}

impl Target {
    pub fn frame(&self, pixels: PixelRect) -> Result<Frame> {
        let chunks = pixels.chunks();
        let area = match self.lod {
            true => {
                PixelRect::new(chunks.min().x(), chunks.min().y(), chunks.width(), chunks.height())?
            }
            false => pixels,
        };
        super::check_size(area.width(), area.height())
            .with_context(|| self.file.display().to_string())?;
        Ok(Frame { area, lod: self.lod })
    }
}

/// What a picture shows: pixels, or one average for each chunk.
#[derive(Clone, Copy)]
pub struct Frame {
    /// In the picture's own units, which are chunks if `lod` is set.
    area: PixelRect,
    lod: bool,
}

impl Frame {
    /// Writes the picture to `path`, and has `paint` fill each strip in turn.
    pub fn write(
        self,
        path: &Path,
        mut paint: impl FnMut(&mut Strip, &Progress) -> Result<()>,
    ) -> Result<()> {
        let cannot_write = || format!("cannot write {}", path.display());
        let output = Output::create(path).with_context(cannot_write)?;
        let file = BufWriter::new(output.file());
        let mut encoder = png::Encoder::new(file, self.area.width(), self.area.height());
        encoder.set_color(png::ColorType::Rgb);
        // Drawings repeat whole pixels, which filters only hide from the compressor.
        encoder.set_filter(png::Filter::NoFilter);
        encoder.set_deflate_compression(png::DeflateCompression::Level(4));
        let mut png = encoder.write_header().with_context(cannot_write)?;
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

/// Some rows of a picture. Its progress is counted in chunks, or in tiles.
pub struct Strip {
    frame: Frame,
    rgb: Vec<[u8; 3]>,
}

impl Strip {
    /// The chunks that it shows.
    pub fn chunks(&self) -> ChunkRect {
        let Frame { area, lod } = self.frame;
        match lod {
            true => ChunkRect::new(area.min().x(), area.min().y(), area.width(), area.height())
                .expect("the frame was made from a rectangle of chunks"),
            false => area.chunks(),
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

/// A file that appears only when it is published.
pub enum Output {
    /// A file beside the one that it is to replace, deleted if dropped.
    Partial(NamedTempFile, PathBuf),
    /// A pipe or a device, which must not be replaced.
    Stream(File),
}

impl Output {
    pub fn create(path: &Path) -> io::Result<Self> {
        let (target, permissions) = match fs::metadata(path) {
            Ok(old) if old.is_file() => (fs::canonicalize(path)?, Some(old.permissions())),
            Ok(_) => return File::options().write(true).open(path).map(Self::Stream),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                (std::path::absolute(path)?, None)
            }
            Err(error) => return Err(error),
        };
        let folder = target.parent().unwrap_or(&target);
        // Unlike the default for a temporary file, this gives the permissions of any new file.
        let partial = tempfile::Builder::new()
            .prefix("chunkwire-")
            .suffix(".partial")
            .make_in(folder, |path| File::create_new(path))?;
        if let Some(permissions) = permissions {
            partial.as_file().set_permissions(permissions)?;
        }
        Ok(Self::Partial(partial, target))
    }

    pub fn file(&self) -> &File {
        match self {
            Self::Partial(partial, _) => partial.as_file(),
            Self::Stream(file) => file,
        }
    }

    pub fn publish(self) -> io::Result<()> {
        if let Self::Partial(partial, target) = self {
            partial.as_file().sync_all()?;
            partial.persist(target)?;
        }
        Ok(())
    }
}
