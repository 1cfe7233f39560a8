//! Money is a decimal string and a currency on the wire, and an integer of millionths inside.

use iso_currency::Currency;
use outlay_api::{
    Refusal, Result,
    v1::{Money, Quantity},
};

use crate::text::quoted;

/// Millionths of a unit.
pub type Millionths = i64;

const DECIMALS: usize = 6;
pub const UNIT: Millionths = 1_000_000;
/// 10^12 units. Several such amounts still add up inside an `i64`.
pub const AMOUNT_MAX: Millionths = 1_000_000_000_000 * UNIT;

/// A spend is for a few kinds of thing at most, and each is a word.
const QUANTITIES_MAX: usize = 16;
const UNIT_NAME_BYTES_MAX: usize = 32;

/// Reads a decimal exactly. `field` names it in the error.
pub fn parse(field: &str, text: &str) -> Result<Millionths> {
    let text = text.trim();
    let point = text.bytes().position(|byte| byte == b'.').unwrap_or(text.len());
    let whole = &text.as_bytes()[..point];
    let fraction = text.as_bytes().get(point + 1..).unwrap_or_default();
    let (fraction, finer) = fraction.split_at(fraction.len().min(DECIMALS));
    let digits = || whole.iter().chain(fraction);
    let problem = if text.is_empty() {
        return Err(Refusal::invalid(field, "it is empty; write a decimal such as 4.50"));
    } else if text == "." || !digits().chain(finer).all(u8::is_ascii_digit) {
        misspelling(text)
    } else if finer.iter().any(|&digit| digit != b'0') {
        "has more than 6 decimals; round it first, as Outlay never does"
    } else {
        let amount =
            digits().chain(&[b'0'; DECIMALS][fraction.len()..]).try_fold(0_i64, |sum, digit| {
                sum.checked_mul(10)?.checked_add(i64::from(digit - b'0'))
            });
        match amount {
            Some(amount) if amount <= AMOUNT_MAX => return Ok(amount),
            _ => "is too large; the most is 1000000000000",
        }
    };
    Err(Refusal::invalid(field, format!("{} {problem}", quoted(text))))
}

fn misspelling(text: &str) -> &'static str {
    if text.starts_with('-') {
        "is negative; write an amount of zero or more"
    } else if text.contains(',') {
        "is ambiguous; leave out thousands separators and use a point for decimals, as in 1000 or 1.50"
    } else {
        "is not a plain decimal; write digits and a point, as in 4.50"
    }
}

/// Reads a cost that another service states, which may be finer than a millionth.
pub fn parse_rounding_up(text: &str) -> Option<Millionths> {
    let text = text.trim();
    let end = text.find('.').map_or(text.len(), |point| text.len().min(point + 1 + DECIMALS));
    let (kept, rest) = text.split_at_checked(end)?;
    let amount = parse("cost", kept).ok()? + i64::from(rest.bytes().any(|digit| digit != b'0'));
    (amount <= AMOUNT_MAX && rest.bytes().all(|byte| byte.is_ascii_digit())).then_some(amount)
}

/// Reads the code of a currency or unit, in any case. The policy says whether it is a known one.
pub fn currency(field: &str, text: &str) -> Result<String> {
    let code = text.trim().to_ascii_uppercase();
    if !is_unit_name(&code) {
        return Err(unknown_currency(field, text));
    }
    Ok(code)
}

pub(crate) fn unknown_currency(field: &str, text: &str) -> Refusal {
    let cure =
        "use an ISO 4217 code such as USD, or a word that the policy or plan lists under `units`";
    Refusal::invalid(field, format!("{} is not a currency; {cure}", quoted(text)))
}

/// Reads a caller's quantities, into the one spelling and order that are stored and compared.
pub(crate) fn read_quantities(asked: &[Quantity]) -> Result<Vec<Quantity>> {
    let mut quantities = asked
        .iter()
        .map(|Quantity { value, name }| quantity("quantities", value, name))
        .collect::<Result<Vec<_>>>()?;
    quantities.sort_by(|one, other| one.name.cmp(&other.name));
    quantities.dedup_by(|one, other| one.name == other.name);
    if quantities.len() != asked.len() || asked.len() > QUANTITIES_MAX {
        return Err(Refusal::invalid(
            "quantities",
            format!("give at most {QUANTITIES_MAX}, each name once"),
        ));
    }
    Ok(quantities)
}

/// Reads a quantity as a file spells it: "2000 pieces".
pub(crate) fn parse_quantity(field: &str, text: &str) -> Result<Quantity> {
    let problem = || {
        Refusal::invalid(
            field,
            format!("{} must be a number, then a name: 2000 pieces", quoted(text)),
        )
    };
    let (value, name) = text.trim().rsplit_once(char::is_whitespace).ok_or_else(problem)?;
    quantity(field, value, name)
}

fn quantity(field: &str, value: &str, name: &str) -> Result<Quantity> {
    let name = name.trim().to_ascii_lowercase();
    if !is_unit_name(&name) {
        return Err(Refusal::invalid(
            field,
            format!("{} is not a name; use a word such as pieces", quoted(&name)),
        ));
    }
    Ok(Quantity { value: decimal(parse(field, value)?.into(), ""), name })
}

fn is_unit_name(name: &str) -> bool {
    let is_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_word
        && name.len() <= UNIT_NAME_BYTES_MAX
        && name.starts_with(|letter: char| letter.is_ascii_alphabetic())
}

/// Reads a caller's sum, into the one spelling that is stored and compared.
pub fn read(field: &str, sum: Option<&Money>) -> Result<Money> {
    let sum =
        sum.ok_or_else(|| Refusal::invalid(field, "it is missing; give a value and a currency"))?;
    Ok(money(parse(field, &sum.value)?, currency("currency", &sum.currency)?))
}

/// Reads a sum as a policy file spells it: "5.00 USD".
pub fn parse_with_currency(field: &str, text: &str) -> Result<Money> {
    let Some((value, code)) = text.trim().rsplit_once(char::is_whitespace) else {
        let problem = format!("{} must be an amount, then a currency: 5.00 USD", quoted(text));
        return Err(Refusal::invalid(field, problem));
    };
    Ok(money(parse(field, value)?, currency(field, code)?))
}

/// The millionths in a sum that Outlay itself wrote.
pub fn amount(money: Option<&Money>) -> Result<Millionths> {
    let money = money.ok_or_else(|| Refusal::internal("a stored amount is missing"))?;
    parse("a stored amount", &money.value).map_err(Refusal::internal)
}

pub fn money(amount: Millionths, currency: String) -> Money {
    Money { value: decimal(amount.into(), &currency), currency }
}

/// Writes at least the currency's own decimals, and more only where they are not zero.
pub fn decimal(amount: i128, currency: &str) -> String {
    let usual = Currency::from_code(currency).and_then(Currency::exponent).map_or(0, usize::from);
    let (sign, unit) = (if amount < 0 { "-" } else { "" }, i128::from(UNIT));
    let mut text = format!("{sign}{}.{:06}", (amount / unit).abs(), (amount % unit).abs());
    let point = text.len() - DECIMALS - 1;
    let decimals = text[point + 1..].trim_end_matches('0').len().max(usual);
    text.truncate(if decimals == 0 { point } else { point + 1 + decimals });
    text
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn amounts_are_exact() {
        for (text, millionths) in [
            ("0", 0),
            ("0.07", 70_000),
            (".5", 500_000),
            (" 4.50 ", 4_500_000),
            ("1.2750000000", 1_275_000),
            ("400000000000.000003", 400_000_000_000_000_003),
            ("1000000000000", AMOUNT_MAX),
        ] {
            assert_eq!(parse("amount", text), Ok(millionths), "{text}");
        }
    }

    #[test]
    fn a_bad_amount_is_refused_with_its_cause() {
        for (text, cause) in [
            ("", "empty"),
            ("-3", "negative"),
            ("1,000", "ambiguous"),
            ("4,50", "ambiguous"),
            ("NaN", "plain decimal"),
            ("1e400", "plain decimal"),
            ("$5", "plain decimal"),
            ("1 000", "plain decimal"),
            ("1.000.000", "plain decimal"),
            (".", "plain decimal"),
            ("٣", "plain decimal"),
            ("0.0000001", "6 decimals"),
            ("1000000000000.000001", "too large"),
            ("99999999999999999999999999", "too large"),
        ] {
            let message = parse("amount", text).unwrap_err().message;
            assert!(message.starts_with("amount: ") && message.contains(cause), "{message}");
        }
    }

    #[test]
    fn each_currency_is_written_with_its_own_decimals() {
        assert_eq!(decimal(4_500_000, "USD"), "4.50");
        assert_eq!(decimal(1, "USD"), "0.000001");
        assert_eq!(decimal(4_300_000_000, "JPY"), "4300");
        assert_eq!(decimal(1_200_000, "KWD"), "1.200");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn writing_then_reading_changes_nothing(amount in 0..=AMOUNT_MAX, code in "USD|JPY|KWD") {
            prop_assert_eq!(parse("amount", &decimal(amount.into(), &code)), Ok(amount));
        }
    }
}
