//! Records a sender's frames, and the fields that they should have, for `interop/minecraft`.

use std::path::Path;

use chunkwire::voxel::{BlockChange, ColumnPos, Sender, SenderConfig};
use serde_json::{Value, json};

use crate::host::{ANN, stone};
use crate::wire;

/// The one frame that the sender owes.
fn case(sender: &mut Sender, name: &str, params: Value, inflated_bytes: usize) -> Value {
    while let Some(job) = sender.poll_job() {
        sender.handle_completion(job.run());
    }
    let frame = sender.poll_transmit().unwrap().bytes;
    assert!(sender.poll_transmit().is_none());
    assert_eq!(wire::frames(&frame)[0].inflated.len(), inflated_bytes);
    let frame = hex::encode(frame);
    json!({ "frame": frame, "name": name, "params": params, "inflatedBytes": inflated_bytes })
}

fn chunk(continuous: bool, mask: u16, add_mask: u16) -> Value {
    json!({ "x": -2, "z": 70_000, "groundUp": continuous, "bitMap": mask, "addBitMap": add_mask })
}

#[test]
fn frames_are_recorded_for_minecraft_protocol() {
    let (here, there) = (ColumnPos::new(-2, 70_000), ColumnPos::new(-1, 70_000));
    let change = |y, id| BlockChange::new(-17, y, 1_120_005, id, 14).unwrap();
    let mut cases = Vec::new();
    for (sky, section) in [(true, 10_240), (false, 8_192)] {
        let sender = &mut Sender::new("world", SenderConfig::default().sky(sky)).unwrap();
        sender.handle_column(stone(here));
        sender.handle_column(stone(there));
        sender.add_viewer(ANN, here, 1);
        let meta = [-2, -1].map(|x| json!({ "x": x, "z": 70_000, "bitMap": 3, "addBitMap": 0 }));
        let bulk = json!({ "chunkColumnCount": 2, "skyLightSent": sky, "meta": meta });
        cases.push(case(sender, "map_chunk_bulk", bulk, 4 * section + 512));

        for id in [35, 4095] {
            sender.handle_block_change(change(255, id));
            let location = json!({ "x": -17, "y": 255, "z": 1_120_005 });
            let block = json!({ "location": location, "type": id, "metadata": 14 });
            cases.push(case(sender, "block_change", block, 0));
        }
        // That parser misreads the records of a 0x22, so only its header is compared.
        (0..3).for_each(|y| assert!(sender.handle_block_change(change(y, 2))));
        let header = json!({ "chunkX": -2, "chunkZ": 70_000, "recordCount": 3, "dataLength": 12 });
        cases.push(case(sender, "multi_block_change", header, 0));

        sender.resend(ANN, here);
        cases.push(case(sender, "map_chunk", chunk(false, 0x8003, 0x8000), 3 * section + 2048));
        sender.send_chunk_update(ANN, &sender.snapshot(here).unwrap());
        cases.push(case(sender, "map_chunk", chunk(true, 0x8003, 0x8000), 3 * section + 2304));
        sender.handle_unload(here);
        cases.push(case(sender, "map_chunk", chunk(true, 0, 0), 256));
    }
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    std::fs::create_dir_all(folder).unwrap();
    std::fs::write(folder.join("minecraft-frames.json"), json!(cases).to_string()).unwrap();
}
