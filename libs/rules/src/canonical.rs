//! Canonical JSON (RFC 8785), so that two spellings of one action are the same text.
//!
//! JSON that the canonical form would silently change is refused: a repeated key, or a number that
//! a double cannot hold.

use std::{borrow::Cow, fmt, ops::Range};

use outlay_api::{Refusal, Result};
use serde::{
    Deserialize, Serialize,
    de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor},
};
use serde_json::Value;

use crate::text::{bounded, quoted};

/// Any decimal with this many digits survives the trip through a double.
const SAFE_DIGITS: usize = 15;

/// The canonical form of `text`. No text stays no text.
pub(crate) fn json(field: &str, text: &str, bytes_max: usize) -> Result<String> {
    if bounded(field, text, bytes_max)?.trim().is_empty() {
        return Ok(String::new());
    }
    let written = write(text)
        .map_err(|error| Refusal::invalid(field, format!("it is not valid JSON: {error}")))?;
    let mut doubtful = written.has_inexact_number.then(|| numbers(text)).into_iter().flatten();
    if let Some(number) = doubtful.find(|number| !survives_a_double(number)) {
        let problem =
            format!("the number {} has too many digits; send it as a string", quoted(number));
        return Err(Refusal::invalid(field, problem));
    }
    String::from_utf8(written.text).map_err(Refusal::internal)
}

/// JSON in which no object repeats a key, so that every reader sees the same.
pub fn value(text: &str) -> serde_json::Result<Value> {
    write(text).and_then(|_| serde_json::from_str(text))
}

/// Writes as it reads. Building a value first would take a fifth of the policy service's time.
fn write(text: &str) -> serde_json::Result<Writer> {
    let mut writer = Writer { text: Vec::with_capacity(2 * text.len()), has_inexact_number: false };
    let mut reader = serde_json::Deserializer::from_str(text);
    (&mut writer).deserialize(&mut reader)?;
    reader.end().map(|()| writer)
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
            .is_ok_and(|double| digits(ryu_js::Buffer::new().format(double)) == digits(number))
}

struct Writer {
    text: Vec<u8>,
    /// Whether a number may have lost digits as it was read.
    has_inexact_number: bool,
}

#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl Writer {
    fn scalar<E: de::Error>(&mut self, scalar: impl Serialize) -> Result<(), E> {
        serde_json::to_writer(&mut self.text, &scalar).map_err(E::custom)
    }

    /// Ends a list in which each item has a comma after it.
    fn close(&mut self, bracket: u8) {
        self.text.pop_if(|last| *last == b',');
        self.text.push(bracket);
    }
}

impl<'de> DeserializeSeed<'de> for &mut Writer {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<(), D::Error> {
        reader.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Writer {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("JSON")
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        self.scalar(())
    }

    fn visit_bool<E: de::Error>(self, flag: bool) -> Result<(), E> {
        self.scalar(flag)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        self.scalar(text)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<(), E> {
        self.text.extend((number < 0).then_some(b'-'));
        self.visit_u64(number.unsigned_abs())
    }

    // A whole number that a double holds is written as the double would be.
    fn visit_u64<E: de::Error>(self, number: u64) -> Result<(), E> {
        self.has_inexact_number |= number >= 1 << f64::MANTISSA_DIGITS;
        self.scalar(number)
    }

    fn visit_f64<E>(self, number: f64) -> Result<(), E> {
        self.has_inexact_number = true;
        self.text.extend(ryu_js::Buffer::new().format(number).bytes());
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        self.text.push(b'[');
        while items.next_element_seed(&mut *self)?.is_some() {
            self.text.push(b',');
        }
        self.close(b']');
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut pairs: A) -> Result<(), A::Error> {
        self.text.push(b'{');
        let (first, mut members) = (self.text.len(), Vec::<(_, Range<usize>)>::with_capacity(8));
        while let Some(Key(key)) = pairs.next_key()? {
            let start = self.text.len();
            self.scalar::<A::Error>(&key)?;
            self.text.push(b':');
            pairs.next_value_seed(&mut *self)?;
            self.text.push(b',');
            members.push((key, start..self.text.len()));
        }
        members
            .sort_unstable_by(|(one, _), (other, _)| one.encode_utf16().cmp(other.encode_utf16()));
        if let Some([(key, _), _]) = members.array_windows().find(|[one, next]| one.0 == next.0) {
            return Err(de::Error::custom(format!("the key {} is repeated", quoted(key))));
        }
        let unsorted = first..self.text.len();
        members.into_iter().for_each(|(_, member)| self.text.extend_from_within(member));
        self.text.drain(unsorted);
        self.close(b'}');
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::Value;

    fn values() -> impl Strategy<Value = Value> {
        let text = || "(?s).{0,3}|[\u{e000}\u{10000}\",a]{1,2}";
        let whole = prop_oneof![
            -(1_i64 << 53)..1 << 53,
            (-999_i64..999, 0_u32..16).prop_map(|(digits, zeros)| digits * 10_i64.pow(zeros))
        ];
        let scalar = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            whole.prop_map(Value::from),
            any::<f64>().prop_map(Value::from),
            text().prop_map(Value::from)
        ];
        scalar.prop_recursive(3, 30, 5, move |inner| {
            let members = prop::collection::vec((text(), inner.clone()), 0..5);
            prop_oneof![
                prop::collection::vec(inner, 0..5).prop_map(Value::from),
                members.prop_map(Value::from_iter)
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(8785), failure_persistence: None, ..Default::default() })]

        #[test]
        fn it_agrees_with_an_independent_implementation(value in values()) {
            let theirs = serde_json_canonicalizer::to_string(&value).unwrap();
            prop_assert_eq!(super::json("arguments", &format!("{value:#}"), usize::MAX).unwrap(), theirs);
        }
    }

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
        for text in [
            "[0.30000000000000004,9007199254740991,857075427718336.2]",
            r#"["\"9007199254740993",false]"#,
        ] {
            assert_eq!(canonical(text).unwrap(), text);
        }
    }
}
