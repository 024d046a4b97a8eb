//! The vector kernels agree with the scalar ones at every level that this processor has.

#[path = "../src/canvas/kernel/mod.rs"]
mod kernel;

use fastrand::Rng;
use fearless_simd::{Level, dispatch};
use kernel::{scalar, vector};

const CASES: u64 = 2000;

fn levels() -> [Level; 2] {
    [Level::baseline(), Level::new()]
}

/// Runs of lengths that straddle the kernels' word and vector sizes, in colours that often differ
/// in one channel only.
fn runs(rng: &mut Rng) -> Vec<(usize, [u8; 3])> {
    let longest = [1, 3, 5, 24, 300][rng.usize(..5)];
    let mut runs = vec![(1, [9; 3]); rng.usize(2..=200)];
    for run in runs.iter_mut().rev().skip(1) {
        let lowest = if rng.bool() { 254 } else { 0 };
        *run = (rng.usize(..=longest), [(); 3].map(|()| rng.u8(lowest..)));
    }
    let mut left = 256;
    let fitted = runs.into_iter().cycle().map_while(|(length, color)| {
        let length = (left > 0).then_some(length.min(left))?;
        left -= length;
        Some((length, color))
    });
    fitted.collect()
}

fn pixels(runs: &[(usize, [u8; 3])]) -> [u8; 768] {
    runs.iter()
        .flat_map(|(length, color)| color.repeat(*length))
        .collect::<Vec<_>>()
        .try_into()
        .unwrap()
}

#[test]
fn encoding_and_averaging_match_the_scalar_versions() {
    for seed in 0..CASES {
        let (pixels, mut expected) = (pixels(&runs(&mut Rng::with_seed(seed))), vec![7]);
        scalar::encode(&pixels, &mut expected);
        let expected = (expected, scalar::average(&pixels));
        for level in levels() {
            let mut rle = vec![7];
            dispatch!(level, simd => vector::encode(simd, &pixels, &mut rle));
            let average = dispatch!(level, simd => vector::average(simd, &pixels));
            assert_eq!((rle, average), expected, "seed {seed}, {level:?}");
        }
        let mut rle = vec![7];
        kernel::encode(&pixels, &mut rle);
        assert_eq!((rle, kernel::average(&pixels)), expected, "seed {seed}");
    }
}

#[test]
fn any_well_formed_body_decodes() {
    for seed in 0..CASES {
        let mut rng = Rng::with_seed(seed);
        let (runs, mut offsets, mut body) = (runs(&mut rng), Vec::new(), Vec::new());
        for (length, color) in &runs {
            if rng.bool() {
                offsets.extend((body.len() as u16).to_le_bytes());
                body.extend((*length as u16).to_le_bytes().iter().chain(color));
            } else {
                body.extend(color.repeat(*length));
            }
        }
        let count = (offsets.len() as u16 / 2).to_le_bytes();
        let rle = [&[0, 3], &count, &offsets[..], &body].concat();
        let mut decoded = [[1; 768]; 4];
        scalar::decode(&rle, &mut decoded[0]);
        kernel::decode(&rle, &mut decoded[1]);
        for (level, decoded) in levels().into_iter().zip(&mut decoded[2..]) {
            dispatch!(level, simd => vector::decode(simd, &rle, decoded));
        }
        assert_eq!(decoded, [pixels(&runs); 4], "seed {seed}");
    }
}

/// Otherwise the tests above would compare the fallback with itself.
#[test]
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
fn this_processor_has_vectors() {
    assert!(!Level::new().is_fallback());
}
