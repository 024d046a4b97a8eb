//! Binary packets from server to client.

use bytes::{BufMut, Bytes};

use super::client::put_pair;
use super::error::{DecodeError, EncodeError, Problem};
use super::list::sealed::Item;
use super::reader::Reader;
use super::{
    Codec, Cursor, List, ListItem, MAX_BATCH_MESSAGE_BYTES, MAX_LOD_MESSAGE_BYTES, append,
};
use crate::canvas::{ChunkRef, Rgb, wire};
use crate::geometry::{ChunkPos, PixelPos, RegionPos};

const YOUR_ID: u8 = 0x00;
const WORLD_UPDATE: u8 = 0x01;
const CHUNK: u8 = wire::CHUNK_OPCODE;
const TELEPORT: u8 = 0x03;
const RANK: u8 = 0x04;
const CAPTCHA: u8 = 0x05;
const PIXEL_QUOTA: u8 = 0x06;
const PROTECTION: u8 = 0x07;
const PLAYER_LIMIT: u8 = 0x08;
const DONATION_UNTIL: u8 = 0x09;
pub(crate) const CHUNK_BATCH: u8 = 0x0B;
pub(crate) const LOD_TILES: u8 = 0x0C;

/// The opcode and count that start a 0x0B or 0x0C.
pub(crate) const LIST_HEADER_BYTES: usize = 3;
pub(crate) const TILE_BYTES: usize = 8 + 768;
/// The opcode and three counts of a 0x01.
pub(crate) const UPDATE_HEADER_BYTES: usize = 5;
pub(crate) const CURSOR_UPDATE_BYTES: usize = 16;
pub(crate) const PIXEL_UPDATE_BYTES: usize = 15;
/// The change that proposes 0x0C for the Node server puts one tile too many in it.
const MAX_DECODED_LOD_BYTES: usize = 262_291;

/// A binary message from a server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ServerPacket<'a> {
    /// 0x00: the client's player id.
    YourId(u32),
    /// 0x01: cursors, pixels and departures.
    WorldUpdate(WorldUpdate<'a>),
    /// 0x02: a chunk that was asked for, or has been replaced.
    Chunk(ChunkRef<'a>),
    /// 0x03: moves the client's view to this pixel x and y.
    Teleport(i32, i32),
    /// 0x04: the client's rank.
    Rank(Rank),
    /// 0x05: where the captcha stands.
    Captcha(CaptchaState),
    /// 0x06: how fast the client may draw.
    PixelQuota(PixelQuota),
    /// 0x07: whether a chunk is now protected.
    Protection(ChunkPos, bool),
    /// 0x08: the most players that the world admits.
    PlayerLimit(u16),
    /// 0x09: when a donation's boost ends, in milliseconds since 1970.
    DonationUntil(i64),
    /// 0x0B: many chunks.
    ChunkBatch(List<'a, ChunkRef<'a>>),
    /// 0x0C: level-of-detail tiles.
    LodTiles(List<'a, TileRef<'a>>),
}

/// What changed in a tick.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(clippy::exhaustive_structs, reason = "fixed by the protocol")]
pub struct WorldUpdate<'a> {
    /// At most 255 cursors that moved.
    pub cursors: List<'a, CursorUpdate>,
    /// At most 65,535 pixels, in the order drawn.
    pub pixels: List<'a, PixelUpdate>,
    /// At most 255 ids of players who left.
    pub left: List<'a, u32>,
}

/// Where a player now points.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(clippy::exhaustive_structs, reason = "fixed by the protocol")]
pub struct CursorUpdate {
    /// The player's id.
    pub player: u32,
    /// The cursor.
    pub cursor: Cursor,
}

/// A pixel that somebody drew.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(clippy::exhaustive_structs, reason = "fixed by the protocol")]
pub struct PixelUpdate {
    /// The author's id.
    pub player: u32,
    /// The pixel.
    pub pos: PixelPos,
    /// Its new colour.
    pub color: Rgb,
}

/// A region's tile, borrowed from a message or from a [`LodTile`](crate::LodTile).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(clippy::exhaustive_structs, reason = "fixed by the protocol")]
pub struct TileRef<'a> {
    /// The region.
    pub pos: RegionPos,
    /// One RGB for each chunk, by index.
    pub colors: &'a [u8; 768],
}

/// A token bucket: `amount` pixels in `seconds`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(clippy::exhaustive_structs, reason = "fixed by the protocol")]
pub struct PixelQuota {
    /// The bucket's size.
    pub amount: u16,
    /// The time in which it fills. 0 means no limit.
    pub seconds: u16,
    /// A boost, in tenths, if the server states one.
    pub multiplier_tenths: Option<u8>,
}

/// What a player may do. Higher ranks compare greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[expect(clippy::exhaustive_enums, reason = "fixed by the protocol")]
pub enum Rank {
    /// May only look.
    None = 0,
    /// May set pixels.
    User = 1,
    /// May also paste, erase, protect, and draw on protected chunks.
    Moderator = 2,
    /// Has no quotas, and may draw far from the cursor.
    Admin = 3,
}

impl Rank {
    pub(super) const ALL: [Self; 4] = [Self::None, Self::User, Self::Moderator, Self::Admin];
}

/// The steps of the captcha that may precede a join.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(clippy::exhaustive_enums, reason = "fixed by the protocol")]
pub enum CaptchaState {
    /// The server wants a token.
    Waiting = 0,
    /// It is checking the token.
    Verifying = 1,
    /// The token was good.
    Verified = 2,
    /// The client may join.
    Ok = 3,
    /// The token was bad.
    Invalid = 4,
}

impl<'a> Item<'a> for u32 {
    fn read(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        reader.u32("player id")
    }

    #[inline]
    fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.to_le_bytes());
    }
}

impl<'a> Item<'a> for CursorUpdate {
    fn read(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        Ok(Self { player: u32::read(reader)?, cursor: Cursor::read(reader)? })
    }

    fn write(&self, out: &mut Vec<u8>) {
        self.player.write(out);
        self.cursor.write(out);
    }
}

impl<'a> Item<'a> for PixelUpdate {
    #[inline]
    fn read(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        Ok(Self { player: u32::read(reader)?, pos: reader.pixel_pos()?, color: reader.rgb()? })
    }

    #[inline]
    fn write(&self, out: &mut Vec<u8>) {
        self.player.write(out);
        put_pair(self.pos.x(), self.pos.y(), out);
        out.extend_from_slice(&self.color.0);
    }
}

impl<'a> Item<'a> for TileRef<'a> {
    fn read(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        Ok(Self { pos: reader.region_pos()?, colors: reader.array("tile colours")? })
    }

    fn write(&self, out: &mut Vec<u8>) {
        write_tile(*self, out);
    }
}

pub(crate) fn write_tile(tile: TileRef<'_>, out: &mut Vec<u8>) {
    put_pair(tile.pos.x(), tile.pos.y(), out);
    out.extend_from_slice(tile.colors);
}

impl<'a> Item<'a> for ChunkRef<'a> {
    fn read(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        read_chunk(&mut embedded_chunk(reader)?)
    }

    fn reread(reader: &mut Reader<'a>) -> Option<Self> {
        let mut packet = embedded_chunk(reader).ok()?;
        Some(Self::trusted(packet.chunk_pos().ok()?, packet.flag("protected").ok()?, packet.rest()))
    }

    fn write(&self, out: &mut Vec<u8>) {
        wire::write_entry(*self, out);
    }
}

/// What follows the opcode in the next entry of a 0x0B.
fn embedded_chunk<'a>(reader: &mut Reader<'a>) -> Result<Reader<'a>, DecodeError> {
    let length = reader.u16("embedded length")?;
    let mut packet = reader.part("embedded packet", length.into())?;
    match packet.u8("embedded opcode")? {
        CHUNK => Ok(packet),
        opcode => Err(packet.wrong("embedded opcode", 1, opcode, "2")),
    }
}

fn read_chunk<'a>(reader: &mut Reader<'a>) -> Result<ChunkRef<'a>, DecodeError> {
    let (pos, protected, start) = (reader.chunk_pos()?, reader.flag("protected")?, reader.offset());
    let rle = reader.part("RLE", reader.rest().len())?.rest();
    // Any chunk must fit the length field of a batch.
    if wire::HEADER_BYTES - wire::LENGTH_BYTES + rle.len() > u16::MAX.into() {
        return Err(DecodeError::new(
            "RLE",
            start,
            Problem::Malformed("makes the packet longer than 65535 bytes"),
        ));
    }
    ChunkRef::checked(pos, protected, rle).map_err(|fault| {
        DecodeError::new(fault.field, start + fault.offset, Problem::Malformed(fault.problem))
    })
}

fn short_list<'a, T: ListItem<'a>>(
    reader: &mut Reader<'a>,
    field: &'static str,
) -> Result<List<'a, T>, DecodeError> {
    let count = reader.u8(field)?;
    List::read(reader, count.into())
}

fn long_list<'a, T: ListItem<'a>>(
    reader: &mut Reader<'a>,
    field: &'static str,
) -> Result<List<'a, T>, DecodeError> {
    let count = reader.u16(field)?;
    List::read(reader, count.into())
}

/// Appends a count of `width` bytes, then the items.
fn write_list<'a, T: ListItem<'a>>(
    list: List<'a, T>,
    field: &'static str,
    width: usize,
    out: &mut Vec<u8>,
) -> Result<(), EncodeError> {
    let count = EncodeError::check(field, list.len(), 0, (1 << (8 * width)) - 1)?;
    out.put_uint_le(count as u64, width);
    list.write(out);
    Ok(())
}

impl Codec {
    /// Reads a server's binary message.
    ///
    /// # Errors
    /// If it breaks the protocol, or has an opcode that the protocol lacks.
    pub fn decode_server<'a>(&self, message: &'a [u8]) -> Result<ServerPacket<'a>, DecodeError> {
        use CaptchaState::{Invalid, Verified, Verifying, Waiting};

        let reader = &mut Reader::new(message);
        let too_long = |rule| {
            DecodeError::new("message length", 0, Problem::Value(message.len() as i64, rule))
        };
        let packet = match reader.u8("opcode")? {
            YOUR_ID => ServerPacket::YourId(u32::read(reader)?),
            WORLD_UPDATE => ServerPacket::WorldUpdate(WorldUpdate {
                cursors: short_list(reader, "cursor count")?,
                pixels: long_list(reader, "pixel count")?,
                left: short_list(reader, "departure count")?,
            }),
            CHUNK => ServerPacket::Chunk(read_chunk(reader)?),
            TELEPORT => ServerPacket::Teleport(reader.i32("pixel x")?, reader.i32("pixel y")?),
            RANK => ServerPacket::Rank(reader.choice("rank", &Rank::ALL, "0 to 3")?),
            CAPTCHA => ServerPacket::Captcha(reader.choice(
                "captcha state",
                &[Waiting, Verifying, Verified, CaptchaState::Ok, Invalid],
                "0 to 4",
            )?),
            PIXEL_QUOTA => ServerPacket::PixelQuota(PixelQuota {
                amount: reader.u16("quota amount")?,
                seconds: reader.u16("quota seconds")?,
                multiplier_tenths: reader.u8("quota multiplier").ok(),
            }),
            PROTECTION => {
                ServerPacket::Protection(reader.chunk_pos()?, reader.flag("protection state")?)
            }
            PLAYER_LIMIT => ServerPacket::PlayerLimit(reader.u16("player limit")?),
            DONATION_UNTIL => {
                ServerPacket::DonationUntil(i64::from_le_bytes(*reader.array("donation time")?))
            }
            CHUNK_BATCH if message.len() > MAX_BATCH_MESSAGE_BYTES => {
                return Err(too_long("at most 524288"));
            }
            CHUNK_BATCH => ServerPacket::ChunkBatch(long_list(reader, "chunk count")?),
            LOD_TILES if message.len() > MAX_DECODED_LOD_BYTES => {
                return Err(too_long("at most 262291"));
            }
            LOD_TILES => ServerPacket::LodTiles(long_list(reader, "tile count")?),
            opcode => return Err(reader.wrong("opcode", 1, opcode, "one that the protocol has")),
        };
        reader.finish().map(|()| packet)
    }

    /// Appends a server's binary message.
    ///
    /// # Errors
    /// If a list is too long for its count, or a 0x0B or 0x0C would pass its cap.
    pub fn encode_server(
        &self,
        packet: &ServerPacket<'_>,
        out: &mut Vec<u8>,
    ) -> Result<(), EncodeError> {
        let start = out.len();
        append(out, |out| {
            match *packet {
                ServerPacket::YourId(id) => id.write(opcode(YOUR_ID, out)),
                ServerPacket::WorldUpdate(update) => {
                    write_list(update.cursors, "cursor count", 1, opcode(WORLD_UPDATE, out))?;
                    write_list(update.pixels, "pixel count", 2, out)?;
                    write_list(update.left, "departure count", 1, out)?;
                }
                ServerPacket::Chunk(chunk) => wire::write_packet(chunk, out),
                ServerPacket::Teleport(x, y) => put_pair(x, y, opcode(TELEPORT, out)),
                ServerPacket::Rank(rank) => out.put_slice(&[RANK, rank as u8]),
                ServerPacket::Captcha(state) => out.put_slice(&[CAPTCHA, state as u8]),
                ServerPacket::PixelQuota(quota) => {
                    opcode(PIXEL_QUOTA, out).put_u16_le(quota.amount);
                    out.put_u16_le(quota.seconds);
                    out.extend(quota.multiplier_tenths);
                }
                ServerPacket::Protection(pos, protected) => {
                    pos.write(opcode(PROTECTION, out));
                    out.put_u8(protected.into());
                }
                ServerPacket::PlayerLimit(limit) => opcode(PLAYER_LIMIT, out).put_u16_le(limit),
                ServerPacket::DonationUntil(time) => opcode(DONATION_UNTIL, out).put_i64_le(time),
                ServerPacket::ChunkBatch(chunks) => {
                    write_list(chunks, "chunk count", 2, opcode(CHUNK_BATCH, out))?;
                    EncodeError::check(
                        "message length",
                        out.len() - start,
                        0,
                        MAX_BATCH_MESSAGE_BYTES,
                    )?;
                }
                ServerPacket::LodTiles(tiles) => {
                    write_list(tiles, "tile count", 2, opcode(LOD_TILES, out))?;
                    EncodeError::check(
                        "message length",
                        out.len() - start,
                        0,
                        MAX_LOD_MESSAGE_BYTES,
                    )?;
                }
            }
            Ok(())
        })
    }
}

/// Starts a 0x0B or 0x0C whose items are appended as ready bytes.
pub(crate) fn start_list(opcode: u8, capacity: usize) -> Vec<u8> {
    let mut message = Vec::with_capacity(capacity);
    message.extend_from_slice(&[opcode, 0, 0]);
    message
}

/// Fills in the count. Both caps keep it below 65,536.
pub(crate) fn finish_list(mut message: Vec<u8>, count: usize) -> Bytes {
    message[1..LIST_HEADER_BYTES].copy_from_slice(&(count as u16).to_le_bytes());
    // A window counts lengths, so a message must not hold much more memory than that.
    if message.capacity() - message.len() > message.len() / 8 {
        message.shrink_to_fit();
    }
    message.into()
}

fn opcode(opcode: u8, out: &mut Vec<u8>) -> &mut Vec<u8> {
    out.push(opcode);
    out
}

impl ServerPacket<'_> {
    /// Encodes a packet that this crate has built within the limits.
    pub(crate) fn to_bytes(self) -> Bytes {
        // A crowd gets tens of thousands of these a second, and each should be allocated once.
        let mut out = Vec::with_capacity(match self {
            Self::WorldUpdate(WorldUpdate { cursors, pixels, left }) => {
                let items = CURSOR_UPDATE_BYTES * cursors.len() + PIXEL_UPDATE_BYTES * pixels.len();
                UPDATE_HEADER_BYTES + items + size_of::<u32>() * left.len()
            }
            _ => 0,
        });
        Codec::default().encode_server(&self, &mut out).expect("the sender splits at the limits");
        out.into_boxed_slice().into()
    }
}
