import { type Timestamp, timestampDate } from "@bufbuild/protobuf/wkt";
import * as proto from "./gen/index.js";

/** An exact sum. `value` is a decimal such as "4.50", never a number. */
export interface Money {
  value: string;
  currency: string;
}

/** How many of something, such as "37" "pieces". */
export interface Quantity {
  value: string;
  name: string;
}

export type Reason = keyof typeof proto.Reason;
export type State = keyof typeof proto.Spend_State;

/** How full a cap is. `limit`, `used`, `held` and `left` are decimals in `unit`. */
export type Usage = Restate<proto.Usage, { resetTime: Date | undefined }>;

/** One proposed payment, with arguments of type `A`. Narrow it by `state`. */
export type Spend<A = unknown> = Restate<Omit<proto.Spend, "state" | "card">, Readable<A>> &
  ({ state: "PENDING"; card: proto.Card } | { state: Exclude<State, "PENDING">; card?: undefined });

interface Readable<A> {
  reason: Reason;
  amount: Money;
  settledAmount: Money | undefined;
  refundedAmount: Money | undefined;
  arguments: A;
  preview: unknown;
  /** The cap that denied it, with the room left and the reset time. */
  cap: Usage | undefined;
  createTime: Date | undefined;
  authorizeTime: Date | undefined;
  expireTime: Date | undefined;
  settleTime: Date | undefined;
}

/** A message with some fields in friendlier types. Fields that the protos gain pass through. */
type Restate<M, Fields> = Omit<M, keyof Fields | "$typeName" | "$unknown"> & Fields;

export function toSpend<A>({ $typeName, ...spend }: proto.Spend): Spend<A> {
  return Object.assign(spend, {
    state: proto.Spend_State[spend.state] ?? "STATE_UNSPECIFIED",
    reason: toReason(spend.reason),
    amount: toMoney(spend.amount),
    settledAmount: toMoney(spend.settledAmount),
    refundedAmount: toMoney(spend.refundedAmount),
    arguments: spend.arguments ? JSON.parse(spend.arguments) : undefined,
    preview: spend.preview ? JSON.parse(spend.preview) : undefined,
    cap: spend.cap && toUsage(spend.cap),
    createTime: toDate(spend.createTime),
    authorizeTime: toDate(spend.authorizeTime),
    expireTime: toDate(spend.expireTime),
    settleTime: toDate(spend.settleTime),
  }) as unknown as Spend<A>;
}

export function toUsage({ $typeName, ...usage }: proto.Usage): Usage {
  return { ...usage, resetTime: toDate(usage.resetTime) };
}

export function toReason(reason: proto.Reason): Reason {
  return (proto.Reason[reason] ?? "REASON_UNSPECIFIED") as Reason;
}

function toMoney(money: proto.Money | undefined): Money | undefined {
  return money && { value: money.value, currency: money.currency };
}

function toDate(time: Timestamp | undefined): Date | undefined {
  return time && timestampDate(time);
}
