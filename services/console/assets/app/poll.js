/**
 * Repeats `work` while the page is shown and its tab visible. A failure waits for the next turn.
 * @param {AbortSignal} signal
 * @param {number} milliseconds
 * @param {() => unknown} work
 * @param {(error?: unknown) => void} [report] Told how each turn went.
 */
export async function poll(signal, milliseconds, work, report) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, milliseconds));
    if (signal.aborted) return;
    if (document.hidden) continue;
    try {
      await work();
      report?.();
    } catch (error) {
      if (!signal.aborted) report?.(error);
    }
  }
}
