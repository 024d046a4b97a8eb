//! A picture that cannot be imported is named, with the cause, and changes nothing. Damage
//! that cannot change a pixel is a warning.

use crate::harness::{Folder, INDEXED, RGB, RGBA, png_file, random_pixels, rgba_png, zlib};
use crate::support::data;

#[test]
fn a_bad_file_leaves_the_world_as_it_was() {
    let folder = Folder::new();
    folder.ok("fill data main --regions 0,0,1,1 --pattern art");
    let before = folder.files("data");

    let tall = rgba_png(20, &random_pixels(20 * 600, &mut fastrand::Rng::with_seed(1)), false);
    let flip = |file: &[u8], from_end: usize| {
        let mut file = file.to_vec();
        *file.iter_mut().nth_back(from_end).unwrap() ^= 1;
        file
    };
    let small = |color, chunks: &[(&str, &[u8])]| png_file([1, 1], color, false, chunks);
    let (pixel, index) = (zlib(&[0, 1, 2, 3]), zlib(&[0, 0]));
    let wrong_sum = flip(&pixel, 0);
    let (rows, sum) = wrong_sum.split_at(pixel.len() - 4);
    let keyed = small(RGB, &[("tRNS", &[0, 1, 0, 2, 0, 3]), ("IDAT", &pixel)]);

    let cases = [
        (Vec::new(), "not a PNG"),
        (b"GIF89a, as it happens".to_vec(), "not a PNG"),
        (tall[..20].to_vec(), "cut short"),
        (tall[..tall.len() * 9 / 10].to_vec(), "cut short"),
        (tall[..tall.len() - 13].to_vec(), "cut short"),
        (small(RGB, &[("NEWS", &[]), ("IDAT", &pixel)]), "unknown kind, NEWS"),
        (small(RGB, &[]), "incomplete"),
        (small(RGB, &[("IDAT", &zlib(&[9, 1, 2, 3]))]), "corrupt"),
        (flip(&tall, 12), "damaged"),
        (flip(&tall, 100), "damaged"),
        (flip(&keyed, 12 + pixel.len() + 12 + 4), "damaged"),
        (small(RGB, &[("IDAT", &wrong_sum)]), "damaged"),
        (small(RGB, &[("IDAT", rows), ("IDAT", sum)]), "damaged"),
        (small(RGB, &[("IDAT", rows)]), "damaged"),
        (small(INDEXED, &[("IDAT", &index)]), "palette"),
        (small(INDEXED, &[("PLTE", &[1, 2, 3, 4]), ("IDAT", &index)]), "palette"),
        (png_file([200_000, 200_000], RGB, true, &[("IDAT", &pixel)]), "damaged"),
        (png_file([300_000, 300_000], RGB, false, &[("IDAT", &pixel)]), "too large"),
        (png_file([2_000_000, 1], RGB, false, &[("IDAT", &pixel)]), "too large"),
    ];
    for (number, (file, cause)) in cases.into_iter().enumerate() {
        let name = format!("bad{number}.png");
        folder.write(&name, file);
        for world in ["main", "new"] {
            folder.fails(&format!("import data {world} {name} --at 0,0"), &[&name, cause]);
        }
    }
    folder.write("tall.png", tall);
    folder
        .fails("import data main tall.png --at 0,16776617", &["tall.png", "past the world's edge"]);
    folder.fails("import data main missing.png --at 0,0", &["missing.png"]);
    assert!(folder.files("data") == before);
}

/// Flips a bit in each chunk's name, body and checksum.
#[test]
fn only_damage_that_could_change_a_pixel_is_refused() {
    let (text, key): (&[u8], &[u8]) = (b"a\0b", &[0, 0, 0, 0, 0, 0]);
    let pictures = [
        (INDEXED, zlib(&[0, 0]), &[255][..], &["IHDR", "PLTE", "tRNS", "IDAT"][..]),
        (RGB, zlib(&[0, 1, 2, 3]), key, &["IHDR", "tRNS", "IDAT"]),
        (RGBA, zlib(&[0, 1, 2, 3, 255]), key, &["IHDR", "IDAT"]),
    ];
    for (color, pixel, key, vital) in pictures {
        let folder = Folder::new();
        let chunks = [
            ("gAMA", &[0, 0, 1, 0][..]),
            ("PLTE", &[1, 2, 3]),
            ("tRNS", key),
            ("IDAT", &pixel),
            ("tEXt", text),
        ];
        let file = png_file([1, 1], color, false, &chunks);
        let mut start = 8;
        for (kind, body) in [&[("IHDR", &[0; 13][..])], &chunks[..], &[("IEND", &[])]].concat() {
            for at in [start + 7, start + 8, start + 11 + body.len()] {
                let mut damaged = file.clone();
                damaged[at] ^= 1;
                folder.write("in.png", damaged);
                let import = format!("import data w{at} in.png --at 0,0");
                // Under another name, a palette is a critical chunk that nobody knows.
                if vital.contains(&kind) || (kind, at) == ("PLTE", start + 7) {
                    let message = folder.fails(&import, &["in.png", "damaged PNG"]);
                    assert!(!message.contains(['{', '(']), "{message}");
                } else {
                    assert!(folder.ok(&import).contains("warning: in.png"), "{kind}");
                    assert_eq!(folder.chunk(&format!("w{at}"), 0, 0).pixel(0).0, [1, 2, 3]);
                }
            }
            start += 12 + body.len();
        }
    }
}

#[test]
fn a_missing_end_is_a_warning() {
    let folder = Folder::new();
    for (width, interlaced) in [(1, false), (300, false), (300, true)] {
        let pixels: Vec<_> = (0..width * width).map(|at| [(at / 7) as u8, 2, 3, 255]).collect();
        let file = rgba_png(width, &pixels, interlaced);
        for cut in [1, 7, 12] {
            let world = format!("data w{width}{interlaced}{cut}");
            folder.write("in.png", &file[..file.len() - cut]);
            assert!(
                folder.ok(&format!("import {world} in.png --at 0,0")).contains("end is missing")
            );
            let exported = folder.export(&world, &format!("0,0,{width},{width}")).pixels;
            assert!(exported.iter().eq(pixels.iter().map(|rgba| &rgba[..3])));
        }
    }
}

#[test]
fn damaged_pictures_that_browsers_show_are_imported() {
    let Some(pictures) = data::find("png-damaged") else { return };
    for name in ["comment-checksum.png", "end-checksum.png"] {
        let folder = Folder::new();
        folder.write(name, std::fs::read(pictures.join(name)).unwrap());
        assert!(folder.ok(&format!("import data main {name} --at 0,0")).contains("warning"));
        assert_eq!(folder.export("data main", "0,0,2,1").pixels, [[255, 0, 0], [0, 0, 255]]);
    }
}
