//! Binary packets from client to server. They have no opcode: their length tells them apart.

use bytes::BufMut;

use super::error::{DecodeError, EncodeError, Problem};
use super::list::sealed::Item;
use super::reader::Reader;
use super::{Codec, List, MAX_BATCH_REQUEST_CHUNKS, MAX_LOD_REQUEST_REGIONS, append};
use crate::canvas::{Edit, Rgb, WorldName};
use crate::geometry::{ChunkPos, RegionRect};

const RANK_CHECK_BYTES: usize = 1;
const CHUNK_REQUEST_BYTES: usize = 8;
const PROTECT_BYTES: usize = 10;
const SET_PIXEL_BYTES: usize = 11;
const MOVE_BYTES: usize = 12;
const ERASE_BYTES: usize = 13;
const LOD_REQUEST_BYTES: usize = 16;
const PASTE_BYTES: usize = 776;
const BATCH_HEADER_BYTES: usize = 6;

const BATCH_GUARD: u16 = 25565;
const LOD_GUARD: u16 = 25566;

/// How far a connection has come. A join can be as long as any other packet, so decoding needs it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Phase {
    /// The client has not named its world yet.
    Joining,
    /// It is in a world.
    Joined,
}

/// A binary message from a client.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ClientPacket<'a> {
    /// Enters a world. It is the only packet of [`Phase::Joining`].
    Join(WorldName),
    /// The [rank](super::Rank) that the client believes it has, as a number.
    RankCheck(u8),
    /// Asks for one chunk.
    ChunkRequest(ChunkPos),
    /// Asks for 1 to 4,095 chunks, and shows that the client can read 0x0B.
    ChunkBatchRequest(List<'a, ChunkPos>),
    /// Asks for tiles.
    LodRequest(LodRequest),
    /// Draws, pastes, erases or protects. A server drops it unless rank and quota allow it. The
    /// quota starts empty, and a user's pixel must lie within 4 chunks of its cursor.
    Edit(Edit<'a>),
    /// Moves the client's cursor.
    Move(Cursor),
}

/// A rectangle of at most 1,024 regions, as it travels. It may be empty or reach out of the world.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(clippy::exhaustive_structs, reason = "fixed by the protocol")]
pub struct LodRequest {
    /// The leftmost region.
    pub x: i32,
    /// The topmost region.
    pub y: i32,
    /// The number of columns.
    pub width: u16,
    /// The number of rows.
    pub height: u16,
}

impl LodRequest {
    /// The regions to answer with: those inside the world, if any are.
    pub fn regions(self) -> Option<RegionRect> {
        RegionRect::clipped(self.x, self.y, self.width.into(), self.height.into())
    }

    fn area(self) -> usize {
        usize::from(self.width) * usize::from(self.height)
    }
}

/// A player's pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(clippy::exhaustive_structs, reason = "fixed by the protocol")]
pub struct Cursor {
    /// The horizontal position, in sixteenths of a pixel.
    pub x: i32,
    /// The vertical position, in sixteenths of a pixel.
    pub y: i32,
    /// The selected colour.
    pub color: Rgb,
    /// The selected tool.
    pub tool: u8,
}

impl<'a> Item<'a> for Cursor {
    fn read(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        Ok(Self {
            x: reader.i32("cursor x")?,
            y: reader.i32("cursor y")?,
            color: reader.rgb()?,
            tool: reader.u8("tool")?,
        })
    }

    fn write(&self, out: &mut Vec<u8>) {
        put_pair(self.x, self.y, out);
        out.put_slice(&self.color.0);
        out.put_u8(self.tool);
    }
}

impl<'a> Item<'a> for ChunkPos {
    #[inline]
    fn read(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        reader.chunk_pos()
    }

    #[inline]
    fn reread(reader: &mut Reader<'a>) -> Option<Self> {
        let pair = i64::from_le_bytes(*reader.take()?);
        Some(Self::trusted(pair as i32, (pair >> 32) as i32))
    }

    fn write(&self, out: &mut Vec<u8>) {
        put_pair(self.x(), self.y(), out);
    }
}

#[inline]
pub(super) fn put_pair(x: i32, y: i32, out: &mut Vec<u8>) {
    out.extend_from_slice([x.to_le_bytes(), y.to_le_bytes()].as_flattened());
}

impl Codec {
    /// Reads a client's binary message.
    ///
    /// # Errors
    /// If it breaks the protocol, in which case a server should end the connection.
    pub fn decode_client<'a>(
        &self,
        message: &'a [u8],
        phase: Phase,
    ) -> Result<ClientPacket<'a>, DecodeError> {
        let reader = &mut Reader::new(message);
        if phase == Phase::Joining {
            return self.read_join(reader);
        }
        Ok(match message.len() {
            RANK_CHECK_BYTES => ClientPacket::RankCheck(reader.u8("rank")?),
            CHUNK_REQUEST_BYTES => ClientPacket::ChunkRequest(reader.chunk_pos()?),
            PROTECT_BYTES => ClientPacket::Edit(Edit::Protect(
                reader.chunk_pos()?,
                reader.flag("protection state")?,
            )),
            SET_PIXEL_BYTES => {
                ClientPacket::Edit(Edit::SetPixel(reader.pixel_pos()?, reader.rgb()?))
            }
            MOVE_BYTES => ClientPacket::Move(Cursor::read(reader)?),
            ERASE_BYTES => ClientPacket::Edit(Edit::Erase(reader.chunk_pos()?, reader.rgb()?)),
            LOD_REQUEST_BYTES => ClientPacket::LodRequest(read_lod_request(reader)?),
            PASTE_BYTES => {
                ClientPacket::Edit(Edit::Paste(reader.chunk_pos()?, reader.array("pixels")?))
            }
            length if length % 8 == BATCH_HEADER_BYTES => {
                ClientPacket::ChunkBatchRequest(read_batch(reader)?)
            }
            length => {
                return Err(reader.wrong("message length", 0, length as i64, "that of a packet"));
            }
        })
    }

    fn read_join<'a>(&self, reader: &mut Reader<'a>) -> Result<ClientPacket<'a>, DecodeError> {
        let name = reader.part("world name", reader.rest().len().saturating_sub(2))?.rest();
        let guard = reader.u16("join guard")?;
        if guard != self.join_guard {
            return Err(reader.wrong(
                "join guard",
                2,
                guard,
                "the number that this server expects",
            ));
        }
        let problem =
            Problem::Malformed("is not 1 to 24 of a-z, 0-9, '_' and '.', or is '.' or '..'");
        WorldName::from_bytes(name)
            .map(ClientPacket::Join)
            .map_err(|_| DecodeError::new("world name", 0, problem))
    }

    /// Appends a client's binary message.
    ///
    /// # Errors
    /// If a batch request is empty or too long, or an LOD request too large.
    pub fn encode_client(
        &self,
        packet: &ClientPacket<'_>,
        out: &mut Vec<u8>,
    ) -> Result<(), EncodeError> {
        append(out, |out| {
            match *packet {
                ClientPacket::Join(world) => {
                    out.put_slice(world.as_str().as_bytes());
                    out.put_u16_le(self.join_guard);
                }
                ClientPacket::RankCheck(rank) => out.put_u8(rank),
                ClientPacket::ChunkRequest(pos) => pos.write(out),
                ClientPacket::ChunkBatchRequest(chunks) => {
                    let count = EncodeError::check(
                        "batch count",
                        chunks.len(),
                        1,
                        MAX_BATCH_REQUEST_CHUNKS,
                    )?;
                    [BATCH_GUARD, count as u16, 0]
                        .into_iter()
                        .for_each(|word| out.put_u16_le(word));
                    chunks.write(out);
                }
                ClientPacket::LodRequest(request) => {
                    EncodeError::check("LOD area", request.area(), 0, MAX_LOD_REQUEST_REGIONS)?;
                    out.put_u16_le(LOD_GUARD);
                    out.put_u16_le(0);
                    put_pair(request.x, request.y, out);
                    out.put_u16_le(request.width);
                    out.put_u16_le(request.height);
                }
                ClientPacket::Edit(edit) => write_edit(edit, out),
                ClientPacket::Move(cursor) => cursor.write(out),
            }
            Ok(())
        })
    }
}

fn read_batch<'a>(reader: &mut Reader<'a>) -> Result<List<'a, ChunkPos>, DecodeError> {
    let guard = reader.u16("batch guard")?;
    if guard != BATCH_GUARD {
        return Err(reader.wrong("batch guard", 2, guard, "25565"));
    }
    let count = reader.u16("batch count")?;
    if !(1..=MAX_BATCH_REQUEST_CHUNKS).contains(&count.into()) {
        return Err(reader.wrong("batch count", 2, count, "1 to 4095"));
    }
    if usize::from(count) != reader.rest().len() / 8 {
        return Err(reader.wrong("batch count", 2, count, "the number of positions that follow"));
    }
    reader.u16("reserved")?;
    match are_chunk_coordinates(reader.rest()) {
        true => Ok(List::trusted(reader.rest(), count.into())),
        // This finds the one at fault.
        false => List::read(reader, count.into()),
    }
}

/// Whether each i32 lies inside the world. The world's side is a power of two, so that takes no
/// branch, and the compiler checks several at once.
fn are_chunk_coordinates(bytes: &[u8]) -> bool {
    let from_edge = |&bytes| i32::from_le_bytes(bytes).wrapping_sub(ChunkPos::MIN).cast_unsigned();
    let bits = bytes.as_chunks::<4>().0.iter().map(from_edge).fold(0, |all, bits| all | bits);
    bits <= ChunkPos::MAX.abs_diff(ChunkPos::MIN)
}

fn read_lod_request(reader: &mut Reader<'_>) -> Result<LodRequest, DecodeError> {
    let guard = reader.u16("LOD guard")?;
    if guard != LOD_GUARD {
        return Err(reader.wrong("LOD guard", 2, guard, "25566"));
    }
    reader.u16("reserved")?;
    let (x, y) = (reader.i32("region x")?, reader.i32("region y")?);
    let request =
        LodRequest { x, y, width: reader.u16("LOD width")?, height: reader.u16("LOD height")? };
    match request.area() {
        ..=MAX_LOD_REQUEST_REGIONS => Ok(request),
        area => Err(reader.wrong("LOD area", 4, area as i64, "at most 1024")),
    }
}

fn write_edit(edit: Edit<'_>, out: &mut Vec<u8>) {
    match edit {
        Edit::SetPixel(pos, _) => put_pair(pos.x(), pos.y(), out),
        _ => edit.chunk().write(out),
    }
    match edit {
        Edit::SetPixel(_, color) => out.put_slice(&color.0),
        Edit::Paste(_, pixels) => out.put_slice(pixels),
        Edit::Erase(_, Rgb([red, green, blue])) => out.put_slice(&[red, green, blue, 0, 0]),
        Edit::Protect(_, protected) => out.put_slice(&[protected.into(), 0]),
    }
}
