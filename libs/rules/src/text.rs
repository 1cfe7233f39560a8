//! Checks on the names and free text that callers send. Each error names its field.

use outlay_api::{Refusal, Result};

/// Long enough for any generated name, short enough for a table column.
const NAME_BYTES_MAX: usize = 64;
/// Holds a legal name, a URL origin or a UUID with a prefix.
const LINE_BYTES_MAX: usize = 255;
/// A few paragraphs: what an approver will really read.
const NOTE_BYTES_MAX: usize = 2000;
const QUOTED_CHARS_MAX: usize = 80;

/// The name of an agent, executor or team. Case is folded, so a policy cannot miss one by it.
pub fn name(field: &str, text: &str) -> Result<String> {
    identifier(field, text, "._-").map(str::to_ascii_lowercase)
}

/// A tool's name keeps its case, since frameworks have their own, but is compared without it.
pub fn tool(field: &str, text: &str) -> Result<String> {
    identifier(field, text, "._-:/").map(String::from)
}

/// One or more tools, each once.
pub fn tools(field: &str, texts: &[String]) -> Result<Vec<String>> {
    let mut tools = texts.iter().map(|text| tool(field, text)).collect::<Result<Vec<_>>>()?;
    tools.sort_by_cached_key(|tool| tool.to_ascii_lowercase());
    tools.dedup_by(|one, other| one.eq_ignore_ascii_case(other));
    if tools.is_empty() {
        return Err(Refusal::invalid(field, "name at least one tool"));
    }
    Ok(tools)
}

/// The spelling that `tools` has for this tool.
pub fn find_tool<'a>(tools: &'a [String], tool: &str) -> Option<&'a String> {
    tools.iter().find(|listed| listed.eq_ignore_ascii_case(tool))
}

/// Whether a list that narrows something to some tools lets this one in. An empty list lets all in.
pub(crate) fn covers_tool(tools: &[String], tool: &str) -> bool {
    tools.is_empty() || find_tool(tools, tool).is_some()
}

pub fn email(field: &str, text: &str) -> Result<String> {
    let email = line(field, text)?.to_lowercase();
    let plain = |part: &str| !part.is_empty() && !part.contains([' ', '@', '<', '>', ',', ';']);
    match email.split_once('@') {
        Some((user, host)) if plain(user) && plain(host) => Ok(email),
        _ => Err(Refusal::invalid(
            field,
            format!("{} is not an address; write one like ana@example.com", quoted(text)),
        )),
    }
}

/// A short text on one line, which must be there.
pub fn line<'a>(field: &str, text: &'a str) -> Result<&'a str> {
    match optional_line(field, text)? {
        "" => Err(Refusal::invalid(field, "it is missing; give one")),
        line => Ok(line),
    }
}

pub fn optional_line<'a>(field: &str, text: &'a str) -> Result<&'a str> {
    let text = bounded(field, text, LINE_BYTES_MAX)?.trim();
    if text.contains(char::is_control) {
        return Err(Refusal::invalid(field, "it has a line break or control character; remove it"));
    }
    Ok(text)
}

/// A caller's own opaque key, taken byte for byte.
pub fn key<'a>(field: &str, text: &'a str) -> Result<&'a str> {
    line(field, text).map(|_| text)
}

pub fn note<'a>(field: &str, text: &'a str) -> Result<&'a str> {
    bounded(field, text, NOTE_BYTES_MAX)
}

pub fn bounded<'a>(field: &str, text: &'a str, bytes_max: usize) -> Result<&'a str> {
    if text.len() > bytes_max {
        let problem = format!("it is {} bytes; shorten it to {bytes_max} or fewer", text.len());
        return Err(Refusal::invalid(field, problem));
    }
    Ok(text)
}

/// A caller's text inside a sentence: cut short, in quotes, and with nothing invisible.
pub fn quoted(text: &str) -> String {
    let mut shown: String = text.chars().take(QUOTED_CHARS_MAX).collect();
    if shown.len() < text.len() {
        shown.push('…');
    }
    format!("{shown:?}")
}

fn identifier<'a>(field: &str, text: &'a str, marks: &str) -> Result<&'a str> {
    let text = text.trim();
    // One that is too long is told a name's limit, not a line's.
    let text = if text.len() > NAME_BYTES_MAX { text } else { line(field, text)? };
    let allowed = |letter: char| letter.is_ascii_alphanumeric() || marks.contains(letter);
    if text.len() > NAME_BYTES_MAX || !text.chars().all(allowed) {
        let cure = format!("use up to {NAME_BYTES_MAX} ASCII letters, digits and any of `{marks}`");
        return Err(Refusal::invalid(field, format!("{} is not a name; {cure}", quoted(text))));
    }
    Ok(text)
}
