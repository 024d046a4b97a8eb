//! Two servers that share a bucket.

use chunkwire::{Edit, Rgb};

use crate::site::{Site, draw, is_refused, mark, spot};
use crate::support::client::Client;

#[test]
#[ignore = "needs an S3 service"]
fn the_world_of_a_killed_server_opens_on_another_with_every_saved_edit() {
    let site = Site::new();
    let (mut first, second) = (site.serve(&[]), site.serve(&[]));
    let (mut north, mut south) =
        (Client::admin(first.port, "north"), Client::admin(second.port, "south"));
    for number in 0..20 {
        draw(&mut north, number, number);
        draw(&mut south, number, 100 + number);
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    site.wait_until_saved("north", 19, 19);
    first.child.kill().unwrap();

    let mut north = Client::admin(second.port, "north");
    for number in 0..20 {
        assert_eq!([mark(&mut north, number), mark(&mut south, number)], [number, 100 + number]);
    }
    draw(&mut north, 0, 50);
    assert!(second.stop().success());
    site.wait_until_saved("north", 0, 50);
    site.run("verify S3", 0);
}

#[test]
#[ignore = "needs an S3 service"]
fn a_paused_server_loses_its_world_and_overwrites_nothing() {
    let site = Site::new();
    let (first, second) = (site.serve(&[]), site.serve(&[]));
    let mut stale = Client::admin(first.port, "north");
    draw(&mut stale, 0, 1);
    draw(&mut stale, 1, 1);
    site.wait_until_saved("north", 1, 1);
    first.signal("STOP");
    for number in 0..2 {
        stale.edit(Edit::SetPixel(spot(number).pixel(0), Rgb([99; 3])));
    }

    let mut fresh = Client::admin(second.port, "north");
    draw(&mut fresh, 0, 2);
    site.wait_until_saved("north", 0, 2);
    first.signal("CONT");
    while stale.next().is_some() {}
    assert!(is_refused(&first, "north"));
    draw(&mut Client::admin(first.port, "south"), 0, 3);

    draw(&mut fresh, 2, 4);
    assert!(second.stop().success(), "the world was taken back");
    let third = site.serve(&[]);
    let mut client = Client::join(third.port, "north");
    assert_eq!([0, 1, 2].map(|number| mark(&mut client, number)), [2, 1, 4]);
}

#[test]
#[ignore = "needs an S3 service"]
fn a_player_at_the_wrong_server_fences_nobody() {
    let site = Site::new();
    let (first, second) =
        (site.serve(&["--only", "north,east"]), site.serve(&["--except", "north,east"]));
    let mut admins = [Client::admin(first.port, "north"), Client::admin(second.port, "south")];
    for grey in [1, 2] {
        for (admin, world) in admins.iter_mut().zip(["north", "south"]) {
            draw(admin, 0, grey);
            site.wait_until_saved(world, 0, grey);
        }
        assert!(is_refused(&first, "south") && is_refused(&second, "north"));
    }
}
