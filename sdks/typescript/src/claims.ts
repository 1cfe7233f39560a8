/** Cards that are never resumed must not pile up. Forgetting one only means that it is not paid. */
const UNPAID_MAX = 10_000;

/**
 * The self-paid spends that this process is certain have not been paid. Outlay answers a key without
 * `replayed` once, so only one process ever holds a spend here. It is shared by all guards, since an
 * app may build them anew for each request.
 */
const unpaid = new Set<string>();

export function rememberUnpaid(spendId: string): void {
  unpaid.add(spendId);
  for (const oldest of unpaid) {
    if (unpaid.size <= UNPAID_MAX) break;
    unpaid.delete(oldest);
  }
}

/** True at most once for a spend. */
export function claimUnpaid(spendId: string): boolean {
  return unpaid.delete(spendId);
}
