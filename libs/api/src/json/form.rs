//! Writing JSON straight from a message's encoding. Building a dynamic message first takes ten
//! times as long, which would be most of an export.

use std::{io::Write, sync::LazyLock};

use base64::{engine::general_purpose::STANDARD, write::EncoderWriter};
use prost::{
    Message,
    encoding::{WireType, decode_key, decode_varint},
};
use prost_reflect::{DeserializeOptions, DynamicMessage, FieldDescriptor, Kind, MessageDescriptor};
use prost_types::Timestamp;

use super::POOL;
use crate::{Refusal, Result, visible};

type Written = std::result::Result<(), Box<dyn std::error::Error>>;

/// Each public message, with its fields by number.
static SHAPES: LazyLock<Vec<(MessageDescriptor, Vec<Option<Field>>)>> = LazyLock::new(|| {
    let ours = |message: &MessageDescriptor| message.package_name() == "outlay.v1";
    let messages: Vec<_> = POOL.iter().flat_map(|pool| pool.all_messages()).filter(ours).collect();
    let fields = |message: &MessageDescriptor| {
        let last = message.fields().map(|field| field.number()).max().unwrap_or(0);
        (0..=last).map(|number| Field::of(&message.get_field(number)?, &messages)).collect()
    };
    messages.iter().map(|message| (message.clone(), fields(message))).collect()
});

/// The JSON form of one public message.
#[derive(Clone, Copy)]
pub struct Form(usize);

struct Field {
    /// With its quotes and colon, and the bracket of a list.
    opening: String,
    is_list: bool,
    value: Value,
}

enum Value {
    Flag,
    Small,
    Large,
    /// Each name in quotes, by number.
    Enum(Vec<Option<String>>),
    Text,
    Bytes,
    Time,
    Message(Form),
}

impl Form {
    pub fn of(name: &str) -> Result<Self> {
        let place = SHAPES.iter().position(|(message, _)| message.name() == name);
        place.map(Self).ok_or_else(|| Refusal::internal(format!("{name} is not a public message")))
    }

    /// Fields that this release does not know are left out.
    pub fn write(self, mut encoded: &[u8], out: &mut Vec<u8>) -> Written {
        let (fields, mut seen, mut last) = (&SHAPES[self.0].1, 0_u128, None::<(u32, &Field)>);
        out.push(b'{');
        while !encoded.is_empty() {
            let (number, wire) = decode_key(&mut encoded)?;
            let mut value = take(wire, &mut encoded)?;
            let Some(Some(field)) = fields.get(usize::try_from(number)?) else { continue };
            if field.is_list && last.is_some_and(|(last, _)| last == number) {
                out.push(b',');
            } else if seen >> number & 1 == 1 {
                return Err("a field is repeated".into());
            } else {
                out.extend_from_slice(
                    last.map_or("", |(_, last)| if last.is_list { "]," } else { "," }).as_bytes(),
                );
                out.extend_from_slice(field.opening.as_bytes());
            }
            (seen, last) = (seen | 1 << number, Some((number, field)));
            field.value.write(&mut value, out)?;
            // A packed list has more numbers.
            while !value.is_empty() {
                out.push(b',');
                field.value.write(&mut value, out)?;
            }
        }
        out.extend_from_slice(if last.is_some_and(|(_, last)| last.is_list) {
            b"]}"
        } else {
            b"}"
        });
        Ok(())
    }

    pub fn to_string(self, encoded: &[u8]) -> Result<String> {
        let mut json = Vec::with_capacity(3 * encoded.len());
        self.write(encoded, &mut json).map_err(Refusal::internal)?;
        String::from_utf8(json).map_err(Refusal::internal)
    }

    /// An unknown field is an error.
    pub fn read<T: Message + Default>(self, json: serde_json::Value) -> Result<T, String> {
        self.read_with(json, &DeserializeOptions::new())
    }

    /// Leaves out the fields of a later release.
    pub fn read_known<T: Message + Default>(self, json: serde_json::Value) -> Result<T, String> {
        self.read_with(json, &DeserializeOptions::new().deny_unknown_fields(false))
    }

    fn read_with<T: Message + Default>(
        self,
        json: serde_json::Value,
        options: &DeserializeOptions,
    ) -> Result<T, String> {
        let message =
            DynamicMessage::deserialize_with_options(SHAPES[self.0].0.clone(), json, options);
        message
            .map_err(|error| error.to_string())?
            .transcode_to()
            .map_err(|error| error.to_string())
    }
}

impl Field {
    fn of(field: &FieldDescriptor, messages: &[MessageDescriptor]) -> Option<Self> {
        let value = match field.kind() {
            Kind::Bool => Value::Flag,
            Kind::Int32 | Kind::Uint32 => Value::Small,
            Kind::Int64 => Value::Large,
            Kind::String => Value::Text,
            Kind::Bytes => Value::Bytes,
            Kind::Enum(names) => {
                let last = names.values().map(|value| value.number()).max()?;
                Value::Enum(
                    (0..=last)
                        .map(|number| Some(format!("\"{}\"", names.get_value(number)?.name())))
                        .collect(),
                )
            }
            Kind::Message(time) if time.full_name() == "google.protobuf.Timestamp" => Value::Time,
            Kind::Message(inner) if !field.is_map() => {
                Value::Message(Form(messages.iter().position(|known| *known == inner)?))
            }
            _ => return None,
        };
        let opening =
            format!("\"{}\":{}", field.json_name(), if field.is_list() { "[" } else { "" });
        Some(Self { opening, is_list: field.is_list(), value })
    }
}

impl Value {
    fn write(&self, encoded: &mut &[u8], out: &mut Vec<u8>) -> Written {
        match self {
            Self::Flag => write!(out, "{}", decode_varint(encoded)? != 0)?,
            Self::Small => write!(out, "{}", decode_varint(encoded)?.cast_signed())?,
            Self::Large => write!(out, "\"{}\"", decode_varint(encoded)?.cast_signed())?,
            Self::Enum(names) => {
                let number = decode_varint(encoded)?;
                match names.get(usize::try_from(number).unwrap_or(usize::MAX)) {
                    Some(Some(name)) => out.extend_from_slice(name.as_bytes()),
                    _ => write!(out, "{}", number.cast_signed())?,
                }
            }
            Self::Text => {
                let text = str::from_utf8(std::mem::take(encoded))?;
                if text.is_ascii() && !text.contains('\x7f') {
                    serde_json::to_writer(out, text)?;
                } else {
                    out.extend_from_slice(visible::json(&serde_json::to_string(text)?).as_bytes());
                }
            }
            Self::Bytes => {
                out.push(b'"');
                let mut encoder = EncoderWriter::new(out, &STANDARD);
                encoder.write_all(std::mem::take(encoded))?;
                encoder.finish()?.push(b'"');
            }
            Self::Time => write!(out, "\"{}\"", Timestamp::decode(std::mem::take(encoded))?)?,
            Self::Message(form) => form.write(std::mem::take(encoded), out)?,
        }
        Ok(())
    }
}

/// One field's value, without its key or length.
fn take<'a>(
    wire: WireType,
    encoded: &mut &'a [u8],
) -> std::result::Result<&'a [u8], Box<dyn std::error::Error>> {
    let length = match wire {
        WireType::Varint => encoded.iter().take_while(|byte| **byte >= 0x80).count() + 1,
        WireType::LengthDelimited => decode_varint(encoded)?.try_into()?,
        WireType::SixtyFourBit => 8,
        WireType::ThirtyTwoBit => 4,
        WireType::StartGroup | WireType::EndGroup => return Err("it has a group".into()),
    };
    Ok(encoded.split_off(..length).ok_or("it is cut short")?)
}

#[cfg(test)]
mod tests {
    use prost_reflect::Value as Dynamic;

    use super::*;

    fn filled(message: &MessageDescriptor) -> DynamicMessage {
        let mut filled = DynamicMessage::new(message.clone());
        for field in message.fields() {
            let value = match field.kind() {
                Kind::Bool => Dynamic::Bool(true),
                Kind::Int32 => {
                    Dynamic::I32(if message.name() == "Timestamp" { 120_000 } else { -7 })
                }
                Kind::Uint32 => Dynamic::U32(u32::MAX),
                Kind::Int64 => Dynamic::I64(1 << 33),
                Kind::String => Dynamic::String("\"é\n\u{202e}".into()),
                Kind::Bytes => Dynamic::Bytes(vec![251, 255, 0, 1].into()),
                Kind::Enum(_) => Dynamic::EnumNumber(if field.number() % 2 == 0 { 1 } else { 999 }),
                // A line holds receipts, which hold lines.
                Kind::Message(inner) if field.name() == "erasures" => {
                    Dynamic::Message(DynamicMessage::new(inner))
                }
                Kind::Message(inner) => Dynamic::Message(self::filled(&inner)),
                other => panic!("{other:?} is not written, and {} has it", field.full_name()),
            };
            filled.set_field(
                &field,
                if field.is_list() { Dynamic::List(vec![value; 2]) } else { value },
            );
        }
        filled
    }

    #[test]
    fn every_field_of_every_message_is_written_as_the_standard_mapping_has_it() {
        for (place, (message, _)) in SHAPES.iter().enumerate() {
            let message = filled(message);
            let json = Form(place).to_string(&message.encode_to_vec()).unwrap();
            assert_eq!(
                serde_json::from_str::<serde_json::Value>(&json).unwrap(),
                serde_json::to_value(&message).unwrap()
            );
        }
    }

    #[test]
    fn a_field_that_is_there_twice_is_refused() {
        assert!(Form::of("Money").unwrap().write(b"\x0a\x011\x0a\x012", &mut Vec::new()).is_err());
    }
}
