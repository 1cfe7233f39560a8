//! Executors and their keys.

use outlay_api::{
    Result,
    v1::{
        CreateExecutorRequest, Executor, ListExecutorsRequest, ListExecutorsResponse,
        RemoveExecutorRequest, RotateExecutorKeyRequest,
        change::{Action, Subject},
    },
};

use super::{Edit, already_exists};
use crate::{Caller, Config, Draft, page, text};

pub fn create(
    config: &Config,
    caller: &Caller,
    request: &CreateExecutorRequest,
    key_digest: &[u8; 32],
) -> Result<Edit<Executor>> {
    let name = text::name("name", &request.name)?;
    if config.executor(&name).is_ok() {
        return Err(already_exists(format!(
            "Executor {name} exists. Rotate its key, or pick another name."
        )));
    }
    let executor = Executor { name, tools: text::tools("tools", &request.tools)?, removed: false };
    Ok(Edit::new(draft(caller, Action::Created, &executor).with_key(key_digest), executor))
}

pub fn rotate_key(
    config: &Config,
    caller: &Caller,
    request: &RotateExecutorKeyRequest,
    key_digest: &[u8; 32],
) -> Result<Edit<Executor>> {
    let executor = config.executor(&request.name)?.clone();
    Ok(Edit::new(draft(caller, Action::KeyRotated, &executor).with_key(key_digest), executor))
}

pub fn remove(
    config: &Config,
    caller: &Caller,
    request: &RemoveExecutorRequest,
) -> Result<Edit<Executor>> {
    let executor = Executor { removed: true, ..config.executor(&request.name)?.clone() };
    Ok(Edit::new(draft(caller, Action::Removed, &executor), executor))
}

pub fn list(config: &Config, request: &ListExecutorsRequest) -> Result<ListExecutorsResponse> {
    let (executors, next_page_token) =
        page::of_map(&config.executors, (request.page_size, &request.page_token), |record| {
            Some(record.executor.clone()).filter(|executor| !executor.removed)
        })?;
    Ok(ListExecutorsResponse { executors, next_page_token })
}

pub(super) fn draft(caller: &Caller, action: Action, executor: &Executor) -> Draft {
    Draft::change(caller.actor(), action, Subject::Executor(executor.clone()))
}
