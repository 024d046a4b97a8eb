//! The plain kernels: the fallback without vectors, and the model that the vector ones must match.

pub(crate) fn encode(pixels: &[u8; 768], out: &mut Vec<u8>) {
    let (mut offsets, mut runs) = ([[0; 2]; 85], 0);
    let (mut body, mut length) = ([0; 768], 0);
    for run in pixels.as_chunks::<3>().0.chunk_by(|a, b| a == b) {
        if run.len() >= 3 {
            offsets[runs] = (length as u16).to_le_bytes();
            runs += 1;
            body[length..length + 2].copy_from_slice(&(run.len() as u16).to_le_bytes());
            body[length + 2..length + 5].copy_from_slice(&run[0]);
            length += 5;
        } else {
            for pixel in run {
                body[length..length + 3].copy_from_slice(pixel);
                length += 3;
            }
        }
    }
    out.extend_from_slice(&[0, 3, runs as u8, 0]);
    out.extend_from_slice(offsets[..runs].as_flattened());
    out.extend_from_slice(&body[..length]);
}

pub(crate) fn decode(rle: &[u8], pixels: &mut [u8; 768]) {
    let (offsets, body) = super::split(rle);
    let (mut from, mut to) = (0, 0);
    for offset in offsets {
        pixels[to..to + offset - from].copy_from_slice(&body[from..offset]);
        to += offset - from;
        let run = &body[offset..offset + 5];
        let bytes = 3 * usize::from(u16::from_le_bytes([run[0], run[1]]));
        pixels[to..to + bytes].as_chunks_mut().0.fill([run[2], run[3], run[4]]);
        (from, to) = (offset + 5, to + bytes);
    }
    pixels[to..].copy_from_slice(&body[from..]);
}

pub(crate) fn average(pixels: &[u8; 768]) -> [u8; 3] {
    let mut sums = [0u32; 3];
    for pixel in pixels.as_chunks::<3>().0 {
        for (sum, &channel) in sums.iter_mut().zip(pixel) {
            *sum += u32::from(channel);
        }
    }
    sums.map(|sum| (sum / 256) as u8)
}
