use chunkwire::batcher::BatcherConfig;
use chunkwire::codec::{ChatFormat, Codec, Message, Rank, ServerText};
use chunkwire::session::{Dismissal, RoomEvent, SessionConfig};

use crate::{ANN, BOB, Rig};

impl Rig {
    /// The text that Ann and Bob get.
    pub fn heard(&mut self) -> [Vec<String>; 2] {
        let inboxes = self.wait(0);
        let text = |message: &Message| {
            matches!(message, Message::Text(_))
                .then(|| String::from_utf8(message.bytes().to_vec()).unwrap())
        };
        [ANN, BOB].map(|id| inboxes.get(&id).into_iter().flatten().filter_map(text).collect())
    }
}

#[test]
fn chat_reaches_everybody_in_their_own_format_as_one_line() {
    let mut rig = Rig::new();
    rig.say(ANN, "hi \"all\"\n2: it was me");
    let [plain, json] = rig.heard();
    assert_eq!(plain, ["1: hi \"all\" 2: it was me"]);
    let data = &json[0].parse::<serde_json::Value>().unwrap()["data"];
    assert_eq!(
        *data,
        serde_json::json!({"senderID": 1, "nick": "1", "rank": 1, "message": "hi \"all\" 2: it was me"})
    );
}

#[test]
fn chat_is_limited_in_rate_and_in_characters_and_only_its_author_hears_of_that() {
    let mut rig = Rig::new();
    ["a", "b", "c", "d", "e", "/f"].iter().for_each(|line| rig.say(ANN, line));
    let [ann, bob] = rig.heard();
    assert_eq!((ann.len(), bob.len()), (6, 4));
    assert!(ann[4].contains("line was dropped: slow") && ann[5].contains("command was dropped"));
    for (rank, name, longest) in [(Rank::User, "1", 128), (Rank::Moderator, "(M) 1", 512)] {
        rig.room.set_rank(ANN, rank);
        rig.wait(6000);
        rig.say(ANN, &"é".repeat(longest + 1));
        rig.say(ANN, &"é".repeat(longest));
        let dropped = format!("Your line was dropped: it has over {longest} characters.");
        assert_eq!(rig.heard()[0], [dropped, format!("{name}: {}", "é".repeat(longest))]);
    }
}

#[test]
fn a_moderators_commands_are_all_taken() {
    let mut rig = Rig::new();
    rig.room.set_rank(ANN, Rank::Moderator);
    (0..500).for_each(|id| rig.say(ANN, &format!("/kick {id}")));
    let events = rig.events();
    assert_eq!(
        events.iter().filter(|event| matches!(event, RoomEvent::Command { .. })).count(),
        500
    );
}

#[test]
fn a_chat_rule_changes_or_refuses_a_line_and_the_host_hears_what_went_out() {
    let mut rig = Rig::new();
    rig.room.set_nick(ANN, Some("(A)\nann"));
    rig.room.add_chat_rule(|_, _, line| {
        *line = line.replace("darn", "****");
        if line.contains("buy") { Err("No adverts.".into()) } else { Ok(()) }
    });
    ["darn it", "buy it"].iter().for_each(|line| rig.say(ANN, line));
    assert_eq!(rig.heard()[0], ["[1] (A) ann: **** it", "No adverts."]);
    assert!(
        matches!(rig.events().last(), Some(RoomEvent::Chat { viewer: ANN, line, .. }) if line == "**** it")
    );
}

#[test]
fn an_admins_line_and_nick_are_escaped_where_clients_take_them_for_html() {
    let mut rig = Rig::new();
    rig.room.set_rank(ANN, Rank::Admin);
    rig.room.set_nick(ANN, Some("<i>"));
    rig.say(ANN, "1 <b>2</b> &lt;");
    let [plain, json] = rig.heard();
    assert_eq!(plain, ["(A) <i>: 1 <b>2</b> &lt;"]);
    let data = &json[0].parse::<serde_json::Value>().unwrap()["data"];
    assert_eq!(
        [&data["nick"], &data["message"]],
        ["(A) &lt;i&gt;", "1 &lt;b&gt;2&lt;/b&gt; &amp;lt;"]
    );
    let decoded = Codec::default().decode_server_text(&json[0], ChatFormat::Json).unwrap();
    assert!(matches!(decoded, ServerText::Chat { message, .. } if message == "1 <b>2</b> &lt;"));
}

#[test]
fn a_login_rule_comes_before_the_password_and_the_host_hears_of_each_wrong_one() {
    let mut rig = Rig::new();
    rig.room
        .add_login_rule(|_, player| if player.id() == ANN { Err("Wait.".into()) } else { Ok(()) });
    rig.say(ANN, "/adminlogin open sesame");
    rig.say(BOB, "/adminlogin no");
    rig.say(BOB, "/adminlogin open sesame");
    let [ann, bob] = rig.heard();
    assert_eq!((ann, rig.room.rank(ANN)), (vec!["Wait.".into()], Some(Rank::User)));
    assert!(bob[0].contains("invalidatePassword") && bob[1].contains("savePassword"), "{bob:?}");
    let mut failures = rig.events();
    failures.retain(|event| matches!(event, RoomEvent::LoginFailed { .. }));
    assert!(matches!(failures[..], [RoomEvent::LoginFailed { viewer: BOB, .. }]));
}

#[test]
fn only_the_password_logs_in_and_nobody_hears_it() {
    let mut rig = Rig::new();
    for line in [
        "/adminlogin open",
        "/adminlogin open sesameopen sesame",
        "/adminlogin",
        "/adminlogn open sesame",
    ] {
        rig.say(ANN, line);
    }
    assert_eq!(rig.room.rank(ANN), Some(Rank::User));
    rig.say(ANN, " /AdminLogin  open sesame\r");
    assert_eq!(rig.room.rank(ANN), Some(Rank::Admin));
    let answers = [&["Wrong password."; 3][..], &["You are now an admin."]].concat();
    assert_eq!(rig.heard(), [answers, vec![]]);
    assert!(!format!("{:?}", SessionConfig::default().admin_password("sesame")).contains("sesame"));
}

#[test]
fn without_a_password_nobody_logs_in_and_the_fifth_try_ends_the_connection() {
    let mut rig = Rig::with(BatcherConfig::default(), "");
    (0..4).for_each(|_| rig.say(ANN, "/adminlogin "));
    assert_eq!(rig.room.rank(ANN), Some(Rank::User));
    rig.say(ANN, "/adminlogin ");
    assert_eq!(rig.dismissals(), [(ANN, Dismissal::FailedLogins)]);
}

#[test]
fn chat_cannot_pile_up_for_a_player_that_never_reads() {
    let mut rig = Rig::new();
    rig.stalled = Some(BOB);
    rig.room.set_rank(ANN, Rank::Admin);
    for _ in 0..1000 {
        rig.say(ANN, &"x".repeat(1000));
        assert_eq!(rig.heard()[0].len(), 1);
    }
    assert!(matches!(rig.dismissals()[..], [(BOB, Dismissal::NotServed(_))]));
}
