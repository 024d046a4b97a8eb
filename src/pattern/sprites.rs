//! Small pictures. A digit is an index into a palette, and a space is transparent.

pub(super) type Sprite = &'static [&'static str];

#[rustfmt::skip]
pub(super) const OAK: Sprite = &[
    "  111  ",
    " 10001 ",
    "1000112",
    "1101112",
    "2111122",
    " 22222 ",
    "   3   ",
];

#[rustfmt::skip]
pub(super) const PINE: Sprite = &[
    "   1   ",
    "  012  ",
    "  012  ",
    " 00122 ",
    " 01122 ",
    "0011222",
    "   3   ",
];

#[rustfmt::skip]
pub(super) const PEAK: Sprite = &[
    "    02     ",
    "   0022    ",
    "  100232   ",
    " 11113333  ",
    "1111133333 ",
    "11113333333",
];

#[rustfmt::skip]
pub(super) const FLOWERS: Sprite = &[
    "0   0",
    "1 0 1",
    "  1  ",
];

#[rustfmt::skip]
pub(super) const WAVE: Sprite = &[
    "  00   ",
    "00  000",
];

#[rustfmt::skip]
pub(super) const BOAT: Sprite = &[
    "     233   ",
    "    02     ",
    "   0020    ",
    "  000200   ",
    " 00002000  ",
    "000002000  ",
    "     2     ",
    "11111111111",
    " 222222222 ",
    "00  000  00",
];

#[rustfmt::skip]
pub(super) const HOUSE: Sprite = &[
    "       44  ",
    "  0000044  ",
    " 000000000 ",
    "00000000000",
    "11111111111",
    " 222222222 ",
    " 233242332 ",
    " 233242332 ",
    " 222242222 ",
];

#[rustfmt::skip]
pub(super) const HALL: Sprite = &[
    "  0         ",
    " 001        ",
    "00011       ",
    " 222        ",
    " 232 000000 ",
    " 22200000000",
    " 22211111111",
    " 2322222222 ",
    " 2222323232 ",
    " 2422323232 ",
    " 2422222222 ",
];

#[rustfmt::skip]
pub(super) const COTTAGES: Sprite = &[
    " 0000       ",
    "000000      ",
    "111111      ",
    "222222      ",
    "232242      ",
    "222242 0000 ",
    "      000000",
    "      111111",
    "      222222",
    "      242232",
    "      242222",
];
