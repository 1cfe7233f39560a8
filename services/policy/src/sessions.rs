//! Sessions and passkeys.

use std::sync::Arc;

use outlay_api::{
    Result,
    internal::{BeginSessionRequest, FindCodeHolderRequest},
    v1::*,
};
use outlay_rules::{
    Caller, Config,
    admin::{passkeys, sessions},
};
use outlay_runtime::{Context, Router};

use crate::{Author, edit::edit};

pub fn routes(router: Router<Author>) -> Router<Author> {
    router
        .on(|author: Arc<Author>, call: Context, request: BeginSessionRequest| async move {
            author
                .edit(&call, |config, caller, now| sessions::begin(config, caller, &request, now))
                .await
        })
        .on(|author: Arc<Author>, call: Context, request: EndSessionRequest| async move {
            author
                .edit(&call, |config, caller, now| sessions::end(config, caller, &request, now))
                .await
        })
        .on(|author: Arc<Author>, call: Context, request: FindCodeHolderRequest| async move {
            author
                .read(&call, |config, caller| sessions::code_holder(config, &caller, &request))
                .await
        })
        .on(|author: Arc<Author>, call: Context, _: GetViewerRequest| async move {
            author
                .read(&call, |config, caller| sessions::viewer(config, &caller, call.workspace))
                .await
        })
        .on(|author: Arc<Author>, call: Context, request: ListSessionsRequest| async move {
            author
                .read(&call, |config, caller| {
                    sessions::list(config, &caller, &request, author.parts.clock.now())
                })
                .await
        })
        .on(edit!(AddPasskeyRequest, passkeys::add))
        .on(edit!(RemovePasskeyRequest, passkeys::remove))
}
