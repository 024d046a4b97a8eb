use chunkwire::batcher::BatcherConfig;
use chunkwire::codec::{Message, Rank};
use chunkwire::session::{Dismissal, SessionConfig};

use crate::{ANN, BOB, Rig};

impl Rig {
    /// The text that Ann and Bob get.
    fn heard(&mut self) -> [Vec<String>; 2] {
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
fn chat_is_limited_in_rate_and_in_characters() {
    let mut rig = Rig::new();
    (0..9).for_each(|_| rig.say(ANN, "spam"));
    assert_eq!(rig.heard()[0].len(), 4);
    for (rank, longest) in [(Rank::User, 128), (Rank::Moderator, 512)] {
        rig.room.set_rank(ANN, rank);
        rig.wait(6000);
        rig.say(ANN, &"é".repeat(longest + 1));
        rig.say(ANN, &"é".repeat(longest));
        assert_eq!(rig.heard()[0], [format!("1: {}", "é".repeat(longest))]);
    }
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
    assert_eq!(rig.heard(), [vec!["Wrong password."; 3], vec![]]);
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
