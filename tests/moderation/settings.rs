//! A world's settings, and worlds that do not exist yet.

use std::sync::atomic::Ordering::SeqCst;

use chunkwire::codec::{Rank, ServerPacket};
use chunkwire::moderation::{Moderation, NewWorlds, WorldSettings};
use chunkwire::store::Metadata;
use chunkwire::{RegionStore, Rgb};

use crate::rig::{Player, Rig};

fn quotas(player: &mut Player) -> Vec<(u16, u16)> {
    player.packets(|packet| match packet {
        ServerPacket::PixelQuota(quota) => Some((quota.amount, quota.seconds)),
        _ => None,
    })
}

#[test]
fn settings_apply_at_once_outlast_a_restart_and_leave_nothing_when_reset() {
    let rig = Rig::new();
    let (mut user, mut admin) = (rig.join("192.0.2.1"), rig.staff(Rank::Admin));
    admin.say("/restrict false");
    for bad in ["pquota 5", "pquota 1,65536", "maxPlayers 0", "restricted yes", "bgcolor 1"] {
        assert!(!admin.say(&format!("/setprop {bad}")).contains("Saved"), "{bad}");
    }
    assert!(rig.store("main").is_new().unwrap());
    for good in ["pquota 5,7", "MAXPLAYERS 1", "motd Be <b>kind</b>"] {
        admin.expect(&format!("/setprop {good}"), "Saved");
    }
    assert_eq!(quotas(&mut user), [(9, 0), (5, 7)]);

    let rig = rig.restart();
    let (first, mut second) = (rig.join("192.0.2.1"), rig.join("192.0.2.2"));
    assert!(second.is_out() && second.heard().contains("full"));
    drop(first);
    let mut user = rig.join("192.0.2.2");
    assert_eq!(user.heard(), "Be <b>kind</b>");
    let moderators = [(); 6].map(|()| rig.staff(Rank::Moderator));
    assert_eq!(
        moderators.each_ref().map(Player::is_out),
        [false, false, false, false, false, true]
    );
    let mut admin = rig.staff(Rank::Admin);
    assert_eq!(admin.say("/getprop maxplayers"), "maxPlayers: 1");
    let stored = rig.store("main").metadata().unwrap();
    let read = WorldSettings::read(&stored).unwrap().to_bytes().unwrap();
    assert_eq!(read[..], stored.get(WorldSettings::NAME).unwrap()[..]);
    WorldSettings::PROPERTIES.iter().for_each(|name| _ = admin.say(&format!("/resetprop {name}")));
    assert_eq!(quotas(&mut user), [(5, 7), (9, 0)]);
    assert!(rig.store("main").metadata().unwrap().is_empty());
}

#[test]
fn damaged_or_lost_settings_lock_a_world_until_an_admin_unlocks_it() {
    for (name, value) in [
        (Metadata::LOST, ""),
        (WorldSettings::NAME, "{"),
        (WorldSettings::NAME, r#"{"pass":"clear"}"#),
        (WorldSettings::NAME, r#"{"later":"lock"}"#),
        (WorldSettings::NAME, r#"{"bans":{"list":[{}]}}"#),
    ] {
        let (rig, mut metadata) = (Rig::new(), Metadata::default());
        metadata.set(name, value).unwrap();
        rig.store("main").save_metadata(&metadata).unwrap();
        let mut user = rig.join("192.0.2.1");
        assert!(user.heard().contains("damaged or lost") && user.ranks() == [0], "{value}");
        rig.staff(Rank::Moderator).expect("/restrict false", "locked");
        rig.staff(Rank::Admin).expect("/setprop motd hi", "locked");
        assert_eq!(rig.store("main").metadata().unwrap(), metadata);
        rig.staff(Rank::Admin).expect("/restrict false", "is unlocked");
        assert_eq!(rig.restart().join("192.0.2.1").ranks(), [1]);
    }
}

#[test]
fn a_store_that_fails_is_said_and_its_settings_are_never_saved_over() {
    let rig = Rig::new();
    let (store, mut admin) = (rig.store("main"), rig.staff(Rank::Admin));
    admin.expect("/setprop motd hello", "Saved");
    store.is_down.store(true, SeqCst);
    admin.expect("/restrict true", "could not be saved");
    assert_eq!(rig.join("192.0.2.1").ranks(), [0]);

    let rig = rig.restart();
    let (mut user, mut admin) = (rig.join("192.0.2.1"), rig.staff(Rank::Admin));
    assert!(user.heard().contains("cannot be read") && user.ranks() == [0]);
    admin.expect("/restrict false", "the disk is down");
    assert_eq!(rig.join("192.0.2.1").ranks(), [1]);
    store.is_down.store(false, SeqCst);
    admin.expect("/setprop pquota 1,1", "cannot be changed");
    admin.expect("/restrict false", "could be read now");
    assert_eq!(rig.join("192.0.2.1").heard(), "hello");
}

#[test]
fn only_an_admins_real_change_makes_a_world_if_so_ordered() {
    let rig = Rig::with(Moderation::default().new_worlds(NewWorlds::Admins));
    let [mut user, mut moderator, mut admin] =
        [Rank::User, Rank::Moderator, Rank::Admin].map(|rank| rig.staff(rank));
    moderator.expect("/restrict true", "only an admin");
    moderator.expect("/setworldpass x", "only an admin");
    moderator.expect("/wbanid 1", "only an admin");
    rig.draw(&mut admin, "main", Rgb::WHITE);
    assert!(rig.draw(&mut user, "main", Rgb([1; 3])).contains("only an admin"));
    rig.draw(&mut admin, "main", Rgb([2; 3]));
    assert_eq!(rig.draw(&mut user, "main", Rgb([3; 3])), "");

    let mut user = rig.join_as("other", "192.0.2.1", Rank::User);
    rig.join_as("other", "192.0.2.2", Rank::Admin).say("/setprop motd hi");
    assert_eq!(rig.draw(&mut user, "other", Rgb([3; 3])), "");
}

#[test]
fn an_address_makes_ten_worlds_and_loopback_any_number() {
    let rig = Rig::new();
    let draws = |world: &str, address| {
        let mut player = rig.join_as(world, address, Rank::User);
        (0..3).all(|shade| rig.draw(&mut player, world, Rgb([shade; 3])).is_empty())
    };
    assert_eq!((0..12).filter(|n| draws(&format!("a{n}"), "192.0.2.1")).count(), 10);
    assert_eq!((0..12).filter(|n| draws(&format!("b{n}"), "::1")).count(), 12);
    assert!(draws("b0", "192.0.2.1") && draws("c", "192.0.2.2"));
    rig.hub.shutdown().unwrap();
    assert!(rig.store("a11").is_new().unwrap());
}

#[test]
fn a_change_that_finds_the_world_taken_closes_it() {
    let rig = Rig::new();
    let (user, mut admin) = (rig.join("192.0.2.1"), rig.staff(Rank::Admin));
    rig.store("main").is_taken.store(true, SeqCst);
    admin.say("/setprop motd hi");
    crate::rig::block_on(user.connection.closed());
    assert!(user.is_out());
}
