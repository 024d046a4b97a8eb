//! The Node server's texts, with each field where its source puts it.

use chunkwire::codec::{ChatFormat, ClientAction, Codec, PasswordType, Rank, ServerText};

fn cases() -> Vec<(ServerText<'static>, &'static str, Option<&'static str>)> {
    let action = |action, message: Option<&'static str>| ServerText::Action {
        action,
        message: message.map(Into::into),
    };
    let whisper = |bot| ServerText::WhisperReceived {
        player: 7,
        nick: "[7] Ann".into(),
        rank: Rank::User,
        bot,
        message: "a \"b\"".into(),
    };
    let greeting = r#"{"sender":"server","type":"bot-serverinfo","data":{"serverInitTimestamp":1,"worldInitTimestamp":2}}"#;
    vec![
        (
            ServerText::Error("No.".into()),
            r#"{"sender":"server","type":"error","data":{"message":"No."}}"#,
            Some("No."),
        ),
        (
            ServerText::WhisperSent { to: 9, message: "hi".into() },
            r#"{"sender":"server","type":"whisperSent","data":{"message":"hi","targetID":9}}"#,
            Some("-> You tell 9: hi"),
        ),
        (
            whisper(false),
            r#"{"sender":"player","type":"whisperReceived","data":{"message":"a \"b\"","rank":1,"senderID":7,"nick":"[7] Ann"}}"#,
            Some("-> 7 tells you: a \"b\""),
        ),
        (
            whisper(true),
            r#"{"sender":"player","type":"whisperReceived","data":{"message":"a \"b\"","rank":1,"senderID":7,"isBot":true,"nick":"[7] Ann"}}"#,
            Some("-> 7 tells you: a \"b\""),
        ),
        (
            action(ClientAction::SavePassword(PasswordType::Admin), None),
            r#"{"sender":"server","data":{"action":"savePassword","passwordType":"adminlogin"}}"#,
            None,
        ),
        (
            action(ClientAction::SavePassword(PasswordType::Moderator), None),
            r#"{"sender":"server","data":{"action":"savePassword","passwordType":"modlogin"}}"#,
            None,
        ),
        (
            action(ClientAction::InvalidatePassword(PasswordType::World), None),
            r#"{"sender":"server","data":{"action":"invalidatePassword","passwordType":"worldpass"}}"#,
            None,
        ),
        (
            action(ClientAction::UpdateNick(Some("A\\".into())), Some("Set.")),
            r#"{"sender":"server","type":"info","data":{"action":"updateNick","nick":"A\\","message":"Set."}}"#,
            Some("Set."),
        ),
        (
            action(ClientAction::UpdateNick(None), Some("Cleared.")),
            r#"{"sender":"server","type":"info","data":{"action":"updateNick","nick":null,"message":"Cleared."}}"#,
            Some("Cleared."),
        ),
        (ServerText::AdminLog("7 Got admin".into()), "DEV7 Got admin", Some("DEV7 Got admin")),
        (ServerText::Other(greeting.into()), greeting, None),
    ]
}

#[test]
fn each_is_written_and_read_byte_for_byte() {
    let codec = Codec::default().detailed_text(true);
    for (text, json, plain) in cases() {
        for (format, expected) in [(ChatFormat::Json, Some(json)), (ChatFormat::Plain, plain)] {
            let mut out = String::from("before");
            codec.encode_server_text(&text, format, &mut out);
            assert_eq!(out, format!("before{}", expected.unwrap_or_default()));
        }
        assert_eq!(codec.decode_server_text(json, ChatFormat::Json), Ok(text));
    }
}

#[test]
fn by_default_all_the_servers_own_words_are_info() {
    for (text, json, _) in cases() {
        let expected = match text {
            ServerText::Error(words) | ServerText::Action { message: Some(words), .. } => {
                ServerText::Info(words)
            }
            text => text,
        };
        assert_eq!(Codec::default().decode_server_text(json, ChatFormat::Json), Ok(expected));
    }
}

#[test]
fn unknown_kinds_keep_their_words_and_malformed_ones_are_errors() {
    let decode =
        |json| Codec::default().detailed_text(true).decode_server_text(json, ChatFormat::Json);
    for json in [
        r#"{"sender":"server","type":"raw","data":{"message":"hi"}}"#,
        r#"{"sender":"server","data":{"action":"listview","result":[],"message":"hi"}}"#,
    ] {
        assert_eq!(decode(json), Ok(ServerText::Info("hi".into())));
    }
    for (json, field) in [
        ("hello", "chat"),
        ("[]", "message"),
        (r#"{"sender":"server","type":"whisperSent","data":{"message":"hi"}}"#, "targetID"),
        (r#"{"sender":"player","type":"whisperReceived","data":{"rank":4}}"#, "rank"),
    ] {
        assert_eq!(decode(json).unwrap_err().field(), field);
    }
}
