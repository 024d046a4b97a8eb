//! Reads any PNG as rows of 8-bit RGBA.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use flate2::read::ZlibDecoder;
use png::{DecodeOptions, Decoder, DecodingError, Transformations};
use tempfile::NamedTempFile;

use crate::console::Progress;

pub type Rgba = [u8; 4];
type Reader = png::Reader<BufReader<File>>;

const SIGNATURE: &[u8] = b"\x89PNG\r\n\x1a\n";
const CRC_BYTES: i64 = 4;
/// Four samples of 16 bits.
const MAX_PIXEL_BYTES: u64 = 8;

/// A PNG file that can be read more than once.
pub struct Source {
    path: PathBuf,
    /// What came from a pipe.
    copy: Option<NamedTempFile>,
    pub width: u32,
    pub height: u32,
    grids: &'static [Grid],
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

impl Source {
    /// Reads the header.
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = File::open(path)?;
        let mut start = Vec::new();
        (&file).take(SIGNATURE.len() as u64).read_to_end(&mut start)?;
        ensure!(!start.is_empty() && SIGNATURE.starts_with(&start), "not a PNG file");
        let mut source = Self { path: path.into(), copy: None, width: 0, height: 0, grids: PLAIN };
        if !file.metadata()?.is_file() {
            let copy = source.copy.insert(NamedTempFile::new()?);
            io::copy(&mut start.chain(&mut file), copy).context("cannot make a temporary copy")?;
        }
        let mut decoder = source.decoder()?;
        let header = decoder.read_header_info().map_err(explain)?;
        (source.width, source.height) = header.size();
        source.grids = if header.interlaced { ADAM7 } else { PLAIN };
        super::check_size(source.width, source.height)?;
        Ok(source)
    }

    /// Decodes the file to its end, with every checksum.
    pub fn check(&self) -> Result<()> {
        let progress = Progress::new("checking", self.passes().map(|(_, lines)| lines).sum());
        let mut reader = self.reader(Transformations::IDENTITY)?;
        while reader.next_row().map_err(explain)?.is_some() {
            progress.advance(1);
        }
        reader.finish().map_err(explain)?;

        // The decoder stops inflating at the last pixel, and so may never reach zlib's checksum.
        let mut file = self.file()?;
        file.seek_relative(SIGNATURE.len() as i64 - CRC_BYTES)?;
        let longest = (u64::from(self.width) + 1) * u64::from(self.height) * MAX_PIXEL_BYTES;
        let mut inflated = ZlibDecoder::new(ImageData(file.take(0))).take(longest + 1);
        io::copy(&mut inflated, &mut io::sink()).map(drop).context("damaged PNG")
    }

    /// The rows, from the top. Each pass of an interlaced file gets a decoder of its own, which
    /// skips the earlier passes, so that the whole picture is never in memory.
    pub fn rows(&self) -> Result<Rows> {
        let mut passes = Vec::new();
        let mut earlier_lines = 0;
        for (grid, lines) in self.passes() {
            let mut reader = self.reader(Transformations::normalize_to_color8())?;
            for _ in 0..earlier_lines {
                reader.next_row().map_err(explain)?;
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
        // Or a damaged tRNS chunk would make transparent pixels opaque.
        options.set_skip_ancillary_crc_failures(false);
        options.set_ignore_text_chunk(true);
        options.set_ignore_iccp_chunk(true);
        Ok(Decoder::new_with_options(self.file()?, options))
    }

    fn reader(&self, transformations: Transformations) -> Result<Reader> {
        let mut decoder = self.decoder()?;
        decoder.set_transformations(transformations);
        let reader = decoder.read_info().map_err(explain)?;
        let info = reader.info();
        ensure!(info.size() == (self.width, self.height), "the file changed while it was read");
        // The decoder notices a missing palette only when it expands one, and panics on a ragged one.
        let whole_palette = info.palette.as_ref().is_some_and(|palette| palette.len() % 3 == 0);
        ensure!(
            whole_palette || info.color_type != png::ColorType::Indexed,
            "damaged PNG: its palette is missing or incomplete"
        );
        Ok(reader)
    }
}

/// The contents of a file's IDAT chunks. It starts at the CRC before some chunk.
struct ImageData(io::Take<BufReader<File>>);

impl Read for ImageData {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.0.limit() == 0 {
            let mut words = [[0; 4]; 3];
            self.0.get_mut().read_exact(words.as_flattened_mut())?;
            let [_crc, length, kind] = words;
            match (&kind, u32::from_be_bytes(length)) {
                (b"IDAT", length) => self.0.set_limit(length.into()),
                // Stepping back makes every later read end here too.
                (b"IEND", _) => {
                    return self
                        .0
                        .get_mut()
                        .seek_relative(-(size_of_val(&words) as i64))
                        .map(|()| 0);
                }
                (_, length) => self.0.get_mut().seek_relative(length.into())?,
            }
        }
        self.0.read(out)
    }
}

pub struct Rows {
    passes: Vec<(Grid, Reader)>,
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
            let line = reader.next_row().map_err(explain)?.context("damaged PNG: too few rows")?;
            let pixels = row[grid.left as usize..].iter_mut().step_by(grid.step_x as usize);
            match samples {
                1 => widen(line.data(), pixels, |[gray]| [gray, gray, gray, 255]),
                2 => widen(line.data(), pixels, |[gray, alpha]| [gray, gray, gray, alpha]),
                3 => widen(line.data(), pixels, |[red, green, blue]| [red, green, blue, 255]),
                _ => widen(line.data(), pixels, |rgba| rgba),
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

fn explain(error: DecodingError) -> anyhow::Error {
    match error {
        DecodingError::IoError(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
            anyhow!("the PNG file is cut short")
        }
        DecodingError::IoError(error) => error.into(),
        DecodingError::LimitsExceeded => anyhow!("its metadata is too large: the limit is 64 MiB"),
        error => anyhow!("damaged PNG: {error}"),
    }
}
