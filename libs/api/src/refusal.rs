//! How a refusal is made, and how it travels as a gRPC status.

use std::{
    collections::HashMap,
    fmt,
    sync::Mutex,
    time::{Duration, Instant},
};

use prost::Message;
use prost_types::Any;
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt, pb};

use crate::{Reason, Refusal};

const DOMAIN: &str = "outlay";
const CAP_TYPE: &str = "type.googleapis.com/outlay.v1.Usage";
/// How long a caller who was told "busy" should wait.
pub const RETRY_AFTER: Duration = Duration::from_secs(1);

impl Refusal {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason: reason.into(), message: message.into(), cap: None }
    }

    pub fn invalid(field: &str, problem: impl fmt::Display) -> Self {
        Self::new(Reason::InvalidInput, format!("{field}: {problem}"))
    }

    pub fn busy() -> Self {
        Self::new(
            Reason::Busy,
            "Outlay is busy. Retry shortly; for a spend, keep its idempotency key.",
        )
    }

    /// Logs the cause, which may name hosts or data, and tells the caller only what is out of reach.
    pub fn unavailable(what: &str, cause: impl fmt::Display) -> Self {
        // An outage fails every call, and a line for each would bury the log.
        static LAST_LOGGED: Mutex<Option<Instant>> = Mutex::new(None);
        if let Ok(mut last) = LAST_LOGGED.try_lock()
            && last.is_none_or(|last| last.elapsed() > Duration::from_millis(100))
        {
            *last = Some(Instant::now());
            tracing::warn!(%cause, "{what} is out of reach");
        }
        Self::new(
            Reason::Unavailable,
            format!(
                "Outlay cannot reach {what}. Retry shortly; for a spend, keep its idempotency key."
            ),
        )
    }

    /// A broken invariant: it refuses this request and raises an alarm, and the process lives on.
    pub fn internal(cause: impl fmt::Display) -> Self {
        tracing::error!(%cause, "a request met a broken invariant");
        Self::new(Reason::Internal, "Outlay met a fault of its own. Its log has the cause.")
    }

    pub fn is_retryable(&self) -> bool {
        self.code() == Code::Unavailable
    }

    pub fn code(&self) -> Code {
        use Reason::*;
        match self.reason() {
            InvalidInput => Code::InvalidArgument,
            BadCredential => Code::Unauthenticated,
            NotAllowed | AgentBlocked | WorkspaceFrozen | WorkspaceSuspended => {
                Code::PermissionDenied
            }
            NotFound => Code::NotFound,
            AlreadyExists | IdempotencyConflict => Code::AlreadyExists,
            StaleVersion => Code::Aborted,
            TooManyCards => Code::ResourceExhausted,
            Busy | Unavailable | PreviewUnavailable => Code::Unavailable,
            Unspecified | Internal => Code::Internal,
            LedgerDamaged => Code::DataLoss,
            WrongState | PreviewChanged | LastOwner | CardChanged | BadTicket | PasskeyRequired => {
                Code::FailedPrecondition
            }
            // The reasons of a spend's own state refuse a step that the state does not allow.
            WithinPolicy
            | Approved
            | NoPolicy
            | ToolNotGranted
            | UnknownPayee
            | NoCap
            | OverCap
            | SponsorInactive
            | NoApprover
            | ChangedDestination
            | NewDestination
            | AboveThreshold
            | AlwaysReviewed
            | CurrencyWithoutThreshold
            | DeclinedByApprover
            | CancelledByCaller
            | TimeRanOut
            | PayeeChanged
            | ApproverInactive
            | AgentChanged
            | PaymentStarted
            | Paid
            | Overage
            | PaymentFailed
            | Granted
            | RecentlyDeclined
            | AboveRunningTotal
            | GrantRevoked
            | LookalikePayee
            | PayeeNotForAgent
            | MissingQuantity
            | InsufficientBalance
            | ConditionMet
            | ConditionFailed
            | DuplicateReference
            | LateSettlement
            | UnrequestedCharge
            | Imported
            | Refunded => Code::FailedPrecondition,
        }
    }

    /// The refusal that a status carries, if Outlay made it.
    pub fn from_status(status: &Status) -> Option<Self> {
        let info = status.get_details_error_info().filter(|info| info.domain == DOMAIN)?;
        let reason = Reason::from_str_name(&info.reason).unwrap_or_default();
        let details = pb::Status::decode(status.details()).ok()?.details;
        let cap = details.iter().find(|detail| detail.type_url == CAP_TYPE);
        let cap = cap.and_then(|cap| Message::decode(&*cap.value).ok());
        Some(Self { cap, ..Self::new(reason, status.message()) })
    }
}

impl From<Refusal> for Status {
    fn from(refusal: Refusal) -> Self {
        let reason = refusal.reason().as_str_name();
        let mut details = ErrorDetails::with_error_info(reason, DOMAIN, HashMap::new());
        if refusal.reason() == Reason::Busy {
            details.set_retry_info(Some(RETRY_AFTER));
        }
        let status = Self::with_error_details(refusal.code(), refusal.message, details);
        let Some((cap, mut whole)) = refusal.cap.zip(pb::Status::decode(status.details()).ok())
        else {
            return status;
        };
        whole.details.push(Any { type_url: CAP_TYPE.into(), value: cap.encode_to_vec() });
        Self::with_details(status.code(), status.message(), whole.encode_to_vec().into())
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} ({})", self.message, self.reason().as_str_name())
    }
}

impl std::error::Error for Refusal {}
