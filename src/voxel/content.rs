//! A column's sections and biomes, and their layout on the wire before compression.

use std::sync::Arc;

use super::section::{BLOCKS, NIBBLE_BYTES, Nibbles, Section};
use super::tables::PLAINS;

pub(super) const SECTIONS: usize = 16;
pub(super) const BIOME_BYTES: usize = 256;

/// The sections that a mask names, from the bottom up.
pub(super) fn sections_in(mask: u16) -> impl Iterator<Item = usize> + Clone {
    (0..SECTIONS).filter(move |section| mask >> section & 1 == 1)
}

/// The mask of the sections that pass `test`.
pub(super) fn mask_where(test: impl Fn(usize) -> bool) -> u16 {
    (0..SECTIONS).filter(|&section| test(section)).map(|section| 1 << section).sum()
}

/// Which arrays a send holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Layout {
    pub(super) mask: u16,
    pub(super) add_mask: u16,
    pub(super) sky: bool,
    pub(super) continuous: bool,
}

impl Layout {
    pub(super) const LARGEST: Self = Self { mask: !0, add_mask: !0, sky: true, continuous: true };

    pub(super) fn bytes(self) -> usize {
        let section = BLOCKS + NIBBLE_BYTES * (2 + usize::from(self.sky));
        self.mask.count_ones() as usize * section
            + self.add_mask.count_ones() as usize * NIBBLE_BYTES
            + usize::from(self.continuous) * BIOME_BYTES
    }
}

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Content {
    pub(super) sections: [Option<Arc<Section>>; SECTIONS],
    pub(super) biomes: Arc<[u8; BIOME_BYTES]>,
}

impl Content {
    pub(super) fn empty() -> Self {
        Self { sections: Default::default(), biomes: Arc::new([PLAINS; _]) }
    }

    /// An absent section reads as air under open sky.
    #[inline]
    pub(super) fn section(&self, section: usize) -> &Section {
        self.sections[section].as_ref().unwrap_or_else(|| Section::air(true))
    }

    pub(super) fn present(&self) -> u16 {
        mask_where(|section| self.sections[section].is_some())
    }

    pub(super) fn with_high_ids(&self) -> u16 {
        mask_where(|section| self.section(section).has_high_ids())
    }

    /// Exactly the sections in `mask`, with air for those that are absent.
    pub(super) fn masked(&self, mask: u16) -> Self {
        let mut sections: [_; SECTIONS] = Default::default();
        for at in sections_in(mask) {
            sections[at] = Some(self.sections[at].as_ref().unwrap_or(Section::air(true)).clone());
        }
        Self { sections, biomes: self.biomes.clone() }
    }

    /// What a partial send of `top` leaves on a client that holds this.
    pub(super) fn overlaid(&self, top: &Self) -> Self {
        let pick = |at: usize| top.sections[at].as_ref().or(self.sections[at].as_ref()).cloned();
        Self { sections: std::array::from_fn(pick), biomes: self.biomes.clone() }
    }

    /// The layout of a continuous send of the present sections.
    pub(super) fn whole(&self, sky: bool) -> Layout {
        Layout { mask: self.present(), add_mask: self.with_high_ids(), sky, continuous: true }
    }

    pub(super) fn write(&self, layout: Layout) -> Vec<u8> {
        let mut out = Vec::with_capacity(layout.bytes());
        let mut put = |mask, array: fn(&Section) -> &[u8]| {
            sections_in(mask).for_each(|at| out.extend_from_slice(array(self.section(at))));
        };
        put(layout.mask, |section| &*section.ids);
        put(layout.mask, |section| &*section.data.0);
        put(layout.mask, |section| &*section.emitted.0);
        if layout.sky {
            put(layout.mask, |section| &*section.sky.0);
        }
        put(layout.add_mask, |section| &*section.add_or_zeros().0);
        if layout.continuous {
            out.extend_from_slice(&*self.biomes);
        }
        out
    }

    /// `data` must have the layout's length, and the add mask must lie within the section mask.
    pub(super) fn read(layout: Layout, mut data: &[u8]) -> Self {
        fn array<const N: usize>(data: &mut &[u8]) -> Arc<[u8; N]> {
            let (array, rest) = data.split_first_chunk().expect("the length was checked");
            *data = rest;
            Arc::new(*array)
        }

        let mut content = Self::empty();
        let mut take = |mask, read: fn(&mut Section, &mut &[u8])| {
            for at in sections_in(mask) {
                let section =
                    content.sections[at].get_or_insert_with(|| Section::air(false).clone());
                read(Arc::make_mut(section), &mut data);
            }
        };
        take(layout.mask, |section, data| section.ids = array(data));
        take(layout.mask, |section, data| section.data = Nibbles(array(data)));
        take(layout.mask, |section, data| section.emitted = Nibbles(array(data)));
        if layout.sky {
            take(layout.mask, |section, data| section.sky = Nibbles(array(data)));
        }
        take(layout.add_mask, |section, data| section.add = Some(Nibbles(array(data))));
        if layout.continuous {
            content.biomes = array(&mut data);
        }
        content
    }
}
