//! The text of a file of bans, which people edit too.

use std::collections::HashMap;
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::{fmt, fs};

use super::Network;
use super::expiry::Expiry;

const BOM: char = '\u{feff}';

/// Bans to make, and with `None` to lift.
pub(super) type BanChanges = HashMap<Network, Option<Expiry>>;

pub(super) struct BanFile {
    has_bom: bool,
    line_end: &'static str,
    lines: Vec<BanLine>,
}

struct BanLine {
    text: String,
    ban: Option<(Network, Expiry)>,
}

impl BanFile {
    /// A file that is missing is empty, unless a link leads to it: its disk may not be mounted.
    pub(super) fn read(path: &Path) -> io::Result<Self> {
        let text = match fs::read_to_string(path) {
            Err(error) if error.kind() == ErrorKind::NotFound && path.is_symlink() => {
                return Err(io::Error::new(error.kind(), "it is a link that leads nowhere"));
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {
                fs::metadata(folder(path)).map(|_| String::new())?
            }
            Err(error) if error.kind() == ErrorKind::InvalidData => {
                return Err(invalid("it is not UTF-8 text: save it in that encoding"));
            }
            text => text?,
        };
        let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
        let plain = text.trim_start_matches(BOM).replace("\r\n", "\n").replace('\r', "\n");
        let lines = plain.lines().zip(1..).map(|(text, number)| {
            let ban = parse(text);
            let ban = ban.map_err(|cause| invalid(format!("line {number}, {text:?}: {cause}")))?;
            Ok(BanLine { text: text.into(), ban })
        });
        let lines = lines.collect::<io::Result<_>>()?;
        Ok(Self { has_bom: text.starts_with(BOM), line_end, lines })
    }

    pub(super) fn bans(&self) -> impl Iterator<Item = (Network, Expiry)> {
        self.lines.iter().filter_map(|line| line.ban)
    }

    /// Touches only the lines of these networks, and keeps their comments.
    pub(super) fn apply(&mut self, changes: &BanChanges) {
        let mut unwritten = changes.clone();
        self.lines.retain_mut(|line| match line.ban {
            Some((network, _)) if changes.contains_key(&network) => {
                let ban = unwritten.remove(&network).flatten().map(|expiry| (network, expiry));
                *line = BanLine::new(ban, split_comment(&line.text).1);
                !line.text.is_empty()
            }
            _ => true,
        });
        let added = unwritten.into_iter().filter_map(|(network, expiry)| Some((network, expiry?)));
        let mut added: Vec<_> = added.map(|ban| BanLine::new(Some(ban), "")).collect();
        added.sort_by(|a, b| a.text.cmp(&b.text));
        self.lines.append(&mut added);
    }

    /// Replaces the file at once and durably. A link to it, and its permissions, stay.
    pub(super) fn write(&self, path: &Path) -> io::Result<()> {
        let path = path.canonicalize().unwrap_or_else(|_| path.into());
        let mut text = String::from_iter(self.has_bom.then_some(BOM));
        text.extend(self.lines.iter().flat_map(|line| [&line.text, self.line_end]));
        let mut file = tempfile::NamedTempFile::new_in(folder(&path))?;
        file.write_all(text.as_bytes())?;
        if let Ok(old) = path.metadata() {
            file.as_file().set_permissions(old.permissions())?;
        }
        file.as_file().sync_all()?;
        file.persist(&path)?;
        #[cfg(unix)]
        if let Err(error) = fs::File::open(folder(&path))?.sync_all()
            // Some network mounts cannot sync a folder, and keep names in order by themselves.
            && !matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported)
        {
            return Err(error);
        }
        Ok(())
    }
}

impl BanLine {
    fn new(ban: Option<(Network, Expiry)>, comment: &str) -> Self {
        let words = ban.map(|(network, expiry)| match expiry.to_unix() {
            Some(end) => format!("{network} {end}"),
            None => network.to_string(),
        });
        Self { text: format!("{} {comment}", words.unwrap_or_default()).trim().into(), ban }
    }
}

fn split_comment(line: &str) -> (&str, &str) {
    line.split_at(line.find(['#', ';']).unwrap_or(line.len()))
}

fn parse(line: &str) -> Result<Option<(Network, Expiry)>, String> {
    let (line, comment) = split_comment(line);
    let mut words = line.split_whitespace();
    let Some(network) = words.next() else { return Ok(None) };
    let network = network.parse::<Network>().map_err(|error| error.to_string())?;
    // Published lists put comments after a semicolon, and spreadsheets put cells there.
    let cell = comment.strip_prefix(';').and_then(|rest| rest.split(';').next()).map(str::trim);
    if cell.is_some_and(|cell| cell.parse::<Network>().is_ok() || cell.parse::<i64>().is_ok()) {
        return Err(
            "a ; starts a comment: give each address a line, and its end after a space".into()
        );
    }
    match (words.next().map_or(Some(Expiry::NEVER), Expiry::from_unix), words.next()) {
        (Some(expiry), None) => Ok(Some((network.whole_visitors(), expiry))),
        _ => Err("only the ban's end, in Unix time, and a # comment may follow an address".into()),
    }
}

fn folder(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref())
}

fn invalid(cause: impl fmt::Display) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, cause.to_string())
}
