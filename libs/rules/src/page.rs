//! Page sizes and opaque page tokens. A token is only a position: it grants nothing.

use std::{
    collections::BTreeMap,
    fmt::{self, Display},
    num::ParseIntError,
    ops::Bound,
    str::FromStr,
};

use outlay_api::{Refusal, Result};

const SIZE_DEFAULT: usize = 100;
/// Keeps a page of ordinary items well inside a gRPC client's 4 MiB.
const SIZE_MAX: usize = 1000;

pub fn size(asked: i32) -> Result<usize> {
    match usize::try_from(asked) {
        Ok(0) => Ok(SIZE_DEFAULT),
        Ok(size) => Ok(size.min(SIZE_MAX)),
        Err(_) => Err(Refusal::invalid("page_size", "it is negative; ask for 1 to 1000")),
    }
}

pub fn token(position: impl Display) -> String {
    hex::encode(position.to_string())
}

/// A list's `next_page_token`.
pub fn next(more: bool, position: impl Display) -> String {
    if more { token(position) } else { String::new() }
}

/// The position in a token; `None` for the first page.
pub fn position<T: FromStr>(token: &str) -> Result<Option<T>> {
    if token.is_empty() {
        return Ok(None);
    }
    let text = hex::decode(token).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    let problem = "it is not one that this list gave; leave it out to start again";
    let position = text.and_then(|text| text.parse().ok());
    position.map(Some).ok_or_else(|| Refusal::invalid("page_token", problem))
}

/// A place in a list that is of the ledger as it was at one sequence.
#[derive(Clone, Copy)]
pub struct Pinned {
    pub reached: i64,
    pub as_of: i64,
}

impl Display for Pinned {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}@{}", self.reached, self.as_of)
    }
}

impl FromStr for Pinned {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, ParseIntError> {
        let (reached, as_of) = text.split_once('@').unwrap_or_default();
        Ok(Self { reached: reached.parse()?, as_of: as_of.parse()? })
    }
}

/// One page of the items that `pick` makes of a map's values, and the next page's token.
pub(crate) fn of_map<V, T>(
    map: &BTreeMap<String, V>,
    (page_size, page_token): (i32, &str),
    pick: impl Fn(&V) -> Option<T>,
) -> Result<(Vec<T>, String)> {
    let start = position::<String>(page_token)?.map_or(Bound::Unbounded, Bound::Included);
    let mut items =
        map.range((start, Bound::Unbounded)).filter_map(|(key, value)| Some((key, pick(value)?)));
    let page = items.by_ref().take(size(page_size)?).map(|(_, item)| item).collect();
    Ok((page, items.next().map(|(key, _)| token(key)).unwrap_or_default()))
}
