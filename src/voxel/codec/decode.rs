//! Reads frames, trusting nothing in them.

use super::Packet;
use super::frame::{
    BLOCK_CHANGE, CHUNK_DATA, MAP_CHUNK_BULK, MAX_BULK_COLUMNS, MAX_LENGTH_BYTES,
    MULTI_BLOCK_CHANGE,
};
use super::zlib::{Inflater, bad_data};
use crate::voxel::content::Layout;
use crate::voxel::section::MAX_ID;
use crate::voxel::{BlockChange, Column, ColumnPos, DecodeError, RangeError};

type Result<T> = std::result::Result<T, DecodeError>;

fn malformed(field: &'static str, problem: &'static str) -> DecodeError {
    DecodeError::Malformed { field, problem }
}

pub(super) fn frame(input: &[u8], max_inflated: usize) -> Result<Option<(Packet, usize)>> {
    if input.len() < MAX_LENGTH_BYTES && input.iter().all(|byte| byte & 0x80 != 0) {
        return Ok(None);
    }
    let mut fields = Fields(input);
    let length = fields.varint("frame length", MAX_LENGTH_BYTES)? as usize;
    let Some((packet, rest)) = fields.0.split_at_checked(length) else { return Ok(None) };
    let end = input.len() - rest.len();

    let mut fields = Fields(packet);
    let id = fields.varint("packet id", 5)?;
    let packet = match u8::try_from(id) {
        Ok(CHUNK_DATA) => chunk_data(&mut fields, max_inflated)?,
        Ok(MAP_CHUNK_BULK) => bulk(&mut fields, max_inflated)?,
        Ok(MULTI_BLOCK_CHANGE) => multi_block_change(&mut fields)?,
        Ok(BLOCK_CHANGE) => block_change(&mut fields)?,
        _ => return Ok(Some((Packet::Other(id), end))),
    };
    match fields.0 {
        [] => Ok(Some((packet, end))),
        _ => Err(malformed("frame", "has bytes after its packet")),
    }
}

fn check_size(bytes: u64, limit: usize) -> Result<()> {
    if bytes > limit as u64 { Err(DecodeError::TooLarge { bytes, limit }) } else { Ok(()) }
}

fn chunk_data(fields: &mut Fields<'_>, max_inflated: usize) -> Result<Packet> {
    let (pos, continuous) = (fields.pos()?, fields.flag("continuous flag")?);
    let lit = fields.layout(true, continuous)?;
    let length = fields.length("data length")?;
    let mut inflater = Inflater::new(fields.bytes("column data", length)?);
    let packet = if lit == super::UNLOAD {
        // The client inflates it, and does not look at it.
        inflater.take(Layout::LARGEST.bytes().min(max_inflated))?;
        Packet::Unload(pos)
    } else {
        check_size(lit.bytes() as u64, max_inflated)?;
        let data = inflater.take(lit.bytes())?;
        let layout = [lit, Layout { sky: false, ..lit }]
            .into_iter()
            .find(|layout| layout.bytes() == data.len())
            .ok_or(bad_data("does not fit its masks, with or without sky light"))?;
        Packet::ChunkData(Column::read(pos, layout, data))
    };
    inflater.finish()?;
    Ok(packet)
}

fn bulk(fields: &mut Fields<'_>, max_inflated: usize) -> Result<Packet> {
    let count = i16::from_be_bytes(fields.array("column count")?);
    RangeError::check("column count", count, 0, MAX_BULK_COLUMNS as i32)?;
    let (length, sky) = (fields.length("data length")?, fields.flag("sky light flag")?);
    let stream = fields.bytes("column data", length)?;
    let headers = (0..count).map(|_| Ok((fields.pos()?, fields.layout(sky, true)?)));
    let headers = headers.collect::<Result<Vec<_>>>()?;
    check_size(headers.iter().map(|(_, layout)| layout.bytes() as u64).sum(), max_inflated)?;

    let mut inflater = Inflater::new(stream);
    let columns = headers.into_iter().map(|(pos, layout)| match inflater.take(layout.bytes())? {
        data if data.len() == layout.bytes() => Ok(Column::read(pos, layout, data)),
        _ => Err(bad_data("is shorter than its masks call for")),
    });
    let columns = columns.collect::<Result<_>>()?;
    inflater.finish()?;
    Ok(Packet::MapChunkBulk(columns))
}

fn multi_block_change(fields: &mut Fields<'_>) -> Result<Packet> {
    let (pos, count) = (fields.pos()?, fields.u16("block count")?);
    let length = fields.length("data length")?;
    if length != 4 * usize::from(count) {
        return Err(malformed("data length", "is not 4 times the block count"));
    }
    let (x, z) = pos.first_block().ok_or(malformed("column", "lies beyond any block's x or z"))?;
    let records = fields.bytes("block list", length)?.as_chunks().0.iter();
    let changes = records.map(|&[across, y, high, low]| BlockChange {
        x: x + i32::from(across >> 4),
        y,
        z: z + i32::from(across & 15),
        id: u16::from_be_bytes([high, low]) >> 4,
        data: low & 15,
    });
    Ok(Packet::MultiBlockChange(pos, changes.collect()))
}

fn block_change(fields: &mut Fields<'_>) -> Result<Packet> {
    let (x, [y], z) = (fields.i32("block x")?, fields.array("block y")?, fields.i32("block z")?);
    let (id, [data]) = (fields.varint("block id", 5)?, fields.array("block data")?);
    RangeError::check("block id", id, 0, MAX_ID)?;
    Ok(Packet::BlockChange(BlockChange::new(x, y.into(), z, id as u16, data)?))
}

/// What is left of a packet.
struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn bytes(&mut self, field: &'static str, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or(malformed(field, "is cut short"))
    }

    fn array<const N: usize>(&mut self, field: &'static str) -> Result<[u8; N]> {
        Ok(self.bytes(field, N)?.try_into().expect("`bytes` gives the length asked for"))
    }

    fn u16(&mut self, field: &'static str) -> Result<u16> {
        self.array(field).map(u16::from_be_bytes)
    }

    fn i32(&mut self, field: &'static str) -> Result<i32> {
        self.array(field).map(i32::from_be_bytes)
    }

    fn length(&mut self, field: &'static str) -> Result<usize> {
        self.i32(field)?.try_into().map_err(|_| malformed(field, "is negative"))
    }

    fn flag(&mut self, field: &'static str) -> Result<bool> {
        let [byte] = self.array(field)?;
        RangeError::check(field, byte, 0, 1)?;
        Ok(byte == 1)
    }

    fn varint(&mut self, field: &'static str, max_bytes: usize) -> Result<u32> {
        let mut value = 0;
        for group in 0..max_bytes {
            let [byte] = self.array(field)?;
            value |= u64::from(byte & 0x7f) << (7 * group);
            if byte & 0x80 == 0 {
                return value.try_into().map_err(|_| malformed(field, "has more than 32 bits"));
            }
        }
        Err(malformed(field, "takes too many bytes"))
    }

    fn pos(&mut self) -> Result<ColumnPos> {
        Ok(ColumnPos::new(self.i32("column x")?, self.i32("column z")?))
    }

    fn layout(&mut self, sky: bool, continuous: bool) -> Result<Layout> {
        let (mask, add_mask) = (self.u16("section mask")?, self.u16("add mask")?);
        if add_mask & !mask != 0 {
            return Err(malformed("add mask", "names a section that is not sent"));
        }
        Ok(Layout { mask, add_mask, sky, continuous })
    }
}
