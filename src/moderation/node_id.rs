//! The ids under which the Node server keeps a world's bans: salted hashes of addresses as text.

use std::net::IpAddr;
use std::sync::LazyLock;

/// The id of each way in which the Node server may have spelled `address`: as a proxy does, alone
/// or after a comma and a space, and in the full IPv6 form of its own sockets.
pub(super) fn ids(address: IpAddr, salt: &str) -> [String; 4] {
    let mapped = match address {
        IpAddr::V4(address) => address.to_ipv6_mapped(),
        IpAddr::V6(address) => address,
    };
    let full = mapped.segments().map(|segment| format!("{segment:04x}")).join(":");
    [address.to_string(), format!(" {address}"), mapped.to_string(), full]
        .map(|text| ascii85(sha256((text + salt).as_bytes())).take(12).collect())
}

fn ascii85(words: [u32; 8]) -> impl Iterator<Item = char> {
    words.into_iter().flat_map(|word| match word {
        0 => vec!['z'],
        _ => (0..5).rev().map(|at| char::from((word / 85_u32.pow(at) % 85) as u8 + b'!')).collect(),
    })
}

/// SHA-256 of FIPS 180-4, as words. It only recognises ids, and guards no secret.
fn sha256(message: &[u8]) -> [u32; 8] {
    fn fractions<const N: usize>(root: fn(f64) -> f64) -> [u32; N] {
        let mut primes = (2_u32..).filter(|number| (2..*number).all(|by| number % by != 0));
        [(); N].map(|()| (root(primes.next().unwrap_or(0).into()).fract() * 2_f64.powi(32)) as u32)
    }
    static CONSTANTS: LazyLock<([u32; 8], [u32; 64])> =
        LazyLock::new(|| (fractions(f64::sqrt), fractions(f64::cbrt)));
    let mut padded = [message, &[0x80]].concat();
    padded.resize((padded.len() + 8).next_multiple_of(64) - 8, 0);
    padded.extend((8 * message.len() as u64).to_be_bytes());
    let mix = |word: u32, a, b| word.rotate_right(a) ^ word.rotate_right(b);
    let sum = |words: &[u32]| words.iter().copied().fold(0, u32::wrapping_add);
    padded.chunks(64).fold(CONSTANTS.0, |state, block| {
        let mut w: Vec<_> = block.as_chunks().0.iter().copied().map(u32::from_be_bytes).collect();
        for t in 16..64 {
            let (x, y) = (w[t - 15], w[t - 2]);
            w.push(sum(&[w[t - 16], mix(x, 7, 18) ^ x >> 3, w[t - 7], mix(y, 17, 19) ^ y >> 10]));
        }
        let end = w.iter().zip(CONSTANTS.1).fold(state, |[a, b, c, d, e, f, g, h], (&w, k)| {
            let t1 = sum(&[h, mix(e, 6, 11) ^ e.rotate_right(25), e & f ^ !e & g, k, w]);
            let t2 = sum(&[mix(a, 2, 13) ^ a.rotate_right(22), a & b ^ a & c ^ b & c]);
            [sum(&[t1, t2]), a, b, c, sum(&[d, t1]), e, f, g]
        });
        std::array::from_fn(|at| sum(&[state[at], end[at]]))
    })
}

#[cfg(test)]
mod tests {
    use sha2::{Digest, Sha256};

    #[test]
    fn the_hash_is_sha256() {
        for message in (0..200).map(|length| (0..length).collect::<Vec<u8>>()) {
            let words = super::sha256(&message).map(u32::to_be_bytes);
            assert_eq!(words.as_flattened(), &Sha256::digest(&message)[..]);
        }
    }
}
