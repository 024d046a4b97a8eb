//! Each `chunkwire` command on a real service.

use std::fs;

use chunkwire::store::{Metadata, StoreErrorKind};
use chunkwire::{RegionPos, Rgb};

use crate::site::{Site, draw};
use crate::support::client::Client;
use crate::support::data;

fn picture(site: &Site, data_and_world: &str) -> Vec<u8> {
    site.run(&format!("export {data_and_world} out.png --pixels -300,-300,600,600"), 0);
    fs::read(site.path("out.png")).unwrap()
}

#[test]
#[ignore = "needs an S3 service"]
fn commands_give_what_they_give_on_a_disk_and_backups_go_both_ways() {
    let site = Site::new();
    site.run("fill disk main --regions -2,-2,4,4 --pattern art", 0);
    site.run("fill S3 main --regions -2,-2,4,4 --pattern art", 0);
    let expected = picture(&site, "disk main");
    site.run("import S3 copy out.png --at -300,-300 --background 101828", 0);
    assert!(site.run("verify S3", 0).contains("main: sound, 16 regions"));
    let info: serde_json::Value = serde_json::from_str(&site.run("info S3 --json", 0)).unwrap();
    assert_eq!(info["worlds"][0]["background"], "#101828");
    assert_eq!(info["worlds"][1]["regions"], 16);
    assert!(info["worlds"][1]["bytes"].as_u64() > Some(10_000));

    site.run("backup S3 down", 0);
    site.run("backup down S3/up", 0);
    site.run("backup S3/up S3/across", 0);
    for place in ["S3 main", "S3 copy", "down main", "S3/up main", "S3/across copy"] {
        assert!(picture(&site, place) == expected, "{place} differs");
    }
    assert!(site.run("backup down S3/up", 1).contains("exists already"));
    for tool in ["compact S3", "repair S3"] {
        assert!(site.run(tool, 1).contains("only for local folders"));
    }

    site.run("compact disk", 0);
    let files = fs::read_dir(site.path("disk/main")).unwrap().map(|entry| entry.unwrap().path());
    files
        .filter(|path| path.extension() == Some("segment".as_ref()))
        .for_each(|path| fs::remove_file(path).unwrap());
    assert!(site.run("repair disk --from S3", 0).contains("restored from the backup"));
    assert!(picture(&site, "disk main") == expected);
}

#[test]
#[ignore = "needs an S3 service"]
fn history_is_what_it_is_on_a_disk() {
    let site = Site::new();
    fs::write(
        site.path("log.csv"),
        "time,author,x,y,color\n1,ann,-5,12,#e50000\n2,bob,-5,12,#000000",
    )
    .unwrap();
    let pictures = ["disk", "S3"].map(|place| {
        site.run(&format!("replay {place} main log.csv"), 0);
        site.run(&format!("fill {place} main --regions -1,0,1,1 --pattern noise"), 0);
        site.run(&format!("rollback {place} main --author fill --author bob"), 0);
        site.run(&format!("prune {place} main --before 1970-01-01T00:00:00.002Z"), 0);
        site.run(&format!("backup {place} from-{place}"), 0);
        site.run(&format!("verify {place}"), 0);
        let listed = site.run(&format!("history from-{place} main --pixels -5,12,1,1"), 0);
        assert!(
            listed.lines().count() == 4 && listed.contains("rollback 1,-5,12,#e50000"),
            "{listed}"
        );
        picture(&site, &format!("{place} main"))
    });
    assert!(pictures[0] == pictures[1]);
}

#[test]
#[ignore = "needs an S3 service"]
fn a_node_servers_worlds_are_converted() {
    let Some(source) = data::find("node-server") else { return };
    let site = Site::new();
    std::os::unix::fs::symlink(source.canonicalize().unwrap(), site.path("node")).unwrap();
    site.run("import-node node disk", 0);
    site.run("import-node node S3", 0);
    // A second run compares each world with its source.
    site.run("import-node node S3", 0);
    assert_eq!(site.run("verify S3", 0), site.run("verify disk", 0));
    assert!(picture(&site, "S3 main") == picture(&site, "disk main"));
}

#[test]
#[ignore = "needs an S3 service"]
fn reading_fences_nobody_and_needs_no_right_to_write() {
    let site = Site::new();
    let mut reader = Site::new()
        .with("AWS_ACCESS_KEY_ID", "reader")
        .with("AWS_SECRET_ACCESS_KEY", "readersecret");
    reader.url.clone_from(&site.url);
    let server = site.serve(&[]);
    let mut admin = Client::admin(server.port, "main");
    draw(&mut admin, 0, 1);
    site.wait_until_saved("main", 0, 1);
    for user in [&site, &reader] {
        ["info S3", "verify S3", "backup S3 copy"].iter().for_each(|line| _ = user.run(line, 0));
        assert!(picture(user, "S3 main") == picture(user, "copy main"));
    }
    for world in ["main", "new"] {
        let refusal = reader.run(&format!("fill S3 {world} --regions 0,0,1,1 --pattern art"), 1);
        assert!(refusal.contains("AccessDenied"), "{refusal}");
    }
    draw(&mut admin, 0, 2);
    site.wait_until_saved("main", 0, 2);
}

#[test]
#[ignore = "needs an S3 service"]
fn metadata_goes_through_backups_and_a_rename_and_can_be_emptied() {
    let (site, mut metadata) = (Site::new(), Metadata::default());
    metadata.set("note", "kept").unwrap();
    site.run("fill S3 main --regions -1,-1,2,2 --pattern art", 0);
    let save = |name: &str, metadata: &Metadata| {
        let store = site.worlds().writer(name.parse().unwrap(), Rgb::WHITE).unwrap();
        store.save_metadata(metadata).unwrap();
    };
    save("main", &metadata);
    for line in
        ["backup S3 down", "backup down S3/up", "backup S3/up S3/across", "rename S3 main new"]
    {
        site.run(line, 0);
    }
    for place in ["S3", "down", "S3/up", "S3/across"] {
        assert!(site.run(&format!("info {place}"), 0).contains("metadata: note (4 bytes)"));
    }
    assert!(picture(&site, "S3 new") == picture(&site, "down main"));
    assert_eq!(site.worlds().list().unwrap(), ["new".parse().unwrap()]);
    save("new", &Metadata::default());
    assert!(!site.run("info S3", 0).contains("metadata"));
}

#[test]
#[ignore = "needs an S3 service"]
fn a_removed_world_is_not_brought_back_by_its_writer() {
    let site = Site::new();
    site.run("fill S3 main --regions 0,0,1,1 --pattern art", 0);
    let store = site.worlds().writer("main".parse().unwrap(), Rgb::WHITE).unwrap();
    let region = store.region(RegionPos::default()).unwrap();
    assert!(site.run("remove S3 main", 0).contains("main: removed"));
    for result in [store.save(&[region.into()]), store.save_metadata(&Metadata::default())] {
        assert_eq!(result.unwrap_err().kind(), StoreErrorKind::Fenced);
    }
    assert!(site.run("remove S3 main", 1).contains("no world `main`"));
    site.run("fill S3 main --regions 5,5,2,1 --pattern art", 0);
    assert!(site.run("verify S3", 0).contains("main: sound, 2 regions"));
}
