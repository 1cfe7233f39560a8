//! The `Stripe-Signature` header.

use hmac::{Hmac, KeyInit, Mac};
use outlay_api::{
    Refusal, Result,
    time::{Micros, SECOND},
};
use sha2::Sha256;

/// As in Stripe's own libraries.
pub const TOLERANCE_SECONDS: u64 = 300;

pub fn verify<'a>(
    header: &str,
    body: &[u8],
    mut secrets: impl Iterator<Item = &'a str>,
    now: Micros,
) -> Result<()> {
    let refuse = |problem| Refusal::invalid("Stripe-Signature", problem);
    let values = |name| header.split(',').filter_map(move |item| item.trim().strip_prefix(name));
    let time = values("t=").next().and_then(|time| time.parse::<i64>().ok());
    let time = time.ok_or_else(|| refuse("it is missing, or has no time"))?;
    let signs = |secret: &str| {
        Hmac::<Sha256>::new_from_slice(secret.as_bytes()).is_ok_and(|mac| {
            let mac = mac.chain_update(format!("{time}.")).chain_update(body);
            values("v1=")
                .flat_map(hex::decode)
                .any(|given| mac.clone().verify_slice(&given).is_ok())
        })
    };
    if !secrets.any(signs) {
        return Err(refuse("no webhook secret made it"));
    } else if time.abs_diff(now / SECOND) > TOLERANCE_SECONDS {
        return Err(refuse("its time is over five minutes from now"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use outlay_api::time::SECOND;

    /// Made by Stripe's Python library, for this body, time and secret.
    const SIGNATURE: &str = "ca16f3f7a951fd3a54626a386200b4f9c2087a9cd0acd1152345c79c73ee58ff";

    #[test]
    fn only_a_fresh_signature_of_these_bytes_passes() {
        let passes = |header: &str, body: &str, now: i64| {
            super::verify(
                header,
                body.as_bytes(),
                ["whsec_other", "whsec_example"].into_iter(),
                now * SECOND,
            )
            .is_ok()
        };
        let (body, time) = (r#"{"name": "Café"}"#, 1_800_000_000);
        let header = format!("t={time},v1=00,v1={SIGNATURE},v0=11");
        assert!(passes(&header, body, time) && passes(&header, body, time + 300));
        assert!(!passes(&header, body, time + 301) && !passes(&header, body, time - 301));
        assert!(!passes(&header, &body.replace(' ', ""), time));
        for header in [
            format!("t={},v1={SIGNATURE}", time + 1),
            format!("t={time},v0={SIGNATURE}"),
            format!("v1={SIGNATURE}"),
            format!("t={time},v1="),
            String::new(),
        ] {
            assert!(!passes(&header, body, time), "{header}");
        }
    }
}
