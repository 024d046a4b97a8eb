//! Draws `docs/performance.svg` from the table in `docs/performance.md`.

use std::fs;

/// Each bar: its label, its colour, and the row and side of the fraction that hold its time.
const BARS: [(&str, &str, &str, usize); 4] = [
    ("memcpy of the reply", "#9aa3ad", "warm view / memcpy of the reply", 1),
    ("chunkwire", "#1f6feb", "warm view / memcpy of the reply", 0),
    ("LMDB, a value a region", "#9aa3ad", "warm view / LMDB, a value a region", 1),
    ("LMDB, a value a chunk", "#9aa3ad", "LMDB, a value a chunk / warm view", 0),
];

pub fn draw() {
    let docs = crate::worlds::data::checkout().join("docs");
    let page = fs::read_to_string(docs.join("performance.md")).unwrap();
    let micros = |row: &str, world: &str, side: usize| -> f64 {
        let start = format!("| {row} | {world} | ");
        let cells = page.lines().find_map(|line| line.strip_prefix(&start)).expect(&start);
        cells.split(' ').nth(2 * side).unwrap().parse().unwrap()
    };
    let worlds = ["noise", "OWOP centre", "r/place"];
    let longest = worlds.map(|world| micros(BARS[3].2, world, 0)).into_iter().fold(0.0, f64::max);
    let (mut body, mut y) = (String::new(), 32);
    for world in worlds {
        y += 26;
        body += &format!("<text x='16' y='{y}' font-weight='bold'>{world}</text>\n");
        for (label, color, row, side) in BARS {
            y += 20;
            let time = micros(row, world, side);
            let (width, top) = (time / longest * 400.0, y - 12);
            body += &format!(
                "<text x='190' y='{y}' text-anchor='end'>{label}</text>\
                 <rect x='200' y='{top}' width='{width:.0}' height='15' fill='{color}'/>\
                 <text x='{:.0}' y='{y}'>{time:.0} µs</text>\n",
                width + 206.0
            );
        }
    }
    let svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='680' height='{}' font-family='sans-serif' \
         font-size='13'>\n<rect width='100%' height='100%' fill='white'/>\n\
         <text x='16' y='26' font-size='15'>Time to answer a warm view of 64 x 64 chunks, in \
         process</text>\n{body}</svg>\n",
        y + 18
    );
    fs::write(docs.join("performance.svg"), svg).unwrap();
}
