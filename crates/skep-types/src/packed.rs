//! Arrow arrays inside a message that serde writes.

use arrow::array::RecordBatch;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_bytes::ByteBuf;

/// With no rows, it stands for its schema.
#[derive(Clone, Debug)]
pub struct Packed(pub RecordBatch);

impl Serialize for Packed {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let writer = StreamWriter::try_new(Vec::new(), self.0.schema_ref());
        let bytes = writer.and_then(|mut writer| writer.write(&self.0).and_then(|()| writer.into_inner()));
        out.serialize_bytes(&bytes.map_err(ser::Error::custom)?)
    }
}

impl<'de> Deserialize<'de> for Packed {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let bytes = ByteBuf::deserialize(input)?;
        let batch = StreamReader::try_new(bytes.as_slice(), None).and_then(|mut reader| reader.next().transpose());
        batch.map_err(de::Error::custom)?.map(Self).ok_or_else(|| de::Error::missing_field("rows"))
    }
}
