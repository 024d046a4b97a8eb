//! As much of S3's HTTP interface as the store uses, on loopback, with faults on demand. Its
//! statuses and codes are those of Amazon's API reference.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread::spawn;

use percent_encoding::percent_decode_str;

use crate::site::Site;

#[derive(Default)]
pub struct State {
    pub objects: BTreeMap<String, Object>,
    /// This many conditional writes of keys that have this part get a 409.
    pub conflicts: (usize, &'static str),
    /// The status and the code with which all requests fail.
    pub failure: Option<(u16, &'static str)>,
    pub denies_writes: bool,
    pub denies_deletes: bool,
    /// Lets deletes of absent keys pass all the same.
    pub spares_absent: bool,
    pub denied_deletes: usize,
    /// A header, in lower case.
    pub ignored: &'static str,
    /// Whether objects are old enough for the garbage collector.
    pub is_old: bool,
}

pub struct Object {
    body: Vec<u8>,
    metadata: String,
}

struct Request {
    method: String,
    key: String,
    query: BTreeMap<String, String>,
    headers: BTreeMap<String, String>,
    body: Vec<u8>,
}

/// The status, more header lines, and the body.
type Response = (u16, String, Vec<u8>);

pub struct Mock {
    pub site: Site,
    state: Arc<Mutex<State>>,
}

impl Mock {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Site::at(&format!("http://{}", listener.local_addr().unwrap()));
        let state = Arc::<Mutex<State>>::default();
        let shared = Arc::clone(&state);
        spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = Arc::clone(&shared);
                spawn(move || serve(&stream, &state));
            }
        });
        Self { site, state }
    }

    pub fn with<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        change(&mut self.state.lock().unwrap())
    }
}

fn serve(mut stream: &TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    while let Some(request) = read(&mut reader) {
        let is_head = request.method == "HEAD";
        let (status, headers, body) = state.lock().unwrap().answer(request);
        let head =
            format!("HTTP/1.1 {status} -\r\nContent-Length: {}\r\n{headers}\r\n", body.len());
        stream.write_all(&[head.as_bytes(), if is_head { &[] } else { &body }].concat())?;
    }
    Ok(())
}

fn read(reader: &mut BufReader<&TcpStream>) -> Option<Request> {
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let mut lines = reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let first = lines.next()?;
    let headers: BTreeMap<String, String> = lines
        .filter_map(|line| line.split_once(": ").map(|(name, value)| (name.into(), value.into())))
        .collect();
    let (method, target) = first.strip_suffix(" HTTP/1.1")?.split_once(" /worlds")?;
    let (key, query) = target.split_once('?').unwrap_or((target, ""));
    let query = query.split('&').filter_map(|pair| pair.split_once('='));
    let query = query.map(|(name, value)| (name.into(), decode(value))).collect();
    let mut body = vec![0; headers.get("content-length").map_or(0, |it| it.parse().unwrap())];
    reader.read_exact(&mut body).ok()?;
    let key = decode(key.trim_start_matches('/'));
    Some(Request { method: method.into(), key, query, headers, body })
}

fn error(status: u16, code: &str) -> Response {
    (status, String::new(), format!("<Error><Code>{code}</Code></Error>").into())
}

impl Object {
    fn tag(&self) -> String {
        format!("\"{:x}\"", crc32fast::hash(&self.body))
    }
}

impl State {
    fn answer(&mut self, mut request: Request) -> Response {
        if let Some((status, code)) = self.failure {
            return error(status, code);
        }
        request.headers.remove(self.ignored);
        match (&*request.method, &*request.key) {
            ("GET", "") => self.list(&request.query),
            ("GET" | "HEAD", _) => self.get(&request),
            ("PUT", _) => self.put(request),
            ("POST", "") => self.delete(str::from_utf8(&request.body).unwrap()),
            _ => error(501, "NotImplemented"),
        }
    }

    fn year(&self) -> u32 {
        if self.is_old { 2001 } else { 2091 }
    }

    fn list(&self, query: &BTreeMap<String, String>) -> Response {
        let field = |name| query.get(name).map_or("", String::as_str);
        let prefix = field("prefix");
        let entry = |(key, object): (&String, &Object)| {
            let rest = key.strip_prefix(prefix).filter(|_| **key > *field("start-after"))?;
            Some(match rest.split_once('/').filter(|_| field("delimiter") == "/") {
                Some((folder, _)) => {
                    format!("<CommonPrefixes><Prefix>{prefix}{folder}/</Prefix></CommonPrefixes>")
                }
                None => format!(
                    "<Contents><Key>{key}</Key><Size>{}</Size><LastModified>{}-01-01T00:00:00Z</LastModified></Contents>",
                    object.body.len(),
                    self.year()
                ),
            })
        };
        let mut entries: Vec<_> = self.objects.iter().filter_map(entry).collect();
        entries.sort();
        entries.dedup();
        (
            200,
            String::new(),
            format!("<ListBucketResult>{}</ListBucketResult>", entries.concat()).into(),
        )
    }

    fn get(&self, request: &Request) -> Response {
        let Some(object) = self.objects.get(&request.key) else { return error(404, "NoSuchKey") };
        let (tag, year, size) = (object.tag(), self.year(), object.body.len());
        let headers = format!(
            "ETag: {tag}\r\nLast-Modified: Mon, 01 Jan {year} 00:00:00 GMT\r\n{}",
            object.metadata
        );
        let Some(range) = request.headers.get("range") else {
            return (200, headers, object.body.clone());
        };
        let (first, last) = range.strip_prefix("bytes=").unwrap().split_once('-').unwrap();
        let (first, last) = match (first.parse(), last.parse::<usize>()) {
            (Ok(first), last) => (first, last.unwrap_or(size).min(size - 1)),
            (Err(_), suffix) => (size.saturating_sub(suffix.unwrap()), size - 1),
        };
        let headers = format!("{headers}Content-Range: bytes {first}-{last}/{size}\r\n");
        (206, headers, object.body[first..=last].into())
    }

    fn put(&mut self, request: Request) -> Response {
        let Request { key, headers, body, .. } = request;
        let (absent, matching) = (headers.contains_key("if-none-match"), headers.get("if-match"));
        if self.denies_writes {
            return error(403, "AccessDenied");
        }
        if (absent || matching.is_some()) && self.conflicts.0 > 0 && key.contains(self.conflicts.1)
        {
            self.conflicts.0 -= 1;
            return error(409, "ConditionalRequestConflict");
        }
        let tag = self.objects.get(&key).map(Object::tag);
        if absent && tag.is_some() || matching.is_some() && matching != tag.as_ref() {
            return error(412, "PreconditionFailed");
        }
        let metadata = headers.iter().filter(|(name, _)| name.starts_with("x-amz-meta-"));
        let metadata = metadata.map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let object = Object { body, metadata };
        let headers = format!("ETag: {}\r\n", object.tag());
        self.objects.insert(key, object);
        (200, headers, Vec::new())
    }

    /// A refusal is given for each key, under the status 200.
    fn delete(&mut self, body: &str) -> Response {
        let mut results = String::new();
        for (key, _) in body.split("<Key>").filter_map(|rest| rest.split_once("</Key>")) {
            let is_spared = self.spares_absent && !self.objects.contains_key(key);
            results += &if self.denies_deletes && !is_spared {
                self.denied_deletes += 1;
                format!(
                    "<Error><Key>{key}</Key><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"
                )
            } else {
                self.objects.remove(key);
                format!("<Deleted><Key>{key}</Key></Deleted>")
            };
        }
        (200, String::new(), format!("<DeleteResult>{results}</DeleteResult>").into())
    }
}
