//! Commands that act on players.

use chunkwire::Rgb;
use chunkwire::codec::{ClientPacket, Cursor, Rank, ServerPacket};
use chunkwire::moderation::{Command, Moderation};

use crate::rig::Rig;

#[test]
fn every_line_with_a_slash_gets_an_answer_at_every_rank() {
    let (rig, mut random) = (Rig::new(), fastrand::Rng::with_seed(1));
    let help = rig.staff(Rank::Admin).say("/help");
    let names: Vec<_> = help.split([' ', ',', '.']).filter(|word| word.starts_with('/')).collect();
    assert_eq!(names.len(), 26, "{help}");
    let words = ["", "ip", "0", "-1", "99999999999999999999", "é", "asn", "motd", "check", "9y"];
    for rank in [Rank::None, Rank::User, Rank::Moderator, Rank::Admin] {
        let mut player = rig.staff(rank);
        for name in names.iter().filter(|&&name| name != "/setworldpass").chain(&["/", "/x"]) {
            for count in [0, 1, 1, 2, 2, 3, 3, 4] {
                let args: Vec<_> = (0..count).map(|_| random.choice(words).unwrap()).collect();
                let line = format!("{name} {}", args.join(" "));
                assert_ne!(player.say(&line), "", "{line}");
            }
        }
    }
}

#[test]
fn nobody_acts_on_a_higher_rank_or_gives_one() {
    let rig = Rig::new();
    let [mut user, mut moderator, mut peer, mut admin] =
        [Rank::User, Rank::Moderator, Rank::Moderator, Rank::Admin].map(|rank| rig.staff(rank));
    for line in ["/kick ID", "/mute ID 1", "/setrank ID 0", "/wbanid ID", "/tp ID 1 1"] {
        user.expect(&line.replace("ID", &user.id().to_string()), "needs the rank of moderator");
        moderator.expect(&line.replace("ID", &admin.id().to_string()), "yours");
    }
    moderator.expect(&format!("/k {}", peer.id()), "not below yours");
    moderator.expect(&format!("/sr {} 2", user.id()), "only a rank below");
    for line in ["/banid 1 1", "/banip ::2 1", "/bans check ::2", "/setprop modpass x"] {
        moderator.expect(line, "needs the rank of admin");
    }
    assert_eq!([user.ranks(), peer.ranks(), admin.ranks()], [[1], [2], [3]]);
    moderator.say(&format!("/setrank {} 0", user.id()));
    admin.say(&format!("/SETRANK {} 3", user.id()));
    assert_eq!(user.ranks(), [1, 0, 3]);
    admin.say(&format!("/kick {}", peer.id()));
    assert!(peer.is_out() && peer.heard().contains("kicked"));
}

#[test]
fn nicks_and_whispers_stay_one_line_and_a_mute_covers_both_kinds_of_talk() {
    let rig = Rig::new();
    let [mut first, mut second, mut moderator] =
        [Rank::User, Rank::User, Rank::Moderator].map(|rank| rig.staff(rank));
    first.expect("/nick seventeen letters", "too long");
    first.say("/n a\u{2028}b");
    assert_eq!(first.say("hi"), "[1] a b: hi");
    assert_eq!(first.say("/w 2 one\rtwo"), "-> You tell 2: one two");
    assert_eq!(second.heard(), "[1] a b: hi\n-> 1 tells you: one two");
    assert!(!moderator.heard().contains("one two"));
    moderator.say("/mute 1 1");
    assert_eq!([first.say("hi"), first.say("/tell 2 hi")], ["You are muted."; 2]);
    assert_eq!(second.heard(), "");
    moderator.say("/m 1 0");
    first.say("/nick");
    assert_eq!(first.say("hi"), "1: hi");
}

#[test]
fn only_admins_see_addresses_and_teleports_are_in_pixels() {
    let rig = Rig::new();
    let [mut user, _twin, _other] =
        ["2001:db8::1", "2001:db8::2", "2001:db8:1::1"].map(|at| rig.join(at));
    let mut moderator = rig.staff(Rank::Moderator);
    let answers = [1, 2, 3].map(|id| moderator.say(&format!("/whois {id}")));
    let [first, twin, other] = answers.each_ref().map(|answer| answer.split(", ").nth(1).unwrap());
    assert!(first == twin && first != other && !answers[0].contains("2001:"));
    assert_eq!(user.say("/whois 2"), "Player 2: rank 1 (user), name 2");
    rig.staff(Rank::Admin).expect("/whois 1", "2001:db8::1");

    moderator.say("/tp 1 -20 30");
    moderator.expect("/tp 1 2000000000 0", "outside the world");
    let teleports = user.packets(|packet| match packet {
        ServerPacket::Teleport(x, y) => Some((x, y)),
        _ => None,
    });
    assert_eq!(teleports, [(-20, 30)]);
}

#[test]
fn a_host_adds_and_replaces_commands_which_may_take_their_time() {
    let slow = Command::new("Kick", Rank::User, "<word>", "Echoes.", |room, call| {
        let ([word], handle, viewer) =
            (call.words()?.map(String::from), room.handle(), call.viewer);
        room.spawn_for(viewer, async move {
            handle.flush().await.unwrap();
            handle.with_room(|room| room.tell(viewer, &word)).unwrap();
        });
        Ok(())
    });
    let rig = Rig::with(Moderation::default().command(slow.aliases(&["t"])));
    let mut user = rig.staff(Rank::User);
    assert_eq!([user.say("/kick a"), user.say("/t b")], ["a", "b"]);
    assert_eq!(user.say("/kick"), "Usage: /kick <word>");
    assert_eq!(user.say("/? kick"), "/kick <word>: Echoes. Also /t.");
    assert!(!user.say("/adminlogn secret").contains("secret"));
}

#[test]
fn a_kick_gives_its_reason_and_no_cursor_leads_a_teleport_out_of_the_world() {
    let rig = Rig::new();
    let (mut user, mut moderator) = (rig.join("192.0.2.1"), rig.staff(Rank::Moderator));
    let cursor = Cursor { x: i32::MAX, y: 0, color: Rgb::WHITE, tool: 0 };
    user.send(ClientPacket::Move(cursor));
    moderator.expect(&format!("/tp {}", user.id()), "outside the world");
    moderator.say(&format!("/kick {} no\u{2028}spam", user.id()));
    assert_eq!(user.heard(), "You have been kicked from this world. no spam");
}
