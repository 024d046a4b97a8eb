//! The types that packets are made of, against simple models.

use std::collections::BTreeSet;

use chunkwire::{Chunk, ChunkMask, PixelPos, PixelRect, Region, RegionPos, Rgb, pattern};

#[test]
fn negative_positions_round_down() {
    let pixel = PixelPos::new(-1, -257).unwrap();
    let (chunk, region) = (pixel.chunk(), pixel.chunk().region());
    assert_eq!([chunk.x(), chunk.y(), region.x(), region.y()], [-1, -17, -1, -2]);
    assert_eq!((pixel.index(), chunk.index()), (255, 255));
    assert_eq!(region.chunk(255).pixel(255), pixel);
}

#[test]
fn rectangles_and_colours_parse_as_people_type_them() {
    assert_eq!(" -21, +5,50 ,40".parse(), PixelRect::new(-21, 5, 50, 40));
    for (text, cause) in [
        ("1,2,3", "X,Y,W,H"),
        ("1,2,3.5,4", "whole numbers"),
        ("1,2,0,4", "at least 1"),
        ("1,2,-3,4", "at least 1"),
        ("16777215,0,2,1", "16777216 is past the world's edge"),
        ("0,5,1,9223372036854775807", "past the world's edge"),
    ] {
        assert!(text.parse::<PixelRect>().unwrap_err().to_string().contains(cause), "{text}");
    }
    assert_eq!(
        ["#0A0b0c", "0a0b0c "].map(str::parse),
        [Ok(Rgb([10, 11, 12])), Ok(Rgb([10, 11, 12]))]
    );
    assert!(["+a0b0c", "fff", "0a0b0c0d", "ééé"].iter().all(|text| text.parse::<Rgb>().is_err()));
}

#[test]
fn a_mask_is_a_set() {
    let mut rng = fastrand::Rng::with_seed(1);
    for count in 0..1500 {
        let set: BTreeSet<_> = (0..count).map(|_| rng.u8(..)).collect();
        let mask: ChunkMask = set.iter().copied().collect();
        assert!(mask.iter().eq(set.iter().copied()) && mask.len() == set.len());
        assert!((!mask).iter().eq((0..=255).filter(|index| !set.contains(index))));
    }
}

#[test]
fn a_region_is_an_array_of_chunks_and_its_clones_are_snapshots() {
    let (mut rng, pos) = (fastrand::Rng::with_seed(2), RegionPos::new(-3, 4).unwrap());
    let mut region = Region::new(pos, Rgb([1, 2, 3]));
    let mut model: Vec<_> =
        (0..=255).map(|index| Chunk::filled(pos.chunk(index), Rgb([1, 2, 3]))).collect();
    let mut snapshots = Vec::new();
    for step in 0..3000 {
        if step % 100 == 0 {
            snapshots.push((region.clone(), model.clone()));
        }
        let mut chunk = [pattern::art, pattern::noise][rng.usize(..2)](pos.chunk(rng.u8(..)), step);
        chunk.set_protected(rng.bool());
        region.set_chunk(&chunk);
        let index = usize::from(chunk.pos().index());
        model[index] = chunk;
    }
    for (region, model) in snapshots {
        let tile = region.tile();
        for (index, chunk) in (0..=255).zip(model) {
            let mean = |channel| {
                ((0..=255).map(|pixel| u32::from(chunk.pixel(pixel).0[channel])).sum::<u32>() / 256)
                    as u8
            };
            assert_eq!(tile.get(index), Rgb([0, 1, 2usize].map(mean)));
            assert_eq!(region.chunk(index).decode(), chunk);
        }
    }
}
