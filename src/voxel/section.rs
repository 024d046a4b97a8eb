//! 16 x 16 x 16 blocks, in the arrays that the wire uses.

use std::sync::{Arc, LazyLock};

pub(super) const BLOCKS: usize = 4096;
pub(super) const NIBBLE_BYTES: usize = BLOCKS / 2;
pub(super) const MAX_ID: i32 = 4095;
pub(super) const MAX_NIBBLE: i32 = 15;

/// Four bits for each block.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Nibbles(pub(super) Arc<[u8; NIBBLE_BYTES]>);

impl Nibbles {
    #[inline]
    pub(super) fn get(&self, index: usize) -> u8 {
        self.0[index / 2] >> (index % 2 * 4) & 15
    }

    pub(super) fn set(&mut self, index: usize, value: u8) {
        let difference = self.get(index) ^ value;
        if difference != 0 {
            Arc::make_mut(&mut self.0)[index / 2] ^= difference << (index % 2 * 4);
        }
    }
}

/// Each array is shared by itself, so a hook that swaps ids copies no light.
#[derive(Clone)]
pub(super) struct Section {
    pub(super) ids: Arc<[u8; BLOCKS]>,
    pub(super) data: Nibbles,
    pub(super) emitted: Nibbles,
    pub(super) sky: Nibbles,
    /// Bits 8 to 11 of the ids. Once there it stays, so that a partial send clears the client's.
    pub(super) add: Option<Nibbles>,
}

static LIT_AIR: LazyLock<Arc<Section>> = LazyLock::new(|| {
    Arc::new(Section { sky: Nibbles(Arc::new([0xff; _])), ..Section::clone(&DARK_AIR) })
});

static DARK_AIR: LazyLock<Arc<Section>> = LazyLock::new(|| {
    let zeros = Nibbles(Arc::new([0; _]));
    let ids = Arc::new([0; _]);
    Arc::new(Section { ids, data: zeros.clone(), emitted: zeros.clone(), sky: zeros, add: None })
});

impl Section {
    /// What stands in for an absent section.
    pub(super) fn air(sky: bool) -> &'static Arc<Self> {
        if sky { &LIT_AIR } else { &DARK_AIR }
    }

    #[inline]
    pub(super) fn id(&self, index: usize) -> u16 {
        let high = self.add.as_ref().map_or(0, |add| add.get(index));
        u16::from_be_bytes([high, self.ids[index]])
    }

    pub(super) fn set_id(&mut self, index: usize, id: u16) {
        let [high, low] = id.to_be_bytes();
        if self.ids[index] != low {
            Arc::make_mut(&mut self.ids)[index] = low;
        }
        if high != 0 || self.add.is_some() {
            self.add.get_or_insert_with(|| DARK_AIR.data.clone()).set(index, high);
        }
    }

    pub(super) fn add_or_zeros(&self) -> &Nibbles {
        self.add.as_ref().unwrap_or_else(|| &DARK_AIR.data)
    }

    pub(super) fn has_high_ids(&self) -> bool {
        *self.add_or_zeros() != DARK_AIR.data
    }

    pub(super) fn is_all_air(&self) -> bool {
        self.ids == DARK_AIR.ids && !self.has_high_ids()
    }

    pub(super) fn same_blocks(&self, other: &Self) -> bool {
        self.ids == other.ids
            && self.data == other.data
            && self.add_or_zeros() == other.add_or_zeros()
    }

    pub(super) fn same_light(&self, other: &Self, sky: bool) -> bool {
        self.emitted == other.emitted && (!sky || self.sky == other.sky)
    }

    /// The indices at which id or data differ.
    pub(super) fn differences(&self, other: &Self) -> impl Iterator<Item = usize> {
        const RUN: usize = 128;
        let (add, other_add) = (self.add_or_zeros(), other.add_or_zeros());
        (0..BLOCKS)
            .step_by(RUN)
            .filter(move |&at| {
                let halves =
                    |a: &Nibbles, b: &Nibbles| a.0[at / 2..][..RUN / 2] != b.0[at / 2..][..RUN / 2];
                self.ids[at..][..RUN] != other.ids[at..][..RUN]
                    || halves(&self.data, &other.data)
                    || halves(add, other_add)
            })
            .flat_map(|at| at..at + RUN)
            .filter(|&i| self.id(i) != other.id(i) || self.data.get(i) != other.data.get(i))
    }
}

impl PartialEq for Section {
    fn eq(&self, other: &Self) -> bool {
        self.same_blocks(other) && self.same_light(other, true)
    }
}

impl Eq for Section {}
