//! Destinations: case, spacing and an IBAN's grouping do not matter, and its checksum does.

use iban::{Iban, ParseIbanError};
use outlay_api::{Refusal, Result};

use crate::text::{self, quoted};

/// A destination as it is stored: an IBAN in its electronic form, and anything else as it was given.
pub fn read(field: &str, text: &str) -> Result<String> {
    let text = text::optional_line(field, text)?;
    let Some(iban) = meant_as_iban(text) else { return Ok(text.into()) };
    match iban.parse::<Iban>() {
        Ok(_) => Ok(iban),
        Err(_) => Err(Refusal::invalid(
            field,
            format!(
                "{} is not a valid IBAN: its checksum or length is wrong; check it",
                quoted(text)
            ),
        )),
    }
}

pub fn is_iban(destination: &str) -> bool {
    destination.parse::<Iban>().is_ok()
}

/// Whether two destinations that have been read are the same.
pub fn same(one: &str, other: &str) -> bool {
    one == other || key(one) == key(other)
}

pub(crate) fn key(destination: &str) -> String {
    destination
        .chars()
        .filter(|letter| !letter.is_whitespace())
        .map(|letter| letter.to_ascii_lowercase())
        .collect()
}

/// The text without its grouping, if it has an IBAN's shape and a country that uses them.
fn meant_as_iban(text: &str) -> Option<String> {
    let compact: String = text
        .chars()
        .filter(|letter| !letter.is_whitespace() && !matches!(letter, '-' | '.'))
        .collect();
    let compact = compact.to_ascii_uppercase();
    let compact =
        compact.strip_prefix("IBAN").map_or(&*compact, |rest| rest.trim_start_matches(':'));
    let (country, rest) = compact.split_at_checked(2)?;
    let (check_digits, account) = rest.split_at_checked(2)?;
    // An id in hex can begin like a German or Belgian IBAN, whose accounts have no letters.
    let is_hex_id = compact.chars().all(|letter| letter.is_ascii_hexdigit())
        && account.contains(char::is_alphabetic);
    if account.len() < 10 || check_digits.parse::<u8>().is_err() || is_hex_id {
        return None;
    }
    // The library tells whether it knows a country only once the checksum is right.
    let digits =
        account.chars().chain(country.chars()).chain(['0'; 2]).map(|letter| letter.to_digit(36));
    let remainder = digits
        .into_iter()
        .try_fold(0, |sum, digit| Some((sum * if digit? < 10 { 10 } else { 100 } + digit?) % 97))?;
    let repaired = format!("{country}{:02}{account}", 98 - remainder).parse::<Iban>();
    matches!(repaired, Ok(_) | Err(ParseIbanError::InvalidBban(_))).then(|| compact.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_iban_has_one_form_and_must_add_up() {
        for text in [
            "DE89370400440532013000",
            "de89 3704 0044 0532 0130 00",
            "IBAN: DE89-3704-0044-0532-0130-00",
        ] {
            assert_eq!(read("to", text).unwrap(), "DE89370400440532013000");
        }
        for text in [
            "DE89370400440532013001",
            "DE8937040044053201300",
            "GB33BUKB20201555555556",
            "DE89.3704.0044.0532.0130.01",
        ] {
            assert!(read("to", text).unwrap_err().message.contains("checksum"), "{text}");
        }
        for text in [
            "acct_1Nv0FGQ9RKHgCVdK",
            "de12ab34cd56ef78ab90cd12ef34ab56",
            "ZZ12345678901234567",
            "https://shop.example",
            "Zoë 12",
        ] {
            assert_eq!(read("to", text).unwrap(), text);
        }
    }
}
