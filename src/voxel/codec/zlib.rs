//! Columns are deflated apart, so that each can be cached, and joined into one zlib stream.

use std::io::Write;

use flate2::write::ZlibEncoder;
use flate2::{Compression, Decompress, FlushDecompress, Status};

use crate::voxel::DecodeError;
use crate::voxel::content::{Content, Layout};

/// Deflate with a window of 32 KiB.
const HEADER: [u8; 2] = [0x78, 0x9c];
const EMPTY_FINAL_BLOCK: [u8; 2] = [0x03, 0x00];
/// What a stream holds besides its pieces: the above, and the Adler-32.
pub(super) const STREAM_OVERHEAD: usize = HEADER.len() + EMPTY_FINAL_BLOCK.len() + 4;

/// One column's data as deflate blocks that refer to nothing before them, and end on a byte.
pub(in crate::voxel) struct Deflated {
    pub(super) layout: Layout,
    pub(super) blocks: Box<[u8]>,
    adler: u32,
}

impl Deflated {
    pub(in crate::voxel) fn new(content: &Content, layout: Layout, level: u32) -> Self {
        let deflate = || -> std::io::Result<_> {
            let mut encoder = ZlibEncoder::new(Vec::new(), Compression::new(level));
            encoder.write_all(&content.write(layout))?;
            encoder.flush()?;
            Ok((encoder.get_ref().len(), encoder.finish()?))
        };
        let (flushed, stream) = deflate().expect("writing to a vector cannot fail");
        let adler = u32::from_be_bytes(*stream.last_chunk().expect("zlib ends with a checksum"));
        Self { layout, blocks: stream[HEADER.len()..flushed].into(), adler }
    }
}

/// Appends one zlib stream of all the pieces' data.
pub(super) fn join<'a>(pieces: impl IntoIterator<Item = &'a Deflated>, out: &mut Vec<u8>) {
    const MODULUS: u64 = 65521;
    out.extend(HEADER);
    // Adler-32 is a sum of the bytes that starts at 1, and a sum of that sum after each byte. A
    // piece that starts from `sum` instead has the first raised by `sum - 1` at each of its bytes.
    let (mut sum, mut sum_of_sums) = (1, 0);
    for piece in pieces {
        out.extend_from_slice(&piece.blocks);
        let raised = sum + MODULUS - 1;
        sum_of_sums += u64::from(piece.adler >> 16) + raised * piece.layout.bytes() as u64;
        sum_of_sums %= MODULUS;
        sum = (raised + u64::from(piece.adler & 0xffff)) % MODULUS;
    }
    out.extend(EMPTY_FINAL_BLOCK);
    out.extend(((sum_of_sums << 16 | sum) as u32).to_be_bytes());
}

/// Inflates a stream only as far as it is asked to.
pub(super) struct Inflater<'a> {
    stream: &'a [u8],
    state: Decompress,
    ended: bool,
    buffer: Vec<u8>,
}

pub(super) fn bad_data(problem: &'static str) -> DecodeError {
    DecodeError::Malformed { field: "column data", problem }
}

impl<'a> Inflater<'a> {
    pub(super) fn new(stream: &'a [u8]) -> Self {
        Self { stream, state: Decompress::new(true), ended: false, buffer: Vec::new() }
    }

    /// The next `limit` bytes, or fewer if the stream ends first.
    pub(super) fn take(&mut self, limit: usize) -> Result<&[u8], DecodeError> {
        self.buffer.resize(limit, 0);
        let mut filled = 0;
        while filled < limit && !self.ended {
            let (read, written) = (self.state.total_in(), self.state.total_out());
            let (input, output) = (&self.stream[read as usize..], &mut self.buffer[filled..]);
            let status = self.state.decompress(input, output, FlushDecompress::None);
            let status = status.map_err(|_| bad_data("is not a valid zlib stream"))?;
            self.ended = status == Status::StreamEnd;
            filled += (self.state.total_out() - written) as usize;
            if !self.ended && (read, written) == (self.state.total_in(), self.state.total_out()) {
                return Err(bad_data("ends in the middle of its zlib stream"));
            }
        }
        Ok(&self.buffer[..filled])
    }

    /// Checks that nothing is left, and with that the checksum.
    pub(super) fn finish(mut self) -> Result<(), DecodeError> {
        if !self.take(1)?.is_empty() {
            Err(bad_data("is longer than its masks call for"))
        } else if self.state.total_in() < self.stream.len() as u64 {
            Err(bad_data("has bytes after its zlib stream"))
        } else {
            Ok(())
        }
    }
}
