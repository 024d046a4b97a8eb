//! Reads a log of edits in CSV, as spreadsheets and other programs save it.

use std::borrow::Cow;
use std::io::{BufRead, BufReader, Read};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow, bail, ensure};
use chunkwire::history::{format_time, parse_time};
use chunkwire::{PixelPos, Rgb};

const COLUMNS: [&str; 5] = ["time", "author", "x", "y", "color"];
const MAX_ROW_BYTES: u64 = 1 << 20;
const MAX_AUTHOR_BYTES: usize = 1024;

pub struct Row<'a> {
    pub line: u64,
    pub time: SystemTime,
    pub author: &'a str,
    pub pos: PixelPos,
    pub color: Rgb,
}

/// Whether a spreadsheet would take a name for a formula, or for a number or a date that it writes
/// in another way. After an apostrophe it is text. One that starts with an apostrophe gets another,
/// so that reading it back is exact.
fn needs_guard(name: &str) -> bool {
    let name = name.trim_start_matches('\'').trim_start_matches(' ');
    let is_numeric = name.starts_with(|it: char| it.is_ascii_digit())
        && name.bytes().all(|it| it.is_ascii_digit() || b".,:/%+-eE ".contains(&it));
    // Spreadsheets show up to 11 digits as they are.
    let is_kept = || name.len() <= 11 && name.parse::<u64>().is_ok_and(|it| it.to_string() == name);
    name.starts_with(['=', '+', '-', '@', '\t', '\r', '\n']) || is_numeric && !is_kept()
}

pub fn guard(name: &str) -> Cow<'_, str> {
    if needs_guard(name) { format!("'{name}").into() } else { name.into() }
}

pub fn unguard(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|name| needs_guard(name)).unwrap_or(cell)
}

/// Gives `visit` each row, and stops at the first that is bad, out of order or after `latest`.
pub fn read(
    file: impl Read,
    latest: SystemTime,
    mut visit: impl FnMut(Row<'_>) -> Result<()>,
) -> Result<()> {
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    let mut lines = Lines::new(decoder.utf8_passthru(true).strip_bom(true).build(file));
    let mut stated = None;
    let header = loop {
        let line =
            lines.next()?.context("the file has no header, such as time,author,x,y,color")?;
        // Excel takes such a line for the separator.
        match line.trim_ascii().strip_prefix(b"sep=") {
            Some(&[separator]) => stated = Some(separator),
            _ if line.iter().all(|byte| b" \t\r\n,;".contains(byte)) => {}
            _ => break line.to_vec(),
        }
    };
    let most_frequent = |separator: &u8| header.iter().filter(|&byte| byte == separator).count();
    let separator = stated.or(b"|\t;,".iter().copied().max_by_key(most_frequent)).unwrap_or(b',');
    let header_line = lines.number;
    lines.repeat();
    let mut csv = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(lines);

    let (mut record, mut last) = (csv::ByteRecord::new(), SystemTime::UNIX_EPOCH);
    csv.read_byte_record(&mut record)?;
    let (places, width) =
        (find_columns(&record).with_context(|| format!("line {header_line}"))?, record.len());
    while {
        csv.get_mut().start_row();
        csv.read_byte_record(&mut record)?
    } {
        if record.iter().all(|cell| cell.trim_ascii().is_empty()) {
            continue;
        }
        let line = csv.get_ref().row_line;
        let row = parse(&record, places, width, line).and_then(|row| {
            let [time, before] = [row.time, last].map(format_time);
            ensure!(row.time >= last, "{time:.3} is before the row above, at {before:.3}: the log must be in order of time");
            ensure!(row.time <= latest, "{time:.3} is in the future");
            Ok(row)
        });
        let row = row.with_context(|| format!("line {line}"))?;
        last = row.time;
        visit(row)?;
    }
    Ok(())
}

fn find_columns(header: &csv::ByteRecord) -> Result<[usize; 5]> {
    let mut places = [0; 5];
    for (place, name) in places.iter_mut().zip(COLUMNS) {
        let is_it = |cell: &[u8]| {
            let cell = cell.trim_ascii().to_ascii_lowercase();
            cell == name.as_bytes() || (name, &cell[..]) == ("color", b"colour")
        };
        let mut found = (0..header.len()).filter(|&at| is_it(&header[at]));
        *place = found.next().with_context(|| {
            format!(
                "the header has no column `{name}`; the first row must name {}",
                COLUMNS.join(",")
            )
        })?;
        ensure!(found.next().is_none(), "the header has the column `{name}` twice");
    }
    Ok(places)
}

fn parse(record: &csv::ByteRecord, places: [usize; 5], width: usize, line: u64) -> Result<Row<'_>> {
    let is_spilled = record.iter().skip(width).any(|cell| !cell.trim_ascii().is_empty());
    ensure!(
        !is_spilled && places.iter().all(|&place| place < record.len()),
        "the row has {} cells, and the header {width}",
        record.len()
    );
    let cell = |column: usize| {
        let name = COLUMNS[column];
        let text = str::from_utf8(&record[places[column]]);
        text.map(|text| text.trim_matches(' '))
            .map_err(|_| anyhow!("the {name} is not UTF-8: save the file as CSV UTF-8"))
    };
    let bad = |column: usize| {
        let text: String = cell(column).unwrap_or_default().chars().take(40).collect();
        format!("{} {text:?}", COLUMNS[column])
    };
    let author = unguard(cell(1)?);
    ensure!(author.len() <= MAX_AUTHOR_BYTES, "the author has over {MAX_AUTHOR_BYTES} bytes");
    let coordinate = |column| {
        let text = cell(column)?;
        ensure!(!text.ends_with(".000"), "{}: the point may separate thousands", bad(column));
        whole(text).parse().with_context(|| bad(column))
    };
    Ok(Row {
        line,
        time: time(cell(0)?).with_context(|| bad(0))?,
        author,
        pos: PixelPos::new(coordinate(2)?, coordinate(3)?)?,
        color: cell(4)?.parse().with_context(|| bad(4))?,
    })
}

/// Programs that hold numbers as floats write `12.0`.
fn whole(number: &str) -> &str {
    let number = number.trim();
    number
        .split_once('.')
        .filter(|(_, zeros)| zeros.bytes().all(|it| it == b'0'))
        .map_or(number, |(digits, _)| digits)
}

fn time(text: &str) -> Result<SystemTime> {
    let millis = match whole(text).parse::<u64>() {
        // As seconds these are 2004 to 2096, and as milliseconds a few weeks of 1970.
        Ok(1_100_000_000..4_000_000_000) => bail!("it looks like seconds; expected milliseconds"),
        Ok(millis) => millis,
        Err(_) if text.replace(',', ".").parse::<f64>().is_ok() => bail!(
            "expected whole milliseconds since 1970; if a spreadsheet has rounded them, show the \
             column as numbers and save it again"
        ),
        Err(_) => {
            let since = parse_time(text, None)?.duration_since(SystemTime::UNIX_EPOCH);
            since.ok().context("it is before 1970")?.as_millis() as u64
        }
    };
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(millis)).context("it is out of range")
}

/// Hands over a line at a time, whatever ends it, so that a row's line is known and its size bounded.
struct Lines<R> {
    text: BufReader<R>,
    line: Vec<u8>,
    /// How much of the line has been handed over.
    taken: usize,
    number: u64,
    /// Where the row that is being read begins, and how long it is so far.
    row_line: u64,
    row_bytes: u64,
}

impl<R: Read> Lines<R> {
    fn new(text: R) -> Self {
        let (line, taken, number, row_line, row_bytes) = Default::default();
        Self { text: BufReader::new(text), line, taken, number, row_line, row_bytes }
    }

    /// Hands the last line over again, as the start of a row.
    fn repeat(&mut self) {
        (self.taken, self.row_line, self.row_bytes) = (0, self.number, self.line.len() as u64);
    }

    fn start_row(&mut self) {
        self.row_bytes = 0;
    }

    fn next(&mut self) -> std::io::Result<Option<&[u8]>> {
        let follows_return = self.line.ends_with(b"\r");
        self.line.clear();
        while !self.line.ends_with(b"\n") && !self.line.ends_with(b"\r") {
            let buffer = self.text.fill_buf()?;
            let length = buffer
                .iter()
                .position(|byte| b"\r\n".contains(byte))
                .map_or(buffer.len(), |end| end + 1);
            self.line.extend_from_slice(&buffer[..length]);
            self.text.consume(length);
            if self.row_bytes + self.line.len() as u64 > MAX_ROW_BYTES {
                let line = if self.row_bytes == 0 { self.number + 1 } else { self.row_line };
                let cause =
                    format!("line {line}: the row has over 1 MiB; is a quotation mark left open?");
                return Err(std::io::Error::other(cause));
            } else if length == 0 && !self.line.is_empty() {
                self.line.push(b'\n');
            } else if length == 0 && self.row_bytes > 0 {
                // Only within quotes does a row go on past a line's end. The parser would take all
                // later rows for the rest of that cell.
                let cause = format!("line {}: a quotation mark is left open", self.row_line);
                return Err(std::io::Error::other(cause));
            } else if length == 0 {
                break;
            }
        }
        self.number += u64::from(!(follows_return && self.line == b"\n"));
        self.taken = self.line.len();
        Ok((!self.line.is_empty()).then_some(&self.line[..]))
    }
}

impl<R: Read> Read for Lines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        if self.taken == self.line.len() {
            self.next()?;
            // Empty lines before a row are no part of it.
            if self.row_bytes > 0 || !matches!(self.line[..], [] | [b'\r' | b'\n']) {
                self.row_line = if self.row_bytes == 0 { self.number } else { self.row_line };
                self.row_bytes += self.line.len() as u64;
            }
            self.taken = 0;
        }
        let length = (&self.line[self.taken..]).read(buffer)?;
        self.taken += length;
        Ok(length)
    }
}
