//! Reads one row group of a table, a column at a time.
//!
//! Parquet's own footer is written for other programs, and never read here: it has no checksums,
//! and parsing it would take longer than most queries.

use std::cell::RefCell;
use std::ops::Range;

use bytes::Bytes;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{ByteArray, ByteArrayType, DataType, Int32Type, Int64Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::SchemaDescriptor;
use zstd::bulk::Decompressor;

use super::batch::Row;
use super::fields::is_time;
use super::selection::Matcher;
use super::table::{AUTHORS, EDITS, GroupPlace};
use crate::canvas::Rgb;
use crate::geometry::PixelPos;

/// Far more than a page of one group needs, unless its names are megabytes long.
const MAX_PAGE_BYTES: usize = 1 << 30;

/// A row group whose checksum is right.
pub(super) struct Group<'a> {
    pub(super) bytes: Bytes,
    pub(super) place: &'a GroupPlace,
    pub(super) rows: usize,
}

impl Group<'_> {
    /// The rows that match. The columns that most often rule out all of them are read first.
    pub(super) fn rows(&self, matcher: &Matcher, ids: Range<i64>) -> Result<Vec<Row>> {
        let (wide, narrow) = (|at| self.values::<Int64Type>(at), |at| self.values::<Int32Type>(at));
        let place = |id: i64| id.wrapping_sub(ids.start) as u32;
        let (mut kept, mut authors) = (Vec::from_iter(0..self.rows as u32), Vec::new());
        if !matcher.authors.is_empty() {
            authors = wide(1)?;
            kept.retain(|&at| matcher.has_author(place(authors[at as usize])));
        }
        let (xs, ys) = if kept.is_empty() { Default::default() } else { (narrow(2)?, narrow(3)?) };
        let pos = |at: usize| PixelPos::new(xs[at], ys[at]).ok();
        kept.retain(|&at| pos(at as usize).is_none_or(|pos| matcher.has_pixel(pos)));
        if kept.is_empty() {
            return Ok(Vec::new());
        }
        if authors.is_empty() {
            authors = wide(1)?;
        }
        let (times, colors, befores, rollbacks) = (wide(0)?, narrow(4)?, narrow(5)?, narrow(6)?);
        let rgb = |number: i32| Rgb([(number >> 16) as u8, (number >> 8) as u8, number as u8]);
        let mut rows = Vec::with_capacity(kept.len());
        for at in kept.into_iter().map(|at| at as usize).filter(|&at| matcher.has_time(times[at])) {
            let pos = pos(at).filter(|_| is_time(times[at]) && ids.contains(&authors[at]));
            rows.push(Row {
                time: times[at],
                pos: pos.ok_or_else(|| fault("a row is out of range"))?,
                color: rgb(colors[at]),
                before: rgb(befores[at]),
                author: place(authors[at]),
                rollback: rollbacks[at] as u32,
            });
        }
        Ok(rows)
    }

    /// The names in these rows, which are in order.
    pub(super) fn names(&self, rows: impl Iterator<Item = usize>) -> Result<Vec<ByteArray>> {
        let (mut column, mut names, mut next) =
            (self.column::<ByteArrayType>(&AUTHORS, 1)?, Vec::new(), 0);
        for row in rows {
            column.skip_records(row - next)?;
            if column.read_records(1, None, None, &mut names)?.0 != 1 {
                return Err(fault("a column is short"));
            }
            next = row + 1;
        }
        Ok(names)
    }

    fn values<T: DataType>(&self, index: usize) -> Result<Vec<T::T>> {
        let mut values = Vec::with_capacity(self.rows);
        self.column::<T>(&EDITS, index)?.read_records(self.rows, None, None, &mut values)?;
        (values.len() == self.rows).then_some(values).ok_or_else(|| fault("a column is short"))
    }

    fn column<T: DataType>(
        &self,
        schema: &SchemaDescriptor,
        index: usize,
    ) -> Result<ColumnReaderImpl<T>> {
        let lengths = self.place.columns.get(..=index).and_then(<[u32]>::split_last);
        let (&length, before) = lengths.ok_or_else(|| fault("a column is missing"))?;
        let chunk = ColumnChunkMetaData::builder(schema.column(index))
            .set_data_page_offset(before.iter().sum::<u32>().into())
            .set_total_compressed_size(length.into())
            .build()?;
        let pages = SerializedPageReader::new(self.bytes.clone().into(), &chunk, self.rows, None)?;
        Ok(ColumnReaderImpl::new(schema.column(index), Box::new(Unpacked(pages))))
    }
}

fn fault(cause: &str) -> ParquetError {
    ParquetError::General(cause.into())
}

/// Decompresses pages with this thread's context. Parquet would make one for each column, which in a
/// virtual machine takes longer than reading the column.
struct Unpacked(SerializedPageReader<Bytes>);

impl PageReader for Unpacked {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        thread_local!(static CONTEXT: RefCell<Decompressor<'static>> = RefCell::default());
        let mut page = self.0.get_next_page()?;
        if let Some(Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. }) = &mut page {
            let size = zstd::zstd_safe::get_frame_content_size(buf).ok().flatten();
            let size = size.ok_or_else(|| fault("a page has no size"))?.min(MAX_PAGE_BYTES as u64);
            *buf =
                CONTEXT.with_borrow_mut(|context| context.decompress(buf, size as usize))?.into();
        }
        Ok(page)
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.0.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.0.skip_next_page()
    }
}

impl Iterator for Unpacked {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Result<Page>> {
        self.get_next_page().transpose()
    }
}
