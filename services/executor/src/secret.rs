//! Credentials. One has no `Debug` or `Display`, so it cannot be printed by accident.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use aho_corasick::{AhoCorasick, MatchKind};
use base64::{
    Engine,
    prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD},
};
use http::HeaderValue;
use outlay_api::{Refusal, Result};
use serde::Deserialize;

/// A shorter one would turn up by chance in responses, and be redacted there.
const BYTES_MIN: usize = 8;
const REDACTED: &[u8] = b"[redacted]";

/// Where a secret is. An error about one never repeats what the file says, which may be the secret.
#[derive(Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "write where the secret is, as { env: NAME } or { file: PATH }"
)]
pub enum Source {
    Environment { env: String },
    File { file: PathBuf },
}

pub struct Secret {
    text: String,
    spellings: AhoCorasick,
}

impl Source {
    /// A file's path is relative to `folder`.
    pub fn read(&self, field: &str, folder: &Path) -> Result<Secret> {
        let text = match self {
            Self::Environment { env } => {
                env::var(env).map_err(|_| "its environment variable is not set".into())
            }
            Self::File { file } => fs::read_to_string(folder.join(file))
                .map_err(|error| format!("cannot read its file: {error}")),
        };
        Secret::new(field, text.map_err(|problem| Refusal::invalid(field, problem))?.trim())
    }
}

impl Secret {
    fn new(field: &str, text: &str) -> Result<Self> {
        if text.len() < BYTES_MIN || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Refusal::invalid(
                field,
                "it must be 8 or more ASCII characters, with no spaces",
            ));
        }
        let spellings = AhoCorasick::builder()
            .ascii_case_insensitive(true)
            .match_kind(MatchKind::LeftmostLongest)
            .build(spellings(text));
        Ok(Self { text: text.into(), spellings: spellings.map_err(Refusal::internal)? })
    }

    pub fn expose(&self) -> &str {
        &self.text
    }

    /// A header's value: `template`, with the secret in place of `{secret}`.
    pub fn header(&self, template: &str) -> Result<HeaderValue> {
        let value = HeaderValue::from_str(&template.replace("{secret}", &self.text));
        let mut value =
            value.map_err(|_| Refusal::invalid("header", "it has a control character"))?;
        value.set_sensitive(true);
        Ok(value)
    }

    pub fn redact(&self, bytes: &[u8]) -> Vec<u8> {
        self.spellings.replace_all_bytes(bytes, &vec![REDACTED; self.spellings.patterns_len()])
    }
}

/// The ways in which a server may echo a text: plain, hex, base64, or escaped for JSON, a URL or HTML.
fn spellings(text: &str) -> Vec<String> {
    let json = text.replace('\\', r"\\").replace('"', "\\\"");
    let escape = |base: &str, letters: &str, spell: fn(u32) -> String| -> String {
        base.chars()
            .map(
                |letter| {
                    if letters.contains(letter) { spell(letter.into()) } else { letter.into() }
                },
            )
            .collect()
    };
    let url: String = form_urlencoded::byte_serialize(text.as_bytes()).collect();
    let mut spellings = vec![
        text.into(),
        hex::encode(text),
        json.replace('/', r"\/"),
        text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;"),
        url.replace("%2F", "/"),
        url.replace("%7E", "~"),
    ];
    // What the JSON writers of Go, .NET and Gson escape.
    for letters in ["<>&", "<>&'+`", "<>&'="] {
        spellings.push(escape(&json, letters, |code| format!("\\u{code:04x}")));
    }
    // Inside longer base64, the text starts at one of three offsets, and its edges mix with its neighbours.
    for (offset, mixed) in [(0, 0), (1, 2), (2, 3)] {
        let shifted = " ".repeat(offset) + text;
        for engine in [&BASE64_STANDARD_NO_PAD, &BASE64_URL_SAFE_NO_PAD] {
            spellings.push(engine.encode(&shifted)[mixed..shifted.len() * 4 / 3].into());
        }
    }
    spellings.extend([json, url]);
    spellings
}

#[cfg(test)]
mod tests {
    use base64::{Engine, prelude::BASE64_STANDARD};

    #[test]
    fn an_echo_is_redacted_however_it_is_spelt() {
        let secret = super::Secret::new("secret", "k3y/A+b=Zq9x").unwrap();
        let redact = |text: &str| String::from_utf8(secret.redact(text.as_bytes())).unwrap();
        for echo in [
            "k3y/A+b=Zq9x",
            "K3Y/A+B=ZQ9X",
            r"k3y\/A+b=Zq9x",
            r"k3y/A\u002Bb=Zq9x",
            "k3y%2fA%2bb%3dZq9x",
        ] {
            assert_eq!(redact(&format!("<{echo}> {echo}")), "<[redacted]> [redacted]");
        }
        for before in ["", "a", "ab", "Bearer "] {
            let left = redact(&BASE64_STANDARD.encode(format!("{before}k3y/A+b=Zq9x\n")));
            assert!(left.contains("[redacted]") && left.len() <= 24, "{left}");
        }
        assert_eq!(redact("k3y/A is no secret"), "k3y/A is no secret");
    }
}
