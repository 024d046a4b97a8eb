//! The ids under which the Node server keeps a world's bans: salted hashes of addresses as text.

use std::net::IpAddr;

use sha2::{Digest, Sha256};

/// The id of each way in which the Node server may have spelled `address`: as a proxy does, alone
/// or after a comma and a space, and in the full IPv6 form of its own sockets.
pub(super) fn ids(address: IpAddr, salt: &str) -> [String; 4] {
    let mapped = match address {
        IpAddr::V4(address) => address.to_ipv6_mapped(),
        IpAddr::V6(address) => address,
    };
    let full = mapped.segments().map(|segment| format!("{segment:04x}")).join(":");
    [address.to_string(), format!(" {address}"), mapped.to_string(), full]
        .map(|text| ascii85(&Sha256::digest(text + salt)).take(12).collect())
}

fn ascii85(bytes: &[u8]) -> impl Iterator<Item = char> {
    bytes.as_chunks().0.iter().flat_map(|&word| match u32::from_be_bytes(word) {
        0 => vec!['z'],
        word => {
            (0..5).rev().map(|at| char::from((word / 85_u32.pow(at) % 85) as u8 + b'!')).collect()
        }
    })
}
