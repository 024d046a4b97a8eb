//! The service is killed, and started again 20 s later. No other test can run meanwhile.

use std::process::Command;
use std::time::{Duration, Instant};

use crate::site::{Site, draw, mark, spot};
use crate::support::client::{Client, chunks_in};

fn service(action: &str) {
    let script = std::env::var_os("CHUNKWIRE_S3_SCRIPT").expect("run this through .ci/s3");
    assert!(Command::new(script).arg(action).status().unwrap().success());
}

#[test]
#[ignore = "needs an S3 service"]
fn twenty_seconds_without_the_service_lose_nothing() {
    const COLD: u8 = 200;
    let site = Site::new();
    let server = site.serve(&[]);
    draw(&mut Client::admin(server.port, "main"), COLD, 7);
    assert!(server.stop().success());

    let server = site.serve(&[]);
    let (mut admin, mut waiter) =
        (Client::admin(server.port, "main"), Client::join(server.port, "main"));
    (0..100).for_each(|number| draw(&mut admin, number, 0));
    service("stop");
    let stopped = Instant::now();
    waiter.ask(&[spot(COLD)]);
    for number in 0..100 {
        draw(&mut admin, number, number + 1);
        let due = stopped + Duration::from_millis(200) * u32::from(number + 1);
        std::thread::sleep(due.saturating_duration_since(Instant::now()));
    }
    service("start");

    // The viewer who waited gets the pixels, or is closed so that it asks again. It gets no blank.
    let answer = std::iter::from_fn(|| waiter.next())
        .filter(|message| message.is_binary())
        .find_map(|message| Some(chunks_in(&message.into_data()).first()?.decode().pixel(0).0[0]));
    assert!(matches!(answer, Some(7) | None), "{answer:?}");
    site.wait_until_saved("main", 99, 100);
    assert_eq!(mark(&mut admin, COLD), 7);
    drop(server);

    let server = site.serve(&[]);
    let mut client = Client::join(server.port, "main");
    (0..100).for_each(|number| assert_eq!(mark(&mut client, number), number + 1));
    site.run("verify S3", 0);
}
