//! Canonical JSON (RFC 8785), so that two spellings of one action are the same text.
//!
//! JSON that the canonical form would silently change is refused: a repeated key, or a number that
//! a double cannot hold.

use std::fmt;

use outlay_api::{Refusal, Result};
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use crate::text::{bounded, quoted};

/// Any decimal with this many digits survives the trip through a double.
const SAFE_DIGITS: usize = 15;

/// The canonical form of `text`. No text stays no text.
pub(crate) fn json(field: &str, text: &str, bytes_max: usize) -> Result<String> {
    if bounded(field, text, bytes_max)?.trim().is_empty() {
        return Ok(String::new());
    }
    let value = value(text)
        .map_err(|error| Refusal::invalid(field, format!("it is not valid JSON: {error}")))?;
    if let Some(number) = numbers(text).find(|number| !survives_a_double(number)) {
        let problem =
            format!("the number {} has too many digits; send it as a string", quoted(number));
        return Err(Refusal::invalid(field, problem));
    }
    serde_json_canonicalizer::to_string(&value).map_err(|error| Refusal::invalid(field, error))
}

/// JSON in which no object repeats a key, so that every reader sees the same.
pub fn value(text: &str) -> serde_json::Result<Value> {
    serde_json::from_str(text).map(|Unambiguous(value)| value)
}

/// The number literals in valid JSON.
fn numbers(json: &str) -> impl Iterator<Item = &str> {
    let (mut in_string, mut escaped) = (false, false);
    json.split(move |letter: char| {
        let outside = !in_string;
        in_string ^= letter == '"' && !escaped;
        escaped = in_string && letter == '\\' && !escaped;
        !(outside && (letter.is_ascii_digit() || "+-.eE".contains(letter)))
    })
    .filter(|token| token.contains(|letter: char| letter.is_ascii_digit()))
}

fn survives_a_double(number: &str) -> bool {
    let digits = |number: &str| {
        let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
        mantissa.replace(['-', '.'], "").trim_matches('0').to_owned()
    };
    (number.len() <= SAFE_DIGITS && !number.contains(['e', 'E']))
        || number
            .parse::<f64>()
            .is_ok_and(|double| digits(&format!("{double:e}")) == digits(number))
}

/// A JSON value in which no object repeats a key.
struct Unambiguous(Value);

impl<'de> Deserialize<'de> for Unambiguous {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        reader.deserialize_any(ValueVisitor).map(Self)
    }
}

struct ValueVisitor;

macro_rules! scalars {
    ($($visit:ident($kind:ty)),*) => {
        $(fn $visit<E>(self, scalar: $kind) -> Result<Value, E> { Ok(scalar.into()) })*
    };
}

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("JSON")
    }

    scalars!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let mut array = Vec::new();
        while let Some(Unambiguous(item)) = items.next_element()? {
            array.push(item);
        }
        Ok(array.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut pairs: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some((key, Unambiguous(value))) = pairs.next_entry::<String, _>()? {
            if object.contains_key(&key) {
                return Err(de::Error::custom(format!("the key {} is repeated", quoted(&key))));
            }
            object.insert(key, value);
        }
        Ok(object.into())
    }
}

#[cfg(test)]
mod tests {
    fn canonical(text: &str) -> Result<String, String> {
        super::json("arguments", text, 1000).map_err(|refusal| refusal.message)
    }

    #[test]
    fn order_and_spacing_change_nothing_but_structure_does() {
        assert_eq!(canonical(r#"{ "b": 1.50, "a": [true] }"#).unwrap(), r#"{"a":[true],"b":1.5}"#);
        assert_ne!(canonical(r#"["pen,ink"]"#), canonical(r#"["pen","ink"]"#));
    }

    #[test]
    fn what_canonical_form_would_change_is_refused() {
        for (text, cause) in [
            (r#"{"to":{"a":1,"a":2}}"#, "repeated"),
            ("[9007199254740993]", "too many digits"),
            (r#"{"a\\":0.1000000000000000000001}"#, "too many digits"),
            ("1e-400", "too many digits"),
            ("1e400", "not valid JSON"),
            ("{'a': 1}", "not valid JSON"),
            ("{} {}", "not valid JSON"),
        ] {
            assert!(canonical(text).unwrap_err().contains(cause), "{text}");
        }
    }

    #[test]
    fn long_numbers_pass_when_exact_or_inside_strings() {
        for text in ["[0.30000000000000004,9007199254740991]", r#"["\"9007199254740993",false]"#] {
            assert_eq!(canonical(text).unwrap(), text);
        }
    }
}
