//! The endpoints that resolve tools' previews.

use outlay_api::{
    Result,
    v1::{
        ListResolversRequest, ListResolversResponse, RemoveResolverRequest, Resolver,
        SetResolverRequest,
        change::{Action, Subject},
    },
};

use super::Edit;
use crate::{Caller, Config, Draft, config::not_found, page, text};

pub fn set(
    config: &Config,
    caller: &Caller,
    request: &SetResolverRequest,
    secret_id: &str,
) -> Result<Edit<Resolver>> {
    let (tool, url) = (text::tool("tool", &request.tool)?, text::line("url", &request.url)?.into());
    let action = if config.resolver(&tool).is_some() { Action::Updated } else { Action::Created };
    Ok(edit(caller, action, Resolver { tool, url, secret_id: secret_id.into(), removed: false }))
}

pub fn remove(
    config: &Config,
    caller: &Caller,
    request: &RemoveResolverRequest,
) -> Result<Edit<Resolver>> {
    let resolver =
        config.resolver(&request.tool).ok_or_else(|| not_found("resolver for", &request.tool))?;
    Ok(edit(caller, Action::Removed, Resolver { removed: true, ..resolver.clone() }))
}

pub fn list(config: &Config, request: &ListResolversRequest) -> Result<ListResolversResponse> {
    let paging = (request.page_size, request.page_token.as_str());
    let (resolvers, next_page_token) =
        page::of_map(&config.resolvers, paging, |resolver| Some(resolver.clone()))?;
    Ok(ListResolversResponse { resolvers, next_page_token })
}

fn edit(caller: &Caller, action: Action, resolver: Resolver) -> Edit<Resolver> {
    Edit::new(Draft::change(caller.actor(), action, Subject::Resolver(resolver.clone())), resolver)
}
