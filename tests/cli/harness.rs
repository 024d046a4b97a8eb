//! Runs the command in a temporary folder, and makes and reads pictures.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::BufReader;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::Duration;

use chunkwire::store::Worlds;
use chunkwire::{Chunk, ChunkPos, Region, RegionPos, Rgb};

/// Only a hang takes this long.
pub const DEADLINE: Duration = Duration::from_mins(10);

/// The output of a command that ends in time.
pub fn finish(mut command: Command) -> Output {
    let (name, (sender, ended)) = (format!("{command:?}"), std::sync::mpsc::channel());
    std::thread::spawn(move || sender.send(command.output()));
    ended.recv_timeout(DEADLINE).unwrap_or_else(|_| panic!("{name} hangs")).unwrap()
}

/// A server that never answers, and its address, for a command that must not get so far.
pub fn unused_server() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The command with these arguments, which are separated by spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(crate::support::server::built("chunkwire"));
        command.args(arguments.split_whitespace()).current_dir(&self.0).env("RUST_BACKTRACE", "1");
        command
    }

    pub fn run(&self, arguments: &str) -> Output {
        finish(self.command(arguments))
    }

    /// Expects success, and returns all that was printed.
    #[track_caller]
    pub fn ok(&self, arguments: &str) -> String {
        let output = self.run(arguments);
        assert!(output.status.success(), "{arguments}: {output:?}");
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    }

    /// Expects an orderly failure whose message has all of `words`, and returns all that was printed.
    #[track_caller]
    pub fn fails(&self, arguments: &str, words: &[&str]) -> String {
        let output = self.run(arguments);
        let message = str::from_utf8(&output.stderr).unwrap();
        assert!(matches!(output.status.code(), Some(1 | 2)), "{arguments}: {output:?}");
        assert!(!message.to_lowercase().contains("backtrace"), "{arguments}: {message}");
        assert!(words.iter().all(|word| message.contains(word)), "{arguments}: {message}");
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    /// Every file below `name`, by its path from here.
    pub fn files(&self, name: &str) -> BTreeMap<String, Vec<u8>> {
        let mut files = BTreeMap::new();
        for entry in fs::read_dir(self.path(name)).unwrap().map(Result::unwrap) {
            let name = format!("{name}/{}", entry.file_name().display());
            match entry.path().is_dir() {
                true => files.extend(self.files(&name)),
                false => _ = files.insert(name, fs::read(entry.path()).unwrap()),
            }
        }
        files
    }

    #[track_caller]
    pub fn export(&self, data_and_world: &str, options: &str) -> Picture {
        self.ok(&format!("export {data_and_world} out.png --pixels {options}"));
        Picture::read(&self.path("out.png"))
    }

    pub fn info(&self, data: &str) -> serde_json::Value {
        serde_json::from_str(&self.ok(&format!("info {data} --json"))).unwrap()
    }

    pub fn world_names(&self, data: &str) -> Vec<String> {
        let info = self.info(data);
        let worlds = info["worlds"].as_array().unwrap().iter();
        worlds.map(|world| world["name"].as_str().unwrap().into()).collect()
    }

    /// A chunk of a world in `data`, read through the library.
    pub fn chunk(&self, world: &str, x: i32, y: i32) -> Chunk {
        let store =
            Worlds::open(self.path("data")).unwrap().reader(world.parse().unwrap()).unwrap();
        let pos = ChunkPos::new(x, y).unwrap();
        store.region(pos.region()).unwrap().chunk(pos.index()).decode()
    }

    /// Opens a white world in `data` for writing, and saves a region that holds `chunk`.
    pub fn hold(&self, world: &str, chunk: &Chunk) -> std::sync::Arc<dyn chunkwire::RegionStore> {
        let worlds = Worlds::open(self.path("data")).unwrap();
        let store = worlds.writer(world.parse().unwrap(), Rgb::WHITE).unwrap();
        let pos: RegionPos = chunk.pos().region();
        let mut region = Region::new(pos, Rgb::WHITE);
        region.set_chunk(chunk);
        store.save(&[region.into()]).unwrap();
        store
    }
}

#[derive(PartialEq, Eq)]
pub struct Picture {
    pub width: usize,
    pub pixels: Vec<[u8; 3]>,
}

impl Picture {
    /// Reads an opaque picture.
    pub fn read(path: &Path) -> Self {
        let mut decoder = png::Decoder::new(BufReader::new(File::open(path).unwrap()));
        decoder.set_transformations(png::Transformations::ALPHA);
        decoder.ignore_checksums(false);
        let mut reader = decoder.read_info().unwrap();
        let mut rgba = vec![0; reader.output_buffer_size().unwrap()];
        let width = reader.next_frame(&mut rgba).unwrap().width as usize;
        reader.finish().unwrap();
        Self {
            width,
            pixels: rgba.as_chunks().0.iter().map(|&[rgb @ .., _]: &[u8; 4]| rgb).collect(),
        }
    }

    /// One pixel for each 16 x 16.
    pub fn averages(&self) -> Self {
        let width = self.width / 16;
        let mut sums = vec![[0; 3]; self.pixels.len() / 256];
        for (at, pixel) in self.pixels.iter().enumerate() {
            let sum = &mut sums[at / self.width / 16 * width + at % self.width / 16];
            (0..3).for_each(|channel| sum[channel] += u32::from(pixel[channel]));
        }
        Self { width, pixels: sums.iter().map(|sum| sum.map(|sum| (sum / 256) as u8)).collect() }
    }
}

impl std::fmt::Debug for Picture {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let digest = crate::support::data::sha256(self.pixels.as_flattened());
        write!(f, "{} x {}, {digest}", self.width, self.pixels.len() / self.width)
    }
}

pub const RGB: u8 = 2;
pub const INDEXED: u8 = 3;
pub const RGBA: u8 = 6;

/// A PNG file of these chunks, between a header for 8-bit samples and the end.
pub fn png_file(size: [u32; 2], color: u8, interlaced: bool, chunks: &[(&str, &[u8])]) -> Vec<u8> {
    let header =
        [size.map(u32::to_be_bytes).as_flattened(), &[8, color, 0, 0, interlaced.into()]].concat();
    let mut file = b"\x89PNG\r\n\x1a\n".to_vec();
    for (kind, body) in [&[("IHDR", &header[..])], chunks, &[("IEND", &[])]].concat() {
        let checked = [kind.as_bytes(), body].concat();
        file.extend((body.len() as u32).to_be_bytes());
        file.extend(&checked);
        file.extend(crc32fast::hash(&checked).to_be_bytes());
    }
    file
}

pub fn zlib(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn rgba_png(width: usize, pixels: &[[u8; 4]], interlaced: bool) -> Vec<u8> {
    const ADAM7: [&[u8; 8]; 8] = [
        b"16462646",
        b"77777777",
        b"56565656",
        b"77777777",
        b"36463646",
        b"77777777",
        b"56565656",
        b"77777777",
    ];
    let mut lines = Vec::new();
    for pass in b'1'..=b'7' {
        for (y, row) in pixels.chunks(width).enumerate() {
            let pass_of = |x: usize| if interlaced { ADAM7[y % 8][x % 8] } else { b'1' };
            let line: Vec<_> = (0..width).filter(|&x| pass_of(x) == pass).map(|x| row[x]).collect();
            if !line.is_empty() {
                lines.push(0);
                lines.extend(line.as_flattened());
            }
        }
    }
    let size = [width as u32, (pixels.len() / width) as u32];
    png_file(size, RGBA, interlaced, &[("IDAT", &zlib(&lines))])
}

pub fn random_pixels(count: usize, random: &mut fastrand::Rng) -> Vec<[u8; 4]> {
    (0..count).map(|_| random.u32(..).to_le_bytes()).collect()
}
