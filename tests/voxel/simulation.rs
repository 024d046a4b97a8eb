//! Random calls in random order, with jobs completing late and players reading slowly.
//!
//! After each frame, nothing hidden may be on the client. Whenever traffic stops, each client must
//! hold exactly what a plain model of the world and the hooks says.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use chunkwire::ViewerId;
use chunkwire::hook::{SendEvent, SendHook};
use chunkwire::voxel::{BlockChange, Column, ColumnPos, ColumnRect, Job, SenderConfig};
use fastrand::Rng;

use crate::client::{AIR, Block, Blocks, Client};
use crate::filter::OreFilter;
use crate::host::{DIAMOND, Host, ORIGIN, STONE, describe, places, stone};
use crate::support::data::runs;
use crate::wire;

const VIEWERS: u32 = 6;
const WORLD: ColumnRect = ColumnRect::around(ORIGIN, 1);
/// Only viewer 0 may see this block, which lies at [`VAULT`].
const SECRET: u16 = 0xabc;
const VAULT: [i32; 3] = [8, 20, 8];
const GLASS: u16 = 20;

/// Where ore may lie in a column: on both sides of its borders and of a section's.
fn spots(pos: ColumnPos) -> impl Iterator<Item = [i32; 3]> {
    let flat = [[0, 0], [15, 0], [0, 15], [15, 15], [1, 0]].into_iter();
    flat.flat_map(move |[x, z]| [15, 16].map(|y| [pos.x * 16 + x, y, pos.z * 16 + z]))
}

fn within(pos: ColumnPos, [x, y, z]: [i32; 3]) -> [i32; 3] {
    [pos.x * 16 + x, y, pos.z * 16 + z]
}

fn is_exposed(world: &Client, [x, y, z]: [i32; 3]) -> bool {
    let beside = |step| [[x + step, y, z], [x, y + step, z], [x, y, z + step]];
    [-1, 1].into_iter().flat_map(beside).any(|at| matches!(world.id(at), Some(0 | GLASS)))
}

fn is_fenced(viewer: ViewerId, pos: ColumnPos) -> bool {
    viewer.0 == 5 && pos.x == 1
}

/// Shows the secret as a block that depends on the viewer's team, and on a rule that changes.
struct Disguise(AtomicU16);

impl Disguise {
    fn id(&self, viewer: ViewerId) -> u16 {
        self.0.load(Relaxed) + viewer.0 as u16 % 2
    }
}

impl SendHook<Column> for Disguise {
    fn covers(&self, viewer: ViewerId, _: ColumnPos) -> bool {
        viewer.0 != 0
    }

    fn group(&self, viewer: ViewerId, _: ColumnPos) -> Option<u64> {
        (viewer.0 != 4).then_some((viewer.0 % 2).into())
    }

    fn on_send(&self, event: &mut SendEvent<'_, Column>) {
        let ([x, y, z], viewer) = (VAULT, event.viewer());
        if event.snapshot().block_id(x, y, z) == Ok(SECRET) {
            event.snapshot_mut().set_block_id(x, y, z, self.id(viewer)).unwrap();
        }
    }
}

struct Fence;

impl SendHook<Column> for Fence {
    fn covers(&self, viewer: ViewerId, pos: ColumnPos) -> bool {
        is_fenced(viewer, pos)
    }

    fn on_send(&self, event: &mut SendEvent<'_, Column>) {
        event.set_cancelled(true);
    }
}

struct Simulation {
    random: Rng,
    host: Host,
    world: Client,
    stone: (Column, Blocks),
    /// The rule of the hooks, if this run has any.
    disguise: Option<Arc<Disguise>>,
    ranges: BTreeMap<ViewerId, ColumnRect>,
    jobs: Vec<Job>,
    unsent: BTreeMap<ViewerId, usize>,
    window: usize,
    /// Ore that has lain open at some time.
    exposed: BTreeSet<[i32; 3]>,
    /// Where clients may rightly differ from the world.
    pushed: BTreeSet<ColumnPos>,
    kinds: BTreeSet<String>,
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let (sky, window) = (seed % 4 != 1, [1, 500, 1 << 20][random.usize(..3)]);
        let config = SenderConfig::default().sky(sky).window_bytes(window).compression_level(1);
        let mut host = Host::new(config.max_bulk_columns(random.usize(1..6)), 1);
        let disguise = (seed % 5 != 2).then(|| Arc::new(Disguise(300.into())));
        if let Some(disguise) = &disguise {
            host.sender.add_hook(disguise.clone());
            host.sender.add_hook(Arc::new(OreFilter));
            host.sender.add_hook(Arc::new(Fence));
        }
        let sections = [0, 1].map(|at| (at, vec![Block { id: STONE, ..AIR }; 4096]));
        let blocks = Blocks { sections: sections.into(), biomes: vec![1; 256] };
        let columns = WORLD.iter().map(|pos| (pos, blocks.clone())).collect();
        Self {
            random,
            host,
            world: Client { sky, columns },
            stone: (stone(ORIGIN), blocks),
            disguise,
            ranges: BTreeMap::new(),
            jobs: Vec::new(),
            unsent: BTreeMap::new(),
            window,
            exposed: BTreeSet::new(),
            pushed: BTreeSet::new(),
            kinds: BTreeSet::new(),
        }
    }

    fn step(&mut self) {
        let viewer = ViewerId(self.random.u32(..VIEWERS));
        let pos = ColumnPos::new(self.random.i32(-1..=1), self.random.i32(-1..=1));
        match self.random.u8(..100) {
            0..30 => self.edit(pos),
            30..36 => self.enter(viewer, pos),
            36 => {
                self.host.sender.remove_viewer(viewer);
                self.ranges.remove(&viewer);
                self.unsent.remove(&viewer);
            }
            37..41 => self.push(viewer, pos),
            41 => self.host.sender.resend(viewer, ColumnRect::around(pos, 1)),
            42 => self.change_rule(),
            43..55 => self.jobs.extend(self.host.sender.poll_job()),
            55..68 if !self.jobs.is_empty() => {
                let job = self.jobs.swap_remove(self.random.usize(..self.jobs.len()));
                self.host.sender.handle_completion(job.run());
            }
            68..80 => {
                let unsent = self.unsent.entry(viewer).or_default();
                let bytes = self.random.usize(..=2 * *unsent).min(*unsent);
                *unsent -= bytes;
                self.host.sender.handle_sent(viewer, bytes);
            }
            _ => drop(self.deliver()),
        }
    }

    fn set(&mut self, at @ [x, y, z]: [i32; 3], id: u16, data: u8) {
        let block = self.world.block_mut(at).map(|block| (block.id, block.data) = (id, data));
        let change = BlockChange::new(x, y, z, id, data).unwrap();
        assert_eq!(self.host.sender.handle_block_change(change), block.is_some());
    }

    fn edit(&mut self, pos: ColumnPos) {
        let loaded = self.world.columns.contains_key(&pos);
        let (choice, value) = (self.random.u8(..30), self.random.u8(..16));
        match choice {
            0 => {
                assert_eq!(self.host.sender.handle_unload(pos).is_some(), loaded);
                self.world.columns.remove(&pos);
            }
            1 => {
                self.host.sender.handle_column(Column::new(pos));
                let empty = Blocks { sections: BTreeMap::new(), biomes: vec![1; 256] };
                self.world.columns.insert(pos, empty);
            }
            2 | 3 => {
                self.stone.0.set_pos(pos);
                self.host.sender.handle_column(self.stone.0.clone());
                self.world.columns.insert(pos, self.stone.1.clone());
            }
            4 if loaded => {
                self.host.edit(pos, |column| column.set_biome(3, 0, value).unwrap());
                self.world.columns.get_mut(&pos).unwrap().biomes[3] = value;
            }
            5 if self.world.id(within(pos, [4, 4, 4])) == Some(STONE) => {
                self.host.edit(pos, |column| column.set_emitted_light(4, 4, 4, value).unwrap());
                self.world.block_mut(within(pos, [4, 4, 4])).unwrap().emitted = value;
            }
            6..9 => {
                let (id, y) =
                    ([0, 4, 0x204][usize::from(value % 3)], [25, 255][choice as usize % 2]);
                for [x, _, z] in places(1).take(self.random.usize(..150)) {
                    self.set(within(pos, [x, y, z]), id, 0);
                }
            }
            9..13 => self.set(within(pos, VAULT), [SECRET, STONE][usize::from(value / 12)], 0),
            _ => {
                let at = self.random.choice(spots(pos).collect::<Vec<_>>()).unwrap();
                let id = self.random.choice([DIAMOND, DIAMOND, DIAMOND, 0, GLASS, 0x138]).unwrap();
                self.set(at, id, if id == 0x138 { value } else { 0 });
            }
        }
        let ores = WORLD.iter().flat_map(spots).filter(|&at| self.world.id(at) == Some(DIAMOND));
        self.exposed.extend(ores.filter(|&at| is_exposed(&self.world, at)));
    }

    fn enter(&mut self, viewer: ViewerId, pos: ColumnPos) {
        let radius = self.random.u32(..3);
        if self.ranges.insert(viewer, ColumnRect::around(pos, radius)).is_none() {
            self.host.join(viewer, radius);
        }
        self.host.sender.set_range(viewer, pos, radius);
    }

    fn push(&mut self, viewer: ViewerId, pos: ColumnPos) {
        let sender = &mut self.host.sender;
        let mut column = sender.snapshot(pos).unwrap_or_else(|| sender.empty_snapshot(pos));
        column.set_block_id(VAULT[0], VAULT[1], VAULT[2], SECRET).unwrap();
        let hooked = self.disguise.is_some();
        let reaches = |(&viewer, range): (&ViewerId, &ColumnRect)| {
            range.contains(pos) && !(hooked && is_fenced(viewer, pos))
        };
        let one = self.ranges.get_key_value(&viewer).is_some_and(reaches);
        let all = self.ranges.iter().filter(|&entry| reaches(entry)).count();
        match self.random.u8(..5) {
            0 => assert_eq!(sender.send_chunk_update(viewer, &column), one),
            1 => assert_eq!(sender.send_bulk_chunk_update(viewer, &[column]), Ok(one.into())),
            2 => assert_eq!(sender.broadcast_chunk_update(&column), all),
            3 => assert_eq!(sender.broadcast_bulk_chunk_update(&[column]), Ok(all)),
            _ => {
                column.set_continuous(false);
                column.set_section_sent(0, false).unwrap();
                assert!(sender.broadcast_chunk_update(&column) <= all);
            }
        }
        self.pushed.insert(pos);
    }

    fn change_rule(&mut self) {
        // Rarely, since a resend also mends what a faulty update left wrong.
        if let Some(disguise) = self.disguise.as_ref().filter(|_| self.random.u8(..4) == 0) {
            disguise.0.store(self.random.u16(200..300), Relaxed);
            self.ranges.keys().for_each(|&id| self.host.sender.resend(id, ColumnRect::WORLD));
        }
    }

    fn deliver(&mut self) -> Option<()> {
        let transmit = self.host.sender.poll_transmit()?;
        let viewer = transmit.viewer;
        assert!(self.ranges.contains_key(&viewer), "a frame for {viewer}, who has left");
        let unsent = self.unsent.entry(viewer).or_default();
        assert!(*unsent < self.window, "a frame beyond the window");
        *unsent += transmit.bytes.len();

        let [frame] = wire::frames(&transmit.bytes).try_into().unwrap();
        self.kinds.insert(describe(&frame).split(' ').find(|word| word.len() > 3).unwrap().into());
        let client = self.host.clients.get_mut(&viewer).unwrap();
        client.receive(&transmit, &frame);
        for &pos in client.columns.keys().filter(|_| self.disguise.is_some()) {
            assert!(!is_fenced(viewer, pos), "a cancelled column leaked");
            assert!(viewer.0 == 0 || client.id(within(pos, VAULT)) != Some(SECRET), "it leaked");
            let mut ores = spots(pos).filter(|&at| client.id(at) == Some(DIAMOND));
            assert!(ores.all(|at| self.exposed.contains(&at)), "buried ore leaked");
        }
        Some(())
    }

    fn settle(&mut self) {
        loop {
            while self.deliver().is_some() {}
            self.jobs.extend(std::iter::from_fn(|| self.host.sender.poll_job()));
            self.unsent.retain(|_, bytes| *bytes > 0);
            if self.jobs.is_empty() && self.unsent.is_empty() {
                return;
            }
            self.random.shuffle(&mut self.jobs);
            self.jobs.drain(..).for_each(|job| self.host.sender.handle_completion(job.run()));
            for (viewer, bytes) in std::mem::take(&mut self.unsent) {
                self.host.sender.handle_sent(viewer, bytes);
            }
        }
    }

    fn expected(&self, viewer: ViewerId) -> Client {
        let mut view = self.world.clone();
        view.columns.retain(|&pos, _| self.ranges[&viewer].contains(pos));
        let Some(disguise) = &self.disguise else { return view };
        view.columns.retain(|&pos, _| !is_fenced(viewer, pos));
        for at in WORLD.iter().flat_map(|pos| spots(pos).chain([within(pos, VAULT)])) {
            let shown = match view.id(at) {
                Some(DIAMOND) if !is_exposed(&self.world, at) => STONE,
                Some(SECRET) if viewer.0 != 0 => disguise.id(viewer),
                _ => continue,
            };
            view.block_mut(at).unwrap().id = shown;
        }
        view
    }

    fn check(&mut self) {
        for pos in std::mem::take(&mut self.pushed) {
            self.ranges.keys().for_each(|&viewer| self.host.sender.resend(viewer, pos));
        }
        self.settle();
        let air = vec![AIR; 4096];
        for &viewer in self.ranges.keys() {
            let (held, expected) = (&self.host.clients[&viewer], self.expected(viewer));
            assert!(held.columns.keys().eq(expected.columns.keys()), "{viewer} has other columns");
            for (pos, held) in &held.columns {
                let expected = &expected.columns[pos];
                assert_eq!(held.biomes, expected.biomes);
                for at in held.sections.keys().chain(expected.sections.keys()) {
                    let [a, b] = [held, expected].map(|it| it.sections.get(at).unwrap_or(&air));
                    let wrong = a.iter().zip(b).enumerate().find(|(_, (a, b))| a != b);
                    assert_eq!(wrong, None, "viewer {viewer}, column {pos}, section {at}");
                }
            }
        }
    }
}

#[test]
fn clients_converge_and_nothing_hidden_leaks() {
    let mut kinds = BTreeSet::new();
    for seed in 0..runs(30) {
        println!("seed {seed}");
        let mut simulation = Simulation::new(seed);
        for _ in 0..25 {
            (0..simulation.random.u32(..150)).for_each(|_| simulation.step());
            simulation.check();
        }
        kinds.append(&mut simulation.kinds);
    }
    assert_eq!(Vec::from_iter(kinds), ["block", "blocks", "bulk", "column", "sections", "unload"]);
}
