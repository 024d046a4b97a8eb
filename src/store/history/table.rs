//! The two Parquet tables of a run, and how they are written.

use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::data_type::{ByteArray, ByteArrayType, DataType, Int32Type, Int64Type};
use parquet::errors::Result;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::SchemaDescriptor;

use super::batch::Row;
use super::fields::{Input, Output};
use crate::canvas::Rgb;

pub(super) static EDITS: LazyLock<SchemaDescriptor> = LazyLock::new(|| {
    schema(
        "message edits {
            required int64 time (TIMESTAMP(MILLIS, true));
            required int64 author_id;
            required int32 x;
            required int32 y;
            required int32 color;
            required int32 before;
            required int32 rollback;
        }",
    )
});
pub(super) static AUTHORS: LazyLock<SchemaDescriptor> = LazyLock::new(|| {
    schema("message authors { required int64 author_id; required binary author (STRING); }")
});

fn schema(text: &str) -> SchemaDescriptor {
    SchemaDescriptor::new(parse_message_type(text).expect("the schemas are valid").into())
}

/// Where some bytes lie in a part, and their checksum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Stretch {
    pub(super) offset: u64,
    pub(super) length: u32,
    pub(super) checksum: u32,
}

impl Stretch {
    pub(super) fn of(offset: usize, bytes: &[u8]) -> Self {
        Self { offset: offset as u64, length: bytes.len() as u32, checksum: crc32fast::hash(bytes) }
    }

    pub(super) fn range(self) -> std::ops::Range<u64> {
        self.offset..self.offset + u64::from(self.length)
    }

    pub(super) fn write(&self, out: &mut Output) {
        out.u64(self.offset).u32(self.length).u32(self.checksum);
    }

    pub(super) fn read(input: &mut Input<'_>) -> Option<Self> {
        let offset = input.u64().filter(|&offset| offset <= u32::MAX.into())?;
        Some(Self { offset, length: input.u32()?, checksum: input.u32()? })
    }
}

/// Where a row group lies, and the length of each of its columns.
#[derive(Clone, Debug)]
pub(super) struct GroupPlace {
    pub(super) stretch: Stretch,
    pub(super) columns: Vec<u32>,
}

impl GroupPlace {
    pub(super) fn write(&self, out: &mut Output) {
        self.stretch.write(out);
        out.list(&self.columns, |out, &length| _ = out.u32(length));
    }

    pub(super) fn read(input: &mut Input<'_>) -> Option<Self> {
        let (stretch, columns) = (Stretch::read(input)?, input.list(Input::u32)?);
        let length: u64 = columns.iter().map(|&length| u64::from(length)).sum();
        (length == u64::from(stretch.length)).then_some(Self { stretch, columns })
    }
}

/// A table that is being written.
pub(super) struct TableWriter(SerializedFileWriter<Vec<u8>>);

impl TableWriter {
    pub(super) fn of_edits(level: i32) -> Result<Self> {
        let mut properties = properties(level)?;
        for name in ["color", "before", "rollback"] {
            properties = properties
                .set_column_dictionary_enabled(name.into(), true)
                .set_column_encoding(name.into(), Encoding::PLAIN);
        }
        for name in ["time", "x", "y"] {
            properties =
                properties.set_column_statistics_enabled(name.into(), EnabledStatistics::Chunk);
        }
        Self::new(&EDITS, properties.build())
    }

    pub(super) fn of_authors(level: i32) -> Result<Self> {
        let encoding = Encoding::DELTA_LENGTH_BYTE_ARRAY;
        Self::new(
            &AUTHORS,
            properties(level)?.set_column_encoding("author".into(), encoding).build(),
        )
    }

    fn new(schema: &SchemaDescriptor, properties: WriterProperties) -> Result<Self> {
        SerializedFileWriter::new(Vec::new(), schema.root_schema_ptr(), properties.into()).map(Self)
    }

    /// `first_id` is the id of the author at place 0.
    pub(super) fn add_rows(&mut self, rows: &[Row], first_id: i64) -> Result<GroupPlace> {
        let number = |Rgb([red, green, blue])| i32::from_be_bytes([0, red, green, blue]);
        self.add(|group| {
            put::<Int64Type>(group, rows.iter().map(|row| row.time))?;
            put::<Int64Type>(group, rows.iter().map(|row| first_id + i64::from(row.author)))?;
            put::<Int32Type>(group, rows.iter().map(|row| row.pos.x()))?;
            put::<Int32Type>(group, rows.iter().map(|row| row.pos.y()))?;
            put::<Int32Type>(group, rows.iter().map(|row| number(row.color)))?;
            put::<Int32Type>(group, rows.iter().map(|row| number(row.before)))?;
            put::<Int32Type>(group, rows.iter().map(|row| row.rollback as i32))
        })
    }

    /// `first_id` is the id of the first of these.
    pub(super) fn add_names(&mut self, names: &[Arc<str>], first_id: i64) -> Result<GroupPlace> {
        self.add(|group| {
            put::<Int64Type>(group, (first_id..).take(names.len()))?;
            put::<ByteArrayType>(group, names.iter().map(|name| ByteArray::from(&**name)))
        })
    }

    fn add(
        &mut self,
        fill: impl FnOnce(&mut SerializedRowGroupWriter<'_, Vec<u8>>) -> Result<()>,
    ) -> Result<GroupPlace> {
        let mut group = self.0.next_row_group()?;
        fill(&mut group)?;
        let group = group.close()?;
        self.0.flush()?;
        let start = group.column(0).byte_range().0 as usize;
        let columns = group.columns().iter().map(|column| column.byte_range().1 as u32).collect();
        Ok(GroupPlace { stretch: Stretch::of(start, &self.0.inner()[start..]), columns })
    }

    /// Adds bytes that other readers of Parquet pass over.
    pub(super) fn add_bytes(&mut self, bytes: &[u8]) -> Result<Stretch> {
        let stretch = Stretch::of(self.0.bytes_written(), bytes);
        Ok(self.0.write_all(bytes).map(|()| stretch)?)
    }

    pub(super) fn finish(self) -> Result<Bytes> {
        self.0.into_inner().map(Bytes::from)
    }
}

fn properties(level: i32) -> Result<parquet::file::properties::WriterPropertiesBuilder> {
    Ok(WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::try_new(level)?))
        .set_dictionary_enabled(false)
        .set_encoding(Encoding::DELTA_BINARY_PACKED)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_offset_index_disabled(true))
}

fn put<T: DataType>(
    group: &mut SerializedRowGroupWriter<'_, Vec<u8>>,
    values: impl Iterator<Item = T::T>,
) -> Result<()> {
    let mut column = group.next_column()?.expect("the schema has this column");
    column.typed::<T>().write_batch(&values.collect::<Vec<_>>(), None, None)?;
    column.close()
}
