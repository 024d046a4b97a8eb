use std::fmt;
use std::sync::Arc;

use super::content::{Content, Layout, SECTIONS, mask_where};
use super::section::{MAX_ID, MAX_NIBBLE, Section};
use super::tables::{PLAINS, climate, dims_light};
use super::{ColumnPos, RangeError};

type Result<T> = std::result::Result<T, RangeError>;

/// 16 x 256 x 16 blocks, in 16 sections. It is also the snapshot that hooks see and hosts push.
///
/// A clone shares its sections until one side writes, so it is cheap, and later edits of the world
/// never show in it.
///
/// # Errors
/// `x` and `z` are 0 to 15 within the column, `y` is 0 to 255, and a section is 0 to 15 from the
/// bottom. A coordinate or value out of range gives a [`RangeError`], and changes nothing.
#[derive(Clone)]
pub struct Column {
    pub(super) pos: ColumnPos,
    pub(super) content: Content,
    pub(super) world: Arc<str>,
    pub(super) time: i64,
    pub(super) sky: bool,
    pub(super) continuous: bool,
    /// Sections put into the send mask, whatever they hold.
    pub(super) included: u16,
    /// Sections taken out of it.
    pub(super) excluded: u16,
}

/// A block's section, and its index there.
#[inline]
fn locate(x: i32, y: i32, z: i32) -> Result<(usize, usize)> {
    let across = locate_flat(x, z)?;
    RangeError::check("y", y, 0, 255)?;
    Ok((y as usize >> 4, (y as usize & 15) << 8 | across))
}

#[inline]
fn locate_flat(x: i32, z: i32) -> Result<usize> {
    RangeError::check("x", x, 0, 15)?;
    RangeError::check("z", z, 0, 15)?;
    Ok((z << 4 | x) as usize)
}

#[inline]
fn section_index(section: i32) -> Result<usize> {
    RangeError::check("section", section, 0, SECTIONS as i32 - 1)?;
    Ok(section as usize)
}

impl Column {
    /// A continuous column of air in the Plains, with sky light, that belongs to no world yet.
    pub fn new(pos: ColumnPos) -> Self {
        Self::with_content(pos, Content::empty())
    }

    fn with_content(pos: ColumnPos, content: Content) -> Self {
        let world = Arc::default();
        Self { pos, content, world, time: 0, sky: true, continuous: true, included: 0, excluded: 0 }
    }

    pub(super) fn read(pos: ColumnPos, layout: Layout, data: &[u8]) -> Self {
        let mut column = Self::with_content(pos, Content::read(layout, data));
        (column.sky, column.continuous) = (layout.sky, layout.continuous);
        column.included = layout.mask & !column.send_mask();
        column
    }

    /// Where the column lies.
    pub fn pos(&self) -> ColumnPos {
        self.pos
    }

    /// Moves the column, for instance to push a copy of it elsewhere.
    pub fn set_pos(&mut self, pos: ColumnPos) {
        self.pos = pos;
    }

    /// The name of the world that the snapshot was taken from, or `""`.
    pub fn world(&self) -> &str {
        &self.world
    }

    /// The world's [time](super::Sender::handle_time) when the snapshot was taken, in ticks.
    pub fn capture_time(&self) -> i64 {
        self.time
    }

    /// Whether the column has sky light. The Nether and the End have none.
    pub fn has_sky(&self) -> bool {
        self.sky
    }

    /// Sets whether [`Codec`](super::Codec) writes sky light. A sender goes by its own world.
    pub fn set_has_sky(&mut self, sky: bool) {
        self.sky = sky;
    }

    /// Whether a section has never been allocated. One that was dug out is not empty.
    pub fn is_section_empty(&self, section: i32) -> Result<bool> {
        Ok(self.content.sections[section_index(section)?].is_none())
    }

    #[inline]
    fn get<T>(&self, [x, y, z]: [i32; 3], get: impl Fn(&Section, usize) -> T) -> Result<T> {
        let (section, index) = locate(x, y, z)?;
        Ok(get(self.content.section(section), index))
    }

    /// Writing what is there already neither allocates a section nor copies one.
    fn set<T: PartialEq>(
        &mut self,
        [x, y, z]: [i32; 3],
        value: T,
        get: impl Fn(&Section, usize) -> T,
        set: impl Fn(&mut Section, usize, T),
    ) -> Result<()> {
        let (section, index) = locate(x, y, z)?;
        if get(self.content.section(section), index) != value {
            let air = || Section::air(self.sky).clone();
            let section = self.content.sections[section].get_or_insert_with(air);
            set(Arc::make_mut(section), index, value);
        }
        Ok(())
    }

    /// A block's id, 0 to 4,095.
    #[inline]
    pub fn block_id(&self, x: i32, y: i32, z: i32) -> Result<u16> {
        self.get([x, y, z], Section::id)
    }

    /// Sets a block's id, and leaves its data and light as they are.
    pub fn set_block_id(&mut self, x: i32, y: i32, z: i32, id: u16) -> Result<()> {
        RangeError::check("block id", id, 0, MAX_ID)?;
        self.set([x, y, z], id, Section::id, Section::set_id)
    }

    /// A block's data, 0 to 15.
    #[inline]
    pub fn block_data(&self, x: i32, y: i32, z: i32) -> Result<u8> {
        self.get([x, y, z], |section, index| section.data.get(index))
    }

    /// Sets a block's data.
    pub fn set_block_data(&mut self, x: i32, y: i32, z: i32, data: u8) -> Result<()> {
        RangeError::check("block data", data, 0, MAX_NIBBLE)?;
        self.set([x, y, z], data, |s, i| s.data.get(i), |s, i, data| s.data.set(i, data))
    }

    /// The light from torches, lava and the like that is stored at a block, 0 to 15.
    #[inline]
    pub fn emitted_light(&self, x: i32, y: i32, z: i32) -> Result<u8> {
        self.get([x, y, z], |section, index| section.emitted.get(index))
    }

    /// Sets the emitted light at one block. It does not spread.
    pub fn set_emitted_light(&mut self, x: i32, y: i32, z: i32, light: u8) -> Result<()> {
        RangeError::check("emitted light", light, 0, MAX_NIBBLE)?;
        self.set([x, y, z], light, |s, i| s.emitted.get(i), |s, i, light| s.emitted.set(i, light))
    }

    /// The sky light at a block, 0 to 15. As in Bukkit, it is 15 in any empty section, and 0 in
    /// the other sections of a column without sky.
    #[inline]
    pub fn sky_light(&self, x: i32, y: i32, z: i32) -> Result<u8> {
        let (section, index) = locate(x, y, z)?;
        Ok(match &self.content.sections[section] {
            None => 15,
            Some(section) if self.sky => section.sky.get(index),
            Some(_) => 0,
        })
    }

    /// Sets the sky light at one block. It does not spread, and shows only if there is a sky.
    pub fn set_sky_light(&mut self, x: i32, y: i32, z: i32, light: u8) -> Result<()> {
        RangeError::check("sky light", light, 0, MAX_NIBBLE)?;
        self.set([x, y, z], light, |s, i| s.sky.get(i), |s, i, light| s.sky.set(i, light))
    }

    /// One above the topmost block that dims light, or 0 if there is none. Water and leaves dim
    /// light; glass, flowers and lava do not.
    pub fn highest_block_y(&self, x: i32, z: i32) -> Result<i32> {
        let across = locate_flat(x, z)?;
        let dims = |&y: &usize| dims_light(self.content.section(y >> 4).id((y & 15) << 8 | across));
        Ok((0..256).rev().find(dims).map_or(0, |y| y as i32 + 1))
    }

    /// The biome's id. One that 1.7 lacks, or 255 for "not set", reads as Plains (1).
    pub fn biome(&self, x: i32, z: i32) -> Result<u8> {
        self.stored_biome(x, z).map(|id| if climate(id).is_some() { id } else { PLAINS })
    }

    /// The biome's byte, as it is stored and sent.
    pub fn stored_biome(&self, x: i32, z: i32) -> Result<u8> {
        Ok(self.content.biomes[locate_flat(x, z)?])
    }

    /// Sets the biome's byte. Only a continuous send carries it.
    pub fn set_biome(&mut self, x: i32, z: i32, biome: u8) -> Result<()> {
        let index = locate_flat(x, z)?;
        if self.content.biomes[index] != biome {
            Arc::make_mut(&mut self.content.biomes)[index] = biome;
        }
        Ok(())
    }

    fn climate(&self, x: i32, z: i32) -> Result<(f32, f32)> {
        Ok(climate(self.biome(x, z)?).expect("`biome` gives only known ids"))
    }

    /// The biome's temperature, at most 1, whatever the height.
    pub fn raw_temperature(&self, x: i32, z: i32) -> Result<f64> {
        Ok(self.climate(x, z)?.0.min(1.0).into())
    }

    /// The biome's rainfall, 0 to 1, in steps of 1/65,536.
    pub fn raw_rainfall(&self, x: i32, z: i32) -> Result<f64> {
        Ok(f64::from((self.climate(x, z)?.1 * 65536.0).floor()) / 65536.0)
    }

    /// The sections that are sent, with bit 0 for the lowest.
    ///
    /// Apart from those [set](Self::set_section_sent) either way, a continuous column sends the
    /// sections that hold more than air, and any other column sends those that are not empty.
    pub fn send_mask(&self) -> u16 {
        let worth_sending = mask_where(|at| {
            let section = self.content.sections[at].as_ref();
            section.is_some_and(|section| !(self.continuous && section.is_all_air()))
        });
        (worth_sending | self.included) & !self.excluded
    }

    /// Whether a section is in the [send mask](Self::send_mask).
    pub fn is_section_sent(&self, section: i32) -> Result<bool> {
        Ok(self.send_mask() >> section_index(section)? & 1 == 1)
    }

    /// Puts a section into the send mask or takes it out, whatever is written to it later.
    pub fn set_section_sent(&mut self, section: i32, sent: bool) -> Result<()> {
        let bit = 1 << section_index(section)?;
        self.included = self.included & !bit | if sent { bit } else { 0 };
        self.excluded = self.excluded & !bit | if sent { 0 } else { bit };
        Ok(())
    }

    /// Whether the column replaces the client's whole, with air outside the send mask.
    pub fn is_continuous(&self) -> bool {
        self.continuous
    }

    /// A column that is not continuous replaces only the sections in its send mask, and only on a
    /// client that has the column.
    pub fn set_continuous(&mut self, continuous: bool) {
        self.continuous = continuous;
    }

    /// What a send carries.
    pub(super) fn sent_content(&self) -> Content {
        self.content.masked(self.send_mask())
    }
}

impl fmt::Debug for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Column")
            .field("world", &self.world)
            .field("pos", &self.pos)
            .field("continuous", &self.continuous)
            .field("send_mask", &format_args!("{:#06x}", self.send_mask()))
            .finish_non_exhaustive()
    }
}
