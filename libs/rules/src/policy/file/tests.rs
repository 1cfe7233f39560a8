use super::*;
fn read(source: &str) -> Result<v1::Policy> {
    parse(source, &[], &|email| (email == "ana@example.com").then(|| "mem_1".into()))
}

#[test]
fn a_mistake_is_named_with_its_line_and_cure() {
    let cap = |fields: &str| format!("caps:\n  - {{ scope: agent, {fields} }}");
    let review = |fields: &str| format!("caps: []\nreview:\n  - {{ {fields} }}");
    for (source, parts) in [
        (cap("per: day, dialy: 40"), ["line 2", "\"dialy\"", "`limit`"]),
        (cap("per: day, limt: 40 USD"), ["line 2", "\"limt\"", "did you mean `limit`?"]),
        (cap("per: daily, limit: 4 USD"), ["line 2", "per:", "did you mean `day`?"]),
        (cap("per: day, limit: 40"), ["line 2", "limit:", "currency"]),
        (cap("per: day, limit: 40 USDD"), ["line 2", "limit:", "ISO 4217"]),
        (cap("per: day, limit: '1,000 USD'"), ["line 2", "limit:", "ambiguous"]),
        (cap("per: day, limit: 1,000 USD"), ["line 2", "000 USD", "without commas"]),
        (review("above: 5 USD, scope: payee"), ["line 3", "running total", "`per`"]),
        (cap("per: day, limit: -4 USD"), ["line 2", "limit:", "negative"]),
        (cap("per: day"), ["line 2", "`count`", "`quantity`"]),
        (cap("per: day, limit: 4 USD, limit: 9 USD"), ["line 2", "duplicate", "limit"]),
        (cap("per: day, tools: [], limit: 4 USD"), ["line 2", "tools:", "at least one"]),
        (review("tools: [mail]"), ["line 3", "`above`", "`always: true`"]),
        (review("above: 5 USD, quorum: 2"), ["line 3", "`quorum`", "`by: approver`"]),
        (review("always: true, expires_after: soon"), ["line 3", "expires_after", "10m"]),
        ("time_zone: Lisbon".into(), ["line 1", "time_zone", "Europe/Lisbon"]),
        ("# nothing\n".into(), ["policy", "empty", "caps: []"]),
    ] {
        let message = read(&source).unwrap_err().message;
        assert!(parts.iter().all(|part| message.contains(part)), "{source}\n{message}");
    }
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean = "time_zone: Europe/Lisbon\ncaps:\n  - { scope: member, name: ana@example.com, \
                     per: day, limit: 20.00 USD }\n";
    let saved = "\u{feff}# Budgets\r\n\r\ntime_zone: europe/lisbon\r\ncaps:\r\n- scope: Member\r\n  \
                     name: Ana@Example.com\r\n  per: DAY\r\n  limit: \"20 usd\"  \r\n";
    assert_eq!(read(clean).unwrap().caps[0].name, "mem_1");
    assert_eq!(read(saved), read(clean));
}
