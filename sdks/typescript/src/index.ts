export { AdminClient } from "./admin.js";
export { AgentClient, type SpendRequest } from "./agent.js";
export { type Api, paginate } from "./api.js";
export type { CallOptions, TraceContext } from "./channel.js";
export type { ClientOptions, SpendFilter } from "./client.js";
export { Connection, type ConnectionOptions } from "./connection.js";
export { OutlayError, RefusedError, UnavailableError } from "./errors.js";
export { type Attempt, ExecutorClient, type RedeemOptions } from "./executor.js";
export {
  type GuardCallOptions,
  type Guarded,
  type GuardOptions,
  guard,
  type Outcome,
} from "./guard.js";
export { type Cost, NoMoneyMoved, type Paid, type Pay, type Payment } from "./payment.js";
export type { Money, Quantity, Reason, Spend, State, Usage } from "./spend.js";
export { verifyWebhook, type WebhookEvent, WebhookVerificationError } from "./webhook.js";
