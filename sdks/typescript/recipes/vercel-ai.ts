// A paid tool for Vercel AI (`ai` 6). A pending spend pauses the run, and resuming pays once.
import { type Guarded, RefusedError, type SpendRequest } from "@outlay/sdk";
import { type FlexibleSchema, type ModelMessage, tool } from "ai";

export function paidTool<Input, Arguments, Result>(options: {
  description: string;
  inputSchema: FlexibleSchema<Input>;
  /** The same when the run resumes. Some providers reuse tool call ids across runs. */
  runId: string;
  /** The spend that a call needs. It must depend on the input alone. */
  spendFor: (input: Input) => Omit<SpendRequest<Arguments>, "idempotencyKey">;
  guarded: Guarded<Arguments, Result>;
}) {
  const { description, inputSchema, runId, spendFor, guarded } = options;
  const request = (input: Input, toolCallId: string) => ({
    ...spendFor(input),
    idempotencyKey: `${runId}/${toolCallId}`,
  });
  return tool<Input, object>({
    description,
    inputSchema,
    // `ai` asks again on resuming, and drops the call if the answer has changed. So this says
    // whether the spend went to a person, not whether it is still pending.
    async needsApproval(input, { toolCallId }) {
      try {
        const spend = await guarded.ask(request(input as Input, toolCallId));
        return spend.state !== "DENIED" && spend.reviews.length > 0 && !spend.grantId;
      } catch (error) {
        // Thrown here it would end the run. `execute` meets it again, and the model hears of it.
        if (error instanceof RefusedError) return false;
        throw error;
      }
    },
    // Resuming approves nothing: if it comes early, this waits for the person.
    async execute(input, { toolCallId, abortSignal }) {
      const outcome = await guarded(request(input, toolCallId), {
        wait: true,
        signal: abortSignal,
      });
      const { message, note } = outcome.spend;
      return outcome.status === "paid"
        ? { status: outcome.status, result: outcome.value }
        : { status: outcome.status, message, note };
    },
  });
}

/**
 * The message that resumes the paid tools of a paused run, from its `content`. Outlay decides what
 * is then paid. Other tools' approvals are left to you.
 */
export function resume(
  content: { type: string; approvalId?: string; toolCall?: { toolName: string } }[],
  paidTools: string[],
): ModelMessage {
  return {
    role: "tool",
    content: content.flatMap(({ approvalId, toolCall }) =>
      approvalId && toolCall && paidTools.includes(toolCall.toolName)
        ? [{ type: "tool-approval-response", approvalId, approved: true }]
        : [],
    ),
  };
}
