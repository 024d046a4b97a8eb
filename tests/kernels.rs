//! The vector kernels agree with the scalar ones at every level that this processor has.

#[path = "../src/canvas/kernel/mod.rs"]
mod kernel;

use fearless_simd::{Level, dispatch};
use kernel::{scalar, vector};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn levels() -> [Level; 2] {
    [Level::baseline(), Level::new()]
}

/// Runs of lengths that straddle the kernels' word and vector sizes, in colours that often differ
/// in one channel only.
fn runs() -> impl Strategy<Value = Vec<(usize, [u8; 3])>> {
    let color = prop_oneof![[254..=255u8, 254..=255, 254..=255], any::<[u8; 3]>()];
    prop_oneof![Just(1usize), Just(3), Just(5), Just(24), Just(300)]
        .prop_flat_map(move |longest| prop::collection::vec((0..=longest, color.clone()), 1..200))
        .prop_map(|mut runs| {
            runs.push((1, [9; 3]));
            let mut left = 256;
            let fitted = runs.into_iter().cycle().map_while(|(length, color)| {
                let length = (left > 0).then_some(length.min(left))?;
                left -= length;
                Some((length, color))
            });
            fitted.collect()
        })
}

fn pixels(runs: &[(usize, [u8; 3])]) -> [u8; 768] {
    runs.iter()
        .flat_map(|(length, color)| color.repeat(*length))
        .collect::<Vec<_>>()
        .try_into()
        .unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn encoding_and_averaging_match_the_scalar_versions(runs in runs()) {
        let (pixels, mut expected) = (pixels(&runs), vec![7]);
        scalar::encode(&pixels, &mut expected);
        for level in levels() {
            let mut rle = vec![7];
            dispatch!(level, simd => vector::encode(simd, &pixels, &mut rle));
            prop_assert_eq!(&rle, &expected);
            prop_assert_eq!(dispatch!(level, simd => vector::average(simd, &pixels)), scalar::average(&pixels));
        }
        let mut rle = vec![7];
        kernel::encode(&pixels, &mut rle);
        prop_assert_eq!((rle, kernel::average(&pixels)), (expected, scalar::average(&pixels)));
    }

    #[test]
    fn any_well_formed_body_decodes(runs in runs(), as_run in any::<u64>()) {
        let (mut offsets, mut body) = (Vec::new(), Vec::new());
        for (number, (length, color)) in runs.iter().enumerate() {
            if as_run >> (number % 64) & 1 == 1 {
                offsets.extend((body.len() as u16).to_le_bytes());
                body.extend((*length as u16).to_le_bytes().iter().chain(color));
            } else {
                body.extend(color.repeat(*length));
            }
        }
        let rle = [&[0, 3], &(offsets.len() as u16 / 2).to_le_bytes(), &offsets[..], &body].concat();
        let mut decoded = [[1; 768]; 4];
        scalar::decode(&rle, &mut decoded[0]);
        kernel::decode(&rle, &mut decoded[1]);
        for (level, decoded) in levels().into_iter().zip(&mut decoded[2..]) {
            dispatch!(level, simd => vector::decode(simd, &rle, decoded));
        }
        prop_assert_eq!(decoded, [pixels(&runs); 4]);
    }
}
