//! Regions and tiles as records.

use chunkwire::store::StoreErrorKind;
use chunkwire::{Chunk, LodTile, Region, RegionPos, Rgb, pattern};
use fastrand::Rng;

use crate::data;
use crate::site::{BACKGROUND, at};

/// Chunks of stretches up to `longest`, in up to `colors` colours. Some are blank or protected.
fn random_region(rng: &mut Rng) -> Region {
    let mut region = Region::new(at(rng.i32(-9..9), rng.i32(-9..9)), BACKGROUND);
    let colors = rng.choice([1, 2, 254, 255, 256, 257, 3000, 1 << 24]).unwrap();
    for _ in 0..rng.choice([0, 1, 3, 40, 400]).unwrap() {
        let mut chunk = Chunk::filled(region.pos().chunk(rng.u8(..)), BACKGROUND);
        let longest = rng.choice([1, 2, 3, 4, 70, 600]).unwrap();
        let mut rest = &mut chunk.pixels_mut().as_chunks_mut().0[..256 * rng.usize(..9).min(1)];
        while !rest.is_empty() {
            let [rgb @ .., _] = rng.u32(..colors).to_le_bytes();
            rest.split_off_mut(..rng.usize(1..=longest).min(rest.len())).unwrap().fill(rgb);
        }
        chunk.set_protected(rng.bool());
        region.set_chunk(&chunk);
    }
    region
}

/// Gives a changed record a right checksum, as `docs/storage.md` defines it.
fn reseal(kind: u8, pos: RegionPos, record: &mut [u8]) {
    let Some((covered, checksum)) = record.split_last_chunk_mut() else { return };
    let all = [&[kind][..], &pos.x().to_le_bytes(), &pos.y().to_le_bytes(), covered].concat();
    *checksum = crc32fast::hash(&all).to_le_bytes();
}

#[test]
fn records_give_back_their_region_and_tile_in_both_forms() {
    let mut forms = [[0; 2]; 2];
    for seed in 0..data::runs(200) {
        let region = random_region(&mut Rng::with_seed(seed));
        let (pos, record) = (region.pos(), region.to_record());
        assert_eq!(Region::from_record(pos, BACKGROUND, &record).unwrap(), region, "seed {seed}");
        let tile = region.tile().to_record(pos);
        assert_eq!(LodTile::from_record(pos, &tile).unwrap(), region.tile(), "seed {seed}");
        forms[0][usize::from(record[0])] += 1;
        forms[1][usize::from(tile[0])] += 1;
    }
    assert!(forms.as_flattened().iter().all(|&count| count > 20), "{forms:?}");
}

#[test]
fn a_plain_record_has_the_documented_bytes() {
    let mut chunk = Chunk::filled(at(-1, 2).chunk(5), Rgb([1, 2, 3]));
    chunk.set_protected(true);
    let mut region = Region::new(at(-1, 2), BACKGROUND);
    region.set_chunk(&chunk);
    let mut expected = [0, 1, 9, 8, 7, 5, 11, 128, 0, 3, 1, 0, 0, 0, 0, 1, 1, 2, 3, 0, 0, 0, 0];
    reseal(b'R', at(-1, 2), &mut expected);
    assert_eq!(region.to_record(), expected);
}

#[test]
fn a_flipped_cut_or_misplaced_record_is_damage() {
    let (pos, mut region) = (at(3, 4), Region::new(at(3, 4), BACKGROUND));
    region.set_chunk(&pattern::art(pos.chunk(7), 0));
    let record = region.to_record();
    let assert_damaged = |pos, bytes: &[u8]| {
        let error = Region::from_record(pos, BACKGROUND, bytes).unwrap_err();
        assert_eq!((error.kind(), error.region()), (StoreErrorKind::Damaged, Some(pos)));
    };
    for bit in 0..8 * record.len() {
        let mut flipped = record.clone();
        flipped[bit / 8] ^= 1 << (bit % 8);
        assert_damaged(pos, &flipped);
        assert_damaged(pos, &record[..bit / 8]);
    }
    assert_damaged(at(4, 3), &record);
    assert_damaged(pos, &region.tile().to_record(pos));
    assert!(LodTile::from_record(at(4, 3), &region.tile().to_record(pos)).is_err());
}

#[test]
fn a_later_version_or_compression_is_not_taken_for_damage() {
    for byte in [0, 1] {
        let mut record = Region::new(at(0, 0), BACKGROUND).to_record();
        record[byte] = 2;
        reseal(b'R', at(0, 0), &mut record);
        let error = Region::from_record(at(0, 0), BACKGROUND, &record).unwrap_err();
        assert_eq!(error.kind(), StoreErrorKind::NewerFormat);
    }
}

#[test]
fn a_changed_record_with_a_right_checksum_is_refused_or_well_formed() {
    let mut outcomes = [0; 2];
    for seed in 0..data::runs(100) {
        let mut rng = Rng::with_seed(seed);
        let region = random_region(&mut rng);
        let (pos, record) = (region.pos(), region.to_record());
        // Compression would catch most changes, so they are made beneath it.
        let is_packed = record[0] == 1;
        let body = match is_packed {
            true => zstd::decode_all(&record[6..record.len() - 4]).unwrap(),
            false => record[2..record.len() - 4].to_vec(),
        };
        for _ in 0..20 {
            let mut body = body.clone();
            let reach = rng.choice([80, 1000, usize::MAX]).unwrap().min(body.len());
            body[rng.usize(..reach)] = rng.u8(..);
            if is_packed {
                let frame = zstd::bulk::compress(&body, 1).unwrap();
                body = [&(body.len() as u32).to_le_bytes()[..], &frame].concat();
            }
            let mut changed = [&record[..2], &body, &[0; 4]].concat();
            reseal(b'R', pos, &mut changed);
            let read = Region::from_record(pos, BACKGROUND, &changed);
            outcomes[usize::from(read.is_ok())] += 1;
            for chunk in read.iter().flat_map(|read| (0..=u8::MAX).map(|index| read.chunk(index))) {
                assert!(chunk.rle().len() <= 772, "seed {seed}");
                chunk.decode();
            }
        }
    }
    assert!(outcomes.iter().all(|&count| count > 100), "{outcomes:?}");
}

#[test]
fn rle_longer_than_any_canonical_one_is_refused() {
    // One run of a single pixel, then 255 pixels: well-formed, and 776 bytes.
    let rle = [&[0, 3, 1, 0, 0, 0, 1, 0][..], &[5; 768]].concat();
    let mut record = [&[0, 1, 9, 8, 7, 0, 8, 3][..], &rle, &[0; 4]].concat();
    reseal(b'R', at(0, 0), &mut record);
    let error = Region::from_record(at(0, 0), BACKGROUND, &record).unwrap_err();
    assert!(error.to_string().contains("malformed"), "{error}");
}
