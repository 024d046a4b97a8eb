//! Bans from a world and from the server, and the server's file.

use std::fs;
use std::time::{Duration, UNIX_EPOCH};

use chunkwire::RegionStore;
use chunkwire::codec::Rank;
use chunkwire::moderation::{Moderation, ServerBans, WorldSettings};
use chunkwire::store::Metadata;

use crate::rig::{Rig, block_on};

#[test]
fn a_world_ban_covers_an_address_there_until_it_is_lifted() {
    let rig = Rig::new();
    let [mut target, twin, other] =
        ["2001:db8::1", "2001:db8::2", "2001:db8:1::1"].map(|at| rig.join(at));
    let mut moderator = rig.join_as("main", "2001:db8::3", Rank::Moderator);
    moderator.expect("/wbanid country 1", "by address");
    moderator.expect("/wbanid 1 soon", "A time is");
    moderator.expect("/wbanid ip 1 4d drew on others", "for 4 days");
    assert!(target.heard().contains("drew on others"));
    assert_eq!(
        [&target, &twin, &other, &moderator].map(|one| one.is_out()),
        [true, true, false, false]
    );

    let rig = rig.restart();
    assert!(rig.join("2001:db8::9").is_out());
    assert!(!rig.join_as("other", "2001:db8::1", Rank::User).is_out());
    let mut moderator = rig.staff(Rank::Moderator);
    let list = moderator.say("/wbanlist");
    assert!(list.contains("drew on others") && !list.contains("2001:"), "{list}");
    moderator.expect(&format!("/wunban ip {} sorry", list.split(' ').nth(1).unwrap()), "Lifted");
    assert!(!rig.join("2001:db8::1").is_out());
    assert!(rig.store("main").metadata().unwrap().is_empty());
}

#[test]
fn the_list_comes_in_pages() {
    let rig = Rig::new();
    let mut moderator = rig.staff(Rank::Moderator);
    for host in 0..12 {
        let player = rig.join(&format!("192.0.2.{host}"));
        moderator.expect(&format!("/wbanid {}", player.id()), "for ever");
    }
    let first = moderator.say("/wbanlist ip");
    let (page, next) = first.split_once("For more: ").unwrap();
    let rest = moderator.say(next);
    assert_eq!([page.lines().count(), rest.lines().count()], [10, 2]);
    assert!(rest.lines().all(|line| !page.contains(line)));
}

#[test]
fn the_node_servers_bans_know_their_addresses() {
    // The Node server's own code made these, from the spellings that its sockets and proxies give.
    let bans = [
        ("192.0.2.7", "po(Nl`%$_/UK"),
        ("192.0.2.8", r"VYS/%!Cj\<G9"),
        ("192.0.2.9", r"A:e9\^?GicC5"),
        ("2001:db8::5", "Nt&Ks3TX2`7`"),
    ];
    let (rig, mut settings, mut metadata) =
        (Rig::new(), WorldSettings::default(), Metadata::default());
    bans.iter().for_each(|(_, id)| settings.add_node_ban(id, "pepper", None, "").unwrap());
    metadata.set(WorldSettings::NAME, settings.to_bytes().unwrap()).unwrap();
    rig.store("main").save_metadata(&metadata).unwrap();
    for (address, id) in bans {
        assert!(rig.join(address).heard().contains(id), "{address}");
        rig.staff(Rank::Moderator).say(&format!("/wunban ip {id}"));
        assert!(!rig.join(address).is_out());
    }
}

#[test]
fn a_server_ban_reaches_every_world_and_spares_admins() {
    let rig = Rig::new();
    let (target, elsewhere) =
        (rig.join("192.0.2.1"), rig.join_as("other", "192.0.2.1", Rank::Moderator));
    let mut admin = rig.join_as("main", "192.0.2.1", Rank::Admin);
    admin.expect("/banid 1 0", "A time is");
    admin.expect("/banid 1 30", "for 30 minutes. This server has no file for bans");
    block_on(elsewhere.connection.closed());
    assert!(target.is_out() && !admin.is_out());
    assert!(rig.join("::ffff:192.0.2.1").heard().contains("banned from this server"));
    admin.say("/banip 192.0.2.0/24 -1");
    admin.expect("/bans remove 192.0.2.1", "as part of 192.0.2.0/24");
    admin.expect("/bans remove 192.0.2.0/24", "not banned");
    assert!(!rig.join("192.0.2.1").is_out());
    for time in ["4102444800", "4102444800000"] {
        admin.expect(&format!("/bans add 2001:db8::1 {time}"), "2001:db8::/64 is banned for");
    }
    admin.expect("/bans add 192.0.2.5 1000000000", "has passed");
    admin.expect("/bans add 192.0.2.5 60", "unix_time");
}

#[test]
fn the_file_is_shared_with_whoever_edits_it() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("bans.txt");
    let open = || Moderation::default().bans_file(&path);
    let rig = Rig::with(open().unwrap());
    let mut admin = rig.staff(Rank::Admin);
    assert!(!path.exists());
    assert_eq!(admin.say("/banip 192.0.2.1 -1"), "192.0.2.1 is banned for ever.");
    assert_eq!(fs::read_to_string(&path).unwrap(), "192.0.2.1\n");

    let edited = "\u{feff}# ours\r\n\r\n 10.1.2.3/8\t# a range\r\n192.0.2.2 1000000000 ; old\r\n192.0.2.3 # spam";
    fs::write(&path, edited).unwrap();
    let addresses = ["10.9.9.9", "192.0.2.1", "192.0.2.2", "192.0.2.3"];
    assert_eq!(addresses.map(|address| rig.join(address).is_out()), [true, false, false, true]);
    admin.say("/bans add 192.0.2.4 4102444800");
    admin.say("/bans remove 192.0.2.3");
    let written = edited.replace("192.0.2.3 ", "") + "\r\n192.0.2.4 4102444800000\r\n";
    assert_eq!(fs::read_to_string(&path).unwrap(), written);

    for unclear in [" 60", " 0", " 20300101", "; 192.0.2.9", ";4102444800;"] {
        fs::write(&path, format!("192.0.2.8{unclear}")).unwrap();
        assert!(open().unwrap_err().to_string().contains("line 1"), "{unclear}");
    }
    fs::write(&path, "# one\n192.0.2.256\n").unwrap();
    assert!(open().unwrap_err().to_string().contains("bans.txt: line 2, \"192.0.2.256\""));
    admin.expect("/banip 192.0.2.5 -1", "could not be saved");
    assert!(rig.join("192.0.2.4").is_out() && rig.join("192.0.2.5").is_out());
    fs::write(&path, "# mended\n").unwrap();
    admin.say("/banip 192.0.2.6 -1");
    assert_eq!(fs::read_to_string(&path).unwrap(), "# mended\n192.0.2.5\n192.0.2.6\n");
    assert!(Moderation::default().bans_file(folder.path().join("no/bans")).is_err());
}

#[test]
fn a_ban_that_ended_long_ago_is_not_read_back_as_one_in_force() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("bans.txt");
    let bans = ServerBans::open(&path).unwrap();
    bans.ban("192.0.2.1".parse().unwrap(), Some(UNIX_EPOCH + Duration::from_hours(24 * 365)));
    bans.save().unwrap();
    assert!(!Rig::with(Moderation::default().bans_file(&path).unwrap()).join("192.0.2.1").is_out());
}

#[test]
#[cfg(unix)]
fn a_file_behind_a_link_that_leads_nowhere_is_not_taken_for_empty() {
    let folder = tempfile::tempdir().unwrap();
    let [link, file] = ["link", "bans.txt"].map(|name| folder.path().join(name));
    fs::write(&file, "192.0.2.1\n").unwrap();
    std::os::unix::fs::symlink(&file, &link).unwrap();
    let rig = Rig::with(Moderation::default().bans_file(&link).unwrap());
    fs::remove_file(&file).unwrap();
    assert!(rig.join("192.0.2.1").is_out());
    rig.staff(Rank::Admin).expect("/banip 192.0.2.2 -1", "could not be saved");
    assert!(link.is_symlink());
    assert!(ServerBans::open(&link).unwrap_err().to_string().contains("leads nowhere"));
}
