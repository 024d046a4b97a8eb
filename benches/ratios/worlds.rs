//! The three worlds that are measured: noise, the OWOP centre and r/place 2022.

#[path = "../../tests/support/data.rs"]
#[allow(dead_code, reason = "shared with the tests")]
pub mod data;

use std::fs::File;
use std::io::BufReader;

use chunkwire::{Chunk, ChunkPos, ChunkRect, Region, RegionPos, Rgb, pattern};

/// A canvas of 8 x 8 regions around the origin, repeated without end.
pub struct World {
    pub name: &'static str,
    /// Its 128 x 128 chunks, row by row.
    pub chunks: Vec<Chunk>,
    /// The size of the Node server's records for those 64 regions, if it is a real canvas.
    pub node_record_bytes: Option<u64>,
}

impl World {
    fn new(name: &'static str, chunk: impl Fn(ChunkPos) -> Chunk) -> Self {
        let chunks = ChunkRect::new(-64, -64, 128, 128).unwrap().iter().map(chunk).collect();
        Self { name, chunks, node_record_bytes: None }
    }

    pub fn region(&self, pos: RegionPos) -> Region {
        let mut region = Region::new(pos, Rgb::WHITE);
        for pos in (0..=u8::MAX).map(|index| pos.chunk(index)) {
            let (x, y) = ((pos.x() + 64) & 127, (pos.y() + 64) & 127);
            region.set_chunk(&Chunk::new(pos, *self.chunks[(y * 128 + x) as usize].pixels()));
        }
        region
    }
}

/// Noise, the centre and r/place, in that order. Generated art stands in for a missing canvas.
pub fn all() -> Vec<World> {
    let real = |name, file, seed| {
        canvas(name, file).unwrap_or_else(|| {
            println!("{file} was not found, so generated art stands in for {name}.\n");
            World::new("generated art", |pos| pattern::art(pos, seed))
        })
    };
    let noise = World::new("noise", |pos| pattern::noise(pos, 0));
    vec![noise, real("OWOP centre", "owop-main-centre.png", 1), real("r/place", "place2022.png", 2)]
}

fn canvas(name: &'static str, file: &str) -> Option<World> {
    let path = data::find(&format!("canvases/{file}"))?;
    let expected = &data::json("canvases/expected.json")?[file];
    let mut decoder = png::Decoder::new(BufReader::new(File::open(path).unwrap()));
    decoder.set_transformations(png::Transformations::normalize_to_color8());
    let mut reader = decoder.read_info().unwrap();
    let mut image = vec![0; reader.output_buffer_size().unwrap()];
    let info = reader.next_frame(&mut image).unwrap();
    let [left, top] = [0, 1].map(|axis| expected["top_left_pixel"][axis].as_i64().unwrap() as i32);
    let world = World::new(name, |pos| {
        let mut chunk = Chunk::filled(pos, Rgb::WHITE);
        for index in 0..=u8::MAX {
            let (x, y) =
                ((pos.pixel(index).x() - left) as u32, (pos.pixel(index).y() - top) as u32);
            if x < info.width && y < info.height {
                let at = y as usize * info.line_size + x as usize * info.color_type.samples();
                chunk.set_pixel(index, Rgb(image[at..at + 3].try_into().unwrap()));
            }
        }
        chunk
    });
    Some(World { node_record_bytes: expected["node_record_bytes"].as_u64(), ..world })
}
