//! A picture that cannot be imported is named, with the cause, and changes nothing.

use crate::harness::{Folder, INDEXED, RGB, png_file, random_pixels, rgba_png, zlib};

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
        (tall[..tall.len() - 1].to_vec(), "cut short"),
        (flip(&tall, 0), "damaged"),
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
