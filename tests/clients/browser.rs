//! The packets that OWOP's official browser client sends and needs, as bytes, in its order.
//! It has no batching extension.

use std::collections::HashSet;
use std::net::TcpStream;
use std::time::Duration;

use serde_json::{Value, json};
use tungstenite::Message;
use tungstenite::client::IntoClientRequest;

use crate::support::client::Client;
use crate::support::server::{PASSWORD, Server};

/// The RLE of a white chunk: 768 bytes, one run, at offset 0, of 256 pixels.
const WHITE: [u8; 11] = [0, 3, 1, 0, 0, 0, 0, 1, 255, 255, 255];

fn pair(x: i32, y: i32) -> Vec<u8> {
    [x.to_le_bytes(), y.to_le_bytes()].concat()
}

fn send(client: &mut Client, parts: &[&[u8]]) {
    client.socket.send(Message::binary(parts.concat())).unwrap();
}

fn next(client: &mut Client) -> Vec<u8> {
    client.wait_for(|_| true)
}

/// Connects with a browser's headers and joins. Returns the player's id too.
fn join(server: &Server) -> (Client, u32) {
    let mut request = format!("{}/main?chat=v2", server.url()).into_client_request().unwrap();
    for (name, value) in [
        ("Origin", format!("http://127.0.0.1:{}", server.port).as_str()),
        ("Cookie", "nagAccepted=true"),
        ("Sec-WebSocket-Extensions", "permessage-deflate; client_max_window_bits"),
    ] {
        request.headers_mut().insert(name, value.parse().unwrap());
    }
    let stream = TcpStream::connect(("127.0.0.1", server.port)).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let mut client = Client { socket: tungstenite::client(request, stream).unwrap().0 };

    assert_eq!(next(&mut client), [0x05, 3]);
    send(&mut client, &[b"main", &[0xDD, 0x63]]);
    let [0x00, id @ ..] = &next(&mut client)[..] else { panic!("0x00 must come first") };
    let id = u32::from_le_bytes(id.try_into().unwrap());
    assert_eq!(next(&mut client)[..5], [0x06, 48, 0, 4, 0]);
    assert_eq!(next(&mut client), [0x04, 1]);
    // It repeats each rank that it is given.
    send(&mut client, &[&[1]]);
    (client, id)
}

#[test]
fn it_joins_reads_draws_chats_and_logs_in() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let (mut client, id) = join(&server);

    // It asks for each cold chunk once, column by column, and can read only 0x02.
    let screen: Vec<_> = (-16..16).flat_map(|x| (-11..11).map(move |y| pair(x, y))).collect();
    screen.iter().for_each(|pos| send(&mut client, &[pos]));
    let mut missing: HashSet<_> =
        screen.iter().map(|pos| [&[0x02], &pos[..], &[0], &WHITE].concat()).collect();
    while !missing.is_empty() {
        let message = next(&mut client);
        assert!(missing.remove(&message), "unexpected: {message:02x?}");
    }

    // It waits for its own copy of the quota, which starts empty, and needs its pixel confirmed.
    std::thread::sleep(Duration::from_millis(200));
    send(&mut client, &[&pair(-150 * 16, -100 * 16), &[1, 2, 3, 0]]);
    send(&mut client, &[&pair(-150, -100), &[1, 2, 3]]);
    let confirmation = [&[1, 0], &id.to_le_bytes()[..], &pair(-150, -100), &[1, 2, 3, 0]].concat();
    client.wait_for(|message| message[0] == 0x01 && message.ends_with(&confirmation));

    // It parses every text message as JSON.
    client.say("hello <b>there</b>");
    let data = json!({
        "senderID": id, "nick": id.to_string(), "rank": 1, "message": "hello <b>there</b>"
    });
    assert_eq!(
        client.hear().parse::<Value>().unwrap(),
        json!({"sender": "player", "type": "message", "data": data})
    );
    for line in ["/adminlogin wrong", "/help"] {
        client.say(line);
        let reply: Value = client.hear().parse().unwrap();
        assert!(reply["sender"] == "server" && reply["data"]["message"].is_string(), "{reply}");
    }

    client.say(&format!("/adminlogin {PASSWORD}"));
    client.wait_for(|message| message == [0x04, 3]);
    send(&mut client, &[&[3]]);
    client.say("still here");
    assert_eq!(client.hear().parse::<Value>().unwrap()["data"]["rank"], 3);

    // After a reload the pixel is there: number 202 of its chunk, between two white runs.
    let (mut client, _) = join(&server);
    send(&mut client, &[&pair(-10, -7)]);
    let rle = [0, 3, 2, 0, 0, 0, 8, 0, 202, 0, 255, 255, 255, 1, 2, 3, 53, 0, 255, 255, 255];
    let expected = [&[0x02], &pair(-10, -7)[..], &[0], &rle].concat();
    assert_eq!(client.wait_for(|message| message[0] != 0x01), expected);
}
