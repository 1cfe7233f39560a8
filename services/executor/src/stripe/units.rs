//! Stripe's minor units, which differ from ISO 4217's: MGA has none, and ISK and UGX have two.

use outlay_api::{Refusal, Result, v1::Money};
use outlay_rules::money::{self, AMOUNT_MAX, Millionths, UNIT};

const NO_DECIMALS: [&str; 15] = [
    "BIF", "CLP", "DJF", "GNF", "JPY", "KMF", "KRW", "MGA", "PYG", "RWF", "VND", "VUV", "XAF",
    "XOF", "XPF",
];
const THREE_DECIMALS: [&str; 5] = ["BHD", "JOD", "KWD", "OMR", "TND"];

/// The size of an amount, whatever its sign.
pub fn millionths(minor: i64, currency: &str) -> Result<Millionths> {
    let amount = minor.checked_mul(minor_unit(currency)).and_then(i64::checked_abs);
    amount
        .filter(|&amount| amount <= AMOUNT_MAX)
        .ok_or_else(|| Refusal::invalid("amount", "it is too large"))
}

pub fn from_minor(minor: i64, currency: &str) -> Result<Money> {
    Ok(money::money(millionths(minor, currency)?, currency.to_ascii_uppercase()))
}

pub fn to_minor(sum: &Money) -> Result<i64> {
    let (amount, unit) = (money::amount(Some(sum))?, minor_unit(&sum.currency));
    if amount == 0 || amount % unit != 0 {
        let step = money::money(unit, sum.currency.clone());
        return Err(Refusal::invalid(
            "amount",
            format!("it must be above zero, in steps of {step}"),
        ));
    }
    Ok(amount / unit)
}

fn minor_unit(currency: &str) -> Millionths {
    match currency.to_ascii_uppercase().as_str() {
        code if NO_DECIMALS.contains(&code) => UNIT,
        code if THREE_DECIMALS.contains(&code) => UNIT / 1000,
        _ => UNIT / 100,
    }
}

#[cfg(test)]
mod tests {
    use outlay_rules::money;

    #[test]
    fn each_currency_has_stripes_own_minor_unit() {
        for (minor, sum) in [
            (450, "4.50 USD"),
            (4300, "4300 JPY"),
            (1275, "1.275 KWD"),
            (500, "5 ISK"),
            (500, "5 UGX"),
            (500, "500 MGA"),
            (1045, "10.45 HUF"),
        ] {
            let sum = money::parse_with_currency("sum", sum).unwrap();
            assert_eq!(super::from_minor(-minor, &sum.currency.to_lowercase()).unwrap(), sum);
            assert_eq!(super::to_minor(&sum).unwrap(), minor);
        }
        for sum in ["0 USD", "1.005 USD", "0.5 JPY"] {
            assert!(
                super::to_minor(&money::parse_with_currency("sum", sum).unwrap()).is_err(),
                "{sum}"
            );
        }
        assert!(super::from_minor(i64::MIN, "usd").is_err());
    }
}
