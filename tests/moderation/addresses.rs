//! Whose address a connection has, and how many it may make.

use chunkwire::moderation::{Moderation, TrustedProxies};

use crate::rig::Rig;

#[test]
fn forwarded_addresses_are_read_from_the_right_and_only_from_proxies() {
    let networks = ["10.0.0.0/8", "::1", "::ffff:172.16.0.0/108"];
    let proxies = TrustedProxies::new(networks.map(|network| network.parse().unwrap()));
    for (peer, headers, client) in [
        ("192.0.2.1", &["203.0.113.1"][..], "192.0.2.1"),
        ("::2", &["203.0.113.1"], "::2"),
        ("10.0.0.1", &[], "10.0.0.1"),
        ("::ffff:10.0.0.1", &["203.0.113.1, 192.0.2.1"], "192.0.2.1"),
        ("172.16.0.1", &["junk", "192.0.2.1:80 ,10.0.0.2,"], "192.0.2.1"),
        ("::1", &["10.0.0.3, [2001:db8::1]:443", "[::1]"], "2001:db8::1"),
        ("::1", &["::ffff:192.0.2.1"], "192.0.2.1"),
        ("::1", &["192.0.2.1, unknown, 10.0.0.2"], "10.0.0.2"),
    ] {
        assert_eq!(proxies.client(peer.parse().unwrap(), headers).to_string(), client);
    }
}

#[test]
fn an_address_gets_its_place_back_when_a_connection_ends() {
    let rig = Rig::with(Moderation::default().max_per_address(2));
    let [first, second, mut third, other] =
        ["2001:db8::1", "2001:db8::2", "2001:db8::3", "2001:db8:1::1"].map(|at| rig.join(at));
    assert!(third.is_out() && third.heard().contains("Too many connections"));
    assert!(![&first, &second, &other].iter().any(|player| player.is_out()));
    drop(first);
    assert!(!rig.join("2001:db8::4").is_out());
}
