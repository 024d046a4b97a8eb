//! Tells damage that could change a PNG's pixels from damage that cannot.
//!
//! The decoder cannot: it skips a damaged tRNS chunk like any other that is ancillary, and it stops
//! inflating at the last pixel, which may be before zlib's checksum.

use std::io::{self, BufRead};

use anyhow::{Result, bail, ensure};
use crc32fast::Hasher;
use flate2::{Decompress, FlushDecompress, Status};
use png::ColorType;
use png::chunk::{ChunkType, IDAT, IEND, IHDR, PLTE, is_critical, tRNS};

pub const CUT_SHORT: &str = "the PNG file is cut short";

/// The damage in a file whose pixels are sound.
#[derive(Default)]
pub struct HarmlessDamage {
    /// The first chunk with a wrong checksum.
    damaged: Option<ChunkType>,
    /// There is a wrong checksum on a palette that the pixels do not use.
    pub spare_palette_damaged: bool,
    end_missing: bool,
}

impl HarmlessDamage {
    /// Reads the chunks that follow the signature. At most `longest` bytes of pixels are inflated.
    pub fn of(mut file: impl BufRead, color: ColorType, longest: u64) -> Result<Self> {
        let has_alpha = matches!(color, ColorType::GrayscaleAlpha | ColorType::Rgba);
        let (mut damage, mut pixels) = (Self::default(), Inflater::new(longest));
        loop {
            let complete = pixels.state == ZlibState::Complete;
            let Some(chunk) = PngChunk::read(&mut file, &mut pixels)? else {
                ensure!(complete, "{CUT_SHORT}, or a chunk's length is damaged");
                return Ok(Self { end_missing: true, ..damage });
            };
            let (kind, sound) = (chunk.kind, chunk.is_sound_as(chunk.kind));
            if !complete {
                // The damage may be in the chunk's name.
                let transparency = kind == tRNS || chunk.is_sound_as(tRNS);
                match kind {
                    IHDR | IDAT | PLTE | IEND if sound => {}
                    PLTE if color != ColorType::Indexed => damage.spare_palette_damaged = true,
                    _ if is_critical(kind) && sound => {
                        bail!(
                            "this PNG needs a chunk of an unknown kind, {}",
                            kind.0.escape_ascii()
                        )
                    }
                    _ if !sound && (is_critical(kind) || transparency && !has_alpha) => {
                        bail!("damaged PNG: {}, so its pixels may be wrong", wrong_checksum(kind))
                    }
                    _ => {}
                }
                ensure!(
                    pixels.state != ZlibState::Corrupt,
                    "damaged PNG: its pixel data is corrupt"
                );
            }
            damage.damaged = damage.damaged.or((!sound).then_some(kind));
            if kind == IEND {
                ensure!(complete, "damaged PNG: its pixel data is incomplete");
                return Ok(damage);
            }
        }
    }

    pub fn warning(&self) -> Option<String> {
        let end = self.end_missing.then(|| "its end is missing".into());
        Some(format!("{}, which changes no pixel", self.damaged.map(wrong_checksum).or(end)?))
    }
}

fn wrong_checksum(kind: ChunkType) -> String {
    match kind.0.iter().all(u8::is_ascii_alphabetic) {
        true => format!("its {} chunk has a wrong checksum", kind.0.escape_ascii()),
        false => "one of its chunks is garbled".into(),
    }
}

struct PngChunk {
    kind: ChunkType,
    body: Hasher,
    checksum: u32,
}

impl PngChunk {
    /// The next chunk, or `None` if the file ends within it.
    fn read(file: &mut impl BufRead, pixels: &mut Inflater) -> io::Result<Option<Self>> {
        let (Some(length), Some(kind)) = (word(file)?, word(file)?) else { return Ok(None) };
        let (kind, mut body) = (ChunkType(kind), Hasher::new());
        let mut rest = io::Read::take(&mut *file, u32::from_be_bytes(length).into());
        while let bytes @ [_, ..] = rest.fill_buf()? {
            body.update(bytes);
            if kind == IDAT {
                pixels.feed(bytes);
            }
            let length = bytes.len();
            rest.consume(length);
        }
        Ok(word(file)?.map(|checksum| Self { kind, body, checksum: u32::from_be_bytes(checksum) }))
    }

    fn is_sound_as(&self, kind: ChunkType) -> bool {
        let mut crc = Hasher::new();
        crc.update(&kind.0);
        crc.combine(&self.body);
        crc.finalize() == self.checksum
    }
}

fn word(file: &mut impl BufRead) -> io::Result<Option<[u8; 4]>> {
    let mut word = [0; 4];
    match file.read_exact(&mut word) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(None),
        result => result.map(|()| Some(word)),
    }
}

#[derive(PartialEq)]
enum ZlibState {
    Open,
    /// It has ended with the right checksum, or gone on past every pixel.
    Complete,
    Corrupt,
}

/// Inflates pixel data only to check it.
struct Inflater {
    zlib: Decompress,
    scratch: Vec<u8>,
    longest: u64,
    state: ZlibState,
}

impl Inflater {
    fn new(longest: u64) -> Self {
        Self {
            zlib: Decompress::new(true),
            scratch: vec![0; 1 << 16],
            longest,
            state: ZlibState::Open,
        }
    }

    fn feed(&mut self, mut bytes: &[u8]) {
        while self.state == ZlibState::Open {
            let before = self.zlib.total_in();
            match self.zlib.decompress(bytes, &mut self.scratch, FlushDecompress::None) {
                Ok(Status::BufError) => return,
                Ok(Status::Ok) if self.zlib.total_out() <= self.longest => {}
                Ok(_) => self.state = ZlibState::Complete,
                Err(_) => self.state = ZlibState::Corrupt,
            }
            bytes = &bytes[(self.zlib.total_in() - before) as usize..];
        }
    }
}
