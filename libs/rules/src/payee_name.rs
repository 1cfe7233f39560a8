//! When two names are the same payee's, and when they only look it.

use outlay_api::{Refusal, Result};
use unicode_normalization::UnicodeNormalization;
use unicode_security::skeleton;

use crate::text::{self, quoted};

/// A name in lower case with single spaces, by which caps, filters and history know its payee.
pub fn key(name: &str) -> String {
    fold(name, Some(' '))
}

/// What all spellings of a name have in common: case and spacing do not matter.
pub(crate) fn spelling(name: &str) -> String {
    fold(name, None)
}

/// What names that look alike have in common (Unicode's confusables). There are two, because a
/// capital I looks like an l, and a small i does not.
pub(crate) fn looks(name: &str) -> [String; 2] {
    [name, &name.to_lowercase()].map(|name| {
        let plain = name.nfkc().collect::<String>();
        let folded = skeleton(&plain).flat_map(char::to_lowercase).collect::<String>();
        skeleton(&folded).filter(|letter| !letter.is_whitespace()).collect()
    })
}

/// A name to list. It may not hide characters, except the joiners that some scripts are written with.
pub(crate) fn listable<'a>(field: &str, name: &'a str) -> Result<&'a str> {
    let name = text::line(field, name)?;
    let is_hidden = |letter: char| {
        skeleton(&letter.to_string()).next().is_none()
            && !matches!(letter, '\u{200c}' | '\u{200d}' | '\u{fe0f}')
    };
    if !name.is_ascii() && name.chars().any(is_hidden) {
        return Err(Refusal::invalid(
            field,
            format!("{} has an invisible character; type it again", quoted(name)),
        ));
    }
    Ok(name)
}

fn fold(name: &str, between_words: Option<char>) -> String {
    let mut folded = String::with_capacity(name.len());
    for word in name.split_whitespace() {
        folded.extend(between_words.filter(|_| !folded.is_empty()));
        folded.push_str(word);
    }
    folded.make_ascii_lowercase();
    if folded.is_ascii() { folded } else { folded.to_lowercase().nfc().collect() }
}
