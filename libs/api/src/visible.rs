//! Showing text that someone else wrote, so that it cannot steer a terminal or hide anything.

/// Spells out control, direction and other invisible characters.
pub fn text(text: &str) -> String {
    escape(text, is_hidden)
}

pub fn is_hidden(letter: char) -> bool {
    // After a letter, `escape_debug` leaves accents alone and escapes only what cannot be seen.
    letter.is_control() || (!letter.is_ascii() && format!("a{letter}").escape_debug().count() > 2)
}

pub fn escape(text: &str, must: impl Fn(char) -> bool) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        if must(letter) { shown.extend(letter.escape_default()) } else { shown.push(letter) }
    }
    shown
}

/// The same JSON, with an escape for each hidden character that JSON allows to stand as it is.
pub fn json(json: &str) -> String {
    let mut shown = String::with_capacity(json.len());
    for letter in json.chars() {
        if is_hidden(letter) {
            shown.extend(
                letter.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")),
            );
        } else {
            shown.push(letter);
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    #[test]
    fn hidden_characters_are_spelt_out_and_real_text_is_kept() {
        assert_eq!(
            super::text("a\x1b[2J\nb\u{202e}c\u{200b}\u{9b}"),
            r"a\u{1b}[2J\nb\u{202e}c\u{200b}\u{9b}"
        );
        assert_eq!(super::json("\"é\u{9b}\u{e0041}\""), r#""é\u009b\udb40\udc41""#);
        let real = "Café \"Ñandú\" 東京 नमस्ते C:\\x";
        assert_eq!(super::text(real), real);
    }
}
