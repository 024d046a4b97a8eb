//! Reads any PNG as rows of 8-bit RGBA.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use png::{ColorType, DecodeOptions, Decoder, DecodingError, Transformations};
use tempfile::NamedTempFile;

use super::damage::{CUT_SHORT, HarmlessDamage};
use crate::console::{Progress, warn};

pub type Rgba = [u8; 4];
type PngReader = png::Reader<BufReader<File>>;

const SIGNATURE: &[u8] = b"\x89PNG\r\n\x1a\n";
/// Four samples of 16 bits.
const MAX_PIXEL_BYTES: u64 = 8;

/// A PNG file that can be read more than once.
pub struct PngFile {
    path: PathBuf,
    /// What came from a pipe.
    copy: Option<NamedTempFile>,
    pub width: u32,
    pub height: u32,
    color: ColorType,
    grids: &'static [Grid],
    damage: HarmlessDamage,
}

/// The pixels that one pass over a picture holds.
#[derive(Clone, Copy)]
struct Grid {
    left: u32,
    top: u32,
    step_x: u32,
    step_y: u32,
}

const PLAIN: &[Grid] = &[Grid { left: 0, top: 0, step_x: 1, step_y: 1 }];
const ADAM7: &[Grid] = &[
    Grid { left: 0, top: 0, step_x: 8, step_y: 8 },
    Grid { left: 4, top: 0, step_x: 8, step_y: 8 },
    Grid { left: 0, top: 4, step_x: 4, step_y: 8 },
    Grid { left: 2, top: 0, step_x: 4, step_y: 4 },
    Grid { left: 0, top: 2, step_x: 2, step_y: 4 },
    Grid { left: 1, top: 0, step_x: 2, step_y: 2 },
    Grid { left: 0, top: 1, step_x: 1, step_y: 2 },
];

impl PngFile {
    /// Reads the header.
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = File::open(path)?;
        let mut start = Vec::new();
        (&file).take(SIGNATURE.len() as u64).read_to_end(&mut start)?;
        ensure!(!start.is_empty() && SIGNATURE.starts_with(&start), "not a PNG file");
        let mut png = Self {
            path: path.into(),
            copy: None,
            width: 0,
            height: 0,
            color: ColorType::Rgb,
            grids: PLAIN,
            damage: HarmlessDamage::default(),
        };
        if !file.metadata()?.is_file() {
            let copy = png.copy.insert(NamedTempFile::new()?);
            io::copy(&mut start.chain(&mut file), copy).context("cannot make a temporary copy")?;
        }
        let mut decoder = png.decoder()?;
        let header = decoder.read_header_info().map_err(explain("its header is corrupt"))?;
        png.color = header.color_type;
        (png.width, png.height) = header.size();
        png.grids = if header.interlaced { ADAM7 } else { PLAIN };
        super::check_size(png.width, png.height)?;
        Ok(png)
    }

    /// Decodes every pixel. Damage that cannot change one is only a warning.
    pub fn check(&mut self) -> Result<()> {
        let mut file = self.file()?;
        file.seek_relative(SIGNATURE.len() as i64)?;
        let longest = (u64::from(self.width) + 1) * u64::from(self.height) * MAX_PIXEL_BYTES;
        self.damage = HarmlessDamage::of(file, self.color, longest)?;

        let lines = self.passes().map(|(_, lines)| lines).sum();
        let progress = Progress::new("checking", lines);
        let mut reader = self.reader(Transformations::IDENTITY)?;
        for _ in 0..lines {
            next_line(&mut reader)?;
            progress.advance(1);
        }
        drop(progress);
        if let Some(warning) = self.damage.warning() {
            warn(format_args!("{}: {warning}", self.path.display()));
        }
        Ok(())
    }

    /// The rows, from the top. Each pass of an interlaced file gets a decoder of its own, which
    /// skips the earlier passes, so that the whole picture is never in memory.
    pub fn rows(&self) -> Result<Rows> {
        let mut passes = Vec::new();
        let mut earlier_lines = 0;
        for (grid, lines) in self.passes() {
            let mut reader = self.reader(Transformations::normalize_to_color8())?;
            for _ in 0..earlier_lines {
                next_line(&mut reader)?;
            }
            passes.push((grid, reader));
            earlier_lines += lines;
        }
        Ok(Rows { passes, y: 0 })
    }

    /// The passes that hold any pixel, each with its number of lines.
    fn passes(&self) -> impl Iterator<Item = (Grid, u64)> {
        let grids =
            self.grids.iter().filter(|grid| grid.left < self.width && grid.top < self.height);
        grids.map(|&grid| (grid, (self.height - grid.top).div_ceil(grid.step_y).into()))
    }

    fn file(&self) -> io::Result<BufReader<File>> {
        let file =
            self.copy.as_ref().map_or_else(|| File::open(&self.path), |copy| copy.reopen())?;
        Ok(BufReader::with_capacity(1 << 16, file))
    }

    fn decoder(&self) -> Result<Decoder<BufReader<File>>> {
        let mut options = DecodeOptions::default();
        // `HarmlessDamage` judges the checksums.
        options.set_skip_ancillary_crc_failures(true);
        options.set_ignore_crc(self.damage.spare_palette_damaged);
        options.set_ignore_text_chunk(true);
        options.set_ignore_iccp_chunk(true);
        Ok(Decoder::new_with_options(self.file()?, options))
    }

    fn reader(&self, transformations: Transformations) -> Result<PngReader> {
        let mut decoder = self.decoder()?;
        decoder.set_transformations(transformations);
        let reader = decoder
            .read_info()
            .map_err(explain("a chunk before its pixels is malformed or out of place"))?;
        let info = reader.info();
        ensure!(info.size() == (self.width, self.height), "the file changed while it was read");
        // The decoder notices a missing palette only when it expands one, and panics on a ragged one.
        let whole_palette = info.palette.as_ref().is_some_and(|palette| palette.len() % 3 == 0);
        ensure!(
            whole_palette || info.color_type != ColorType::Indexed,
            "damaged PNG: its palette is missing or incomplete"
        );
        Ok(reader)
    }
}

pub struct Rows {
    passes: Vec<(Grid, PngReader)>,
    y: u32,
}

impl Rows {
    /// Fills `row` with the next row.
    pub fn read(&mut self, row: &mut [Rgba]) -> Result<()> {
        for (grid, reader) in &mut self.passes {
            if self.y % grid.step_y != grid.top {
                continue;
            }
            let samples = reader.output_color_type().0.samples();
            let line = next_line(reader)?;
            let pixels = row[grid.left as usize..].iter_mut().step_by(grid.step_x as usize);
            match samples {
                1 => widen(line, pixels, |[gray]| [gray, gray, gray, 255]),
                2 => widen(line, pixels, |[gray, alpha]| [gray, gray, gray, alpha]),
                3 => widen(line, pixels, |[red, green, blue]| [red, green, blue, 255]),
                _ => widen(line, pixels, |rgba| rgba),
            }
        }
        self.y += 1;
        Ok(())
    }
}

fn widen<'a, const N: usize>(
    line: &[u8],
    pixels: impl Iterator<Item = &'a mut Rgba>,
    to_rgba: impl Fn([u8; N]) -> Rgba,
) {
    pixels.zip(line.as_chunks().0).for_each(|(pixel, &samples)| *pixel = to_rgba(samples));
}

fn next_line(reader: &mut PngReader) -> Result<&[u8]> {
    let line = reader.next_row().map_err(explain("its pixel data is corrupt or incomplete"))?;
    Ok(line.context("damaged PNG: too few rows")?.data())
}

/// The decoder's words for a fault in the format are for programmers, so `fault` replaces them.
fn explain(fault: &str) -> impl Fn(DecodingError) -> anyhow::Error {
    move |error| match error {
        DecodingError::IoError(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
            anyhow!(CUT_SHORT)
        }
        DecodingError::IoError(error) => error.into(),
        DecodingError::LimitsExceeded => anyhow!("its metadata is too large: the limit is 64 MiB"),
        _ => anyhow!("damaged PNG: {fault}"),
    }
}
