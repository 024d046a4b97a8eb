//! Passwords, and what wrong ones cost.

use chunkwire::codec::Rank;
use chunkwire::{RegionStore, Rgb};
use futures_util::future::join_all;

use crate::rig::{Rig, block_on};

#[test]
fn a_password_locks_a_world_and_is_kept_only_as_a_hash() {
    let rig = Rig::new();
    let (mut early, mut admin) = (rig.join("192.0.2.1"), rig.staff(Rank::Admin));
    let said = ["/setworldpass open sesame", "/setprop modpass hunter2", "/getprop pass"]
        .map(|line| admin.say(line));
    assert_eq!(early.ranks(), [1, 0]);
    let stored = format!("{:?}", rig.store("main").metadata().unwrap());
    assert_eq!(stored.matches("$argon2id$").count(), 2);
    assert!(["sesame", "hunter2"].iter().all(|word| !(said.concat() + &stored).contains(word)));
    assert!(!said.concat().contains("argon2"));

    let rig = rig.restart();
    let mut user = rig.join("192.0.2.1");
    assert!(user.heard().contains("/pass"));
    assert!(rig.draw(&mut user, "main", Rgb([1; 3])).contains("refused"));
    user.expect("/pass open", "Wrong");
    user.say("/pass open sesame");
    user.say("/pass hunter2");
    assert_eq!(user.ranks(), [0, 1, 2]);
    let mut elsewhere = rig.join_as("other", "192.0.2.1", Rank::User);
    for command in ["/pass", "/modlogin", "/adminlogin"] {
        elsewhere.expect(&format!("{command} hunter2"), "Wrong");
    }

    user.say("/restrict true");
    let mut late = rig.join("192.0.2.2");
    late.expect("/pass open sesame", "restricted");
    late.say("/modlogin staff");
    assert_eq!(late.ranks(), [0, 2]);
}

#[test]
fn ten_wrong_passwords_of_any_kind_stop_an_address_and_a_right_one_wipes_nothing() {
    let rig = Rig::new();
    for attempt in 0..10 {
        rig.join("2001:db8::1").expect("/modlogin staff", "moderator");
        let command = ["/pass", "/modlogin", "/adminlogin"][attempt % 3];
        let mut guesser =
            rig.join_as(&format!("w{attempt}"), &format!("2001:db8::{attempt}"), Rank::User);
        guesser.expect(&format!("{command} staffstaff"), "Wrong");
    }
    let mut player = rig.join("2001:db8::ffff");
    for line in ["/pass x", "/modlogin staff", "/adminlogin root"] {
        player.expect(line, "Too many wrong");
    }
    assert_eq!(player.ranks(), [1]);
    rig.join("2001:db8:0:1::1").expect("/adminlogin root", "admin");
}

#[test]
fn guesses_at_the_same_moment_get_no_more_checks() {
    let rig = Rig::new();
    rig.staff(Rank::Admin).say("/setworldpass right");
    let mut crowd: Vec<_> = (0..30).map(|_| rig.join("192.0.2.1")).collect();
    block_on(join_all(crowd.iter().map(|player| player.connection.handle_text("/pass wrong\n"))));
    let answers: Vec<_> = crowd.iter_mut().map(|player| player.heard()).collect();
    let checked = answers.iter().filter(|answer| answer.contains("Wrong")).count();
    let refused = answers.iter().filter(|answer| answer.contains("Too many")).count();
    assert!((1..=10).contains(&checked) && checked + refused == 30, "{answers:?}");
}
