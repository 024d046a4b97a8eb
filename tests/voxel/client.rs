//! A model of the game's client, with one plain value for each block.

use std::collections::BTreeMap;

use chunkwire::voxel::{ColumnEffect, ColumnPos, Transmit};

use crate::wire::{Entry, Frame};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Block {
    pub id: u16,
    pub data: u8,
    pub emitted: u8,
    pub sky: u8,
}

pub const AIR: Block = Block { id: 0, data: 0, emitted: 0, sky: 15 };

#[derive(Clone)]
pub struct Blocks {
    pub sections: BTreeMap<i32, Vec<Block>>,
    pub biomes: Vec<u8>,
}

/// Columns by position. It also serves as the model of a world.
#[derive(Clone)]
pub struct Client {
    pub sky: bool,
    pub columns: BTreeMap<ColumnPos, Blocks>,
}

fn index([x, y, z]: [i32; 3]) -> usize {
    ((y & 15) * 256 + (z & 15) * 16 + (x & 15)) as usize
}

impl Client {
    pub fn new(sky: bool) -> Self {
        Self { sky, columns: BTreeMap::new() }
    }

    pub fn block(&self, at @ [x, y, z]: [i32; 3]) -> Option<Block> {
        let column = self.columns.get(&ColumnPos::new(x >> 4, z >> 4)).filter(|_| y >= 0)?;
        Some(column.sections.get(&(y >> 4)).map_or(AIR, |section| section[index(at)]))
    }

    pub fn id(&self, at: [i32; 3]) -> Option<u16> {
        self.block(at).map(|block| block.id)
    }

    pub fn block_mut(&mut self, at @ [x, y, z]: [i32; 3]) -> Option<&mut Block> {
        let column = self.columns.get_mut(&ColumnPos::new(x >> 4, z >> 4))?;
        Some(&mut column.sections.entry(y >> 4).or_insert_with(|| vec![AIR; 4096])[index(at)])
    }

    /// Applies a sender's frame, and checks that `transmit` says what that does.
    pub fn receive(&mut self, transmit: &Transmit, frame: &Frame) {
        let changed = frame.blocks.first().map(|&([x, _, z], ..)| ColumnPos::new(x >> 4, z >> 4));
        let mut effects = Vec::from_iter(changed.map(|pos| (pos, ColumnEffect::Blocks)));
        for entry in &frame.entries {
            let held = self.columns.contains_key(&entry.pos)
                || effects.iter().any(|&(pos, _)| pos == entry.pos);
            let effect = match entry.continuous {
                false => ColumnEffect::Sections(entry.mask),
                true if frame.id == 0x21 && entry.mask == 0 => ColumnEffect::Unloaded,
                true if held => ColumnEffect::Replaced,
                true => ColumnEffect::Loaded,
            };
            effects.push((entry.pos, effect));
        }
        assert_eq!(transmit.columns, effects);
        self.apply(frame);
    }

    /// Panics at a packet about a column that the client lacks: it is useless, and may be a leak.
    pub fn apply(&mut self, frame: &Frame) {
        assert!(frame.sky_flag.is_none_or(|sky| sky == self.sky));
        for &(at, id, data) in &frame.blocks {
            let block = self.block_mut(at).expect("a block change for a column that is not loaded");
            (block.id, block.data) = (id, data);
        }
        let mut data = &frame.inflated[..];
        for entry in &frame.entries {
            if frame.id == 0x21 && entry.continuous && entry.mask == 0 {
                self.columns.remove(&entry.pos).expect("an unload of a column that is not loaded");
                return;
            }
            self.fill(entry, &mut data);
        }
        assert!(data.is_empty(), "{} bytes of column data are left over", data.len());
    }

    fn fill(&mut self, entry: &Entry, data: &mut &[u8]) {
        assert_eq!(entry.add_mask & !entry.mask, 0);
        if entry.continuous {
            self.columns.insert(entry.pos, Blocks { sections: BTreeMap::new(), biomes: vec![] });
        }
        let column = self.columns.get_mut(&entry.pos).expect("sections of a column not loaded");
        let mut array = |mask: u16, length: usize, set: fn(&mut Block, u8)| {
            for section in (0..16).filter(|section| mask >> section & 1 == 1) {
                let bytes = data.split_off(..length).unwrap();
                let blocks = column.sections.entry(section).or_insert_with(|| vec![AIR; 4096]);
                for (i, block) in blocks.iter_mut().enumerate() {
                    match (length, i % 2) {
                        (4096, _) => set(block, bytes[i]),
                        (_, 0) => set(block, bytes[i / 2] & 15),
                        _ => set(block, bytes[i / 2] >> 4),
                    }
                }
            }
        };
        // Without an add array, the old high bits stay.
        array(entry.mask, 4096, |block, low| block.id = block.id & 0xf00 | u16::from(low));
        array(entry.mask, 2048, |block, data| block.data = data);
        array(entry.mask, 2048, |block, light| block.emitted = light);
        array(if self.sky { entry.mask } else { 0 }, 2048, |block, light| block.sky = light);
        array(entry.add_mask, 2048, |block, add| block.id = block.id & 0xff | u16::from(add) << 8);
        if entry.continuous {
            column.biomes = data.split_off(..256).unwrap().to_vec();
        }
    }
}
