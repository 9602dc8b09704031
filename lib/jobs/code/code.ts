import type { Verdict } from '../../engine/rules/finish.ts';
import { SECOND } from '../../time/duration.ts';
import { sendAttempt } from '../../engine/send.ts';
import type { Code } from './host.ts';
import { Shift } from './shift.ts';
import { changeLive, isHeld, withLease, type Lease, type LeasedProgress, type Live } from '../../engine/lease.ts';
import type { Attempt, Outcome, Work } from '../../engine/job-kind.ts';

/** How soon a running step hears of a cancel, and `status` of its progress. */
const WATCH_MS = 2 * SECOND;

/** A duplicate leaves the work to the lease's holder. If that has died, the sweep calls once the lease is over. */
export const codeWork: Work<Code, LeasedProgress> = {
  begin: async () => ({ step: 'code' }),

  async advance(attempt) {
    const isFree = (live: Live): boolean => !isHeld(attempt, live.progress.lease);
    return (await withLease(attempt, isFree, (lease, live) => hold(attempt, lease, live))) ?? { kind: 'parked' };
  },
};

async function hold(attempt: Attempt<Code>, lease: Lease, live: Live): Promise<Outcome<LeasedProgress>> {
  const shift = new Shift({ ...attempt, ending: live.ending !== undefined }, lease.token);
  const release = (isHealthy: boolean): ReturnType<typeof changeLive> =>
    changeLive(attempt, ({ progress, ending }) => {
      if (progress.lease?.token !== lease.token) return undefined;
      const wasMistaken = isHealthy && !live.ending && ending?.reason === 'crashing';
      return { progress: { step: progress.step, detail: shift.detail }, ...(wasMistaken && { ending: undefined }) };
    });
  const verdict = await supervise(attempt, lease, shift).catch(async (error: unknown) => {
    await release(false);
    throw error;
  });
  if (verdict) return verdict;
  // Not `pending`: a call that took the lease during a hand-over has an old hop, and nothing would be sent for it.
  const released = await release(true);
  if (released) await sendAttempt(attempt.ports, attempt.job, released);
  return { kind: 'parked' };
}

/** Settles only when none of the shift's code is running. */
async function supervise(attempt: Attempt<Code>, { token }: Lease, shift: Shift): Promise<Verdict | undefined> {
  const work = shift.work();
  while (!(await attempt.ports.threads.settles(work, WATCH_MS))) {
    const { detail } = shift;
    const record = await changeLive(attempt, ({ progress }) =>
      progress.lease?.token === token && progress.detail !== detail ? { progress: { ...progress, detail } } : undefined,
    ).catch(() => 'unreadable' as const);
    // The store's trouble is no reason to stop healthy code, and nor is a burst of duplicates taken for crashes.
    if (record === 'unreadable') continue;
    const reason = record?.live.ending?.reason;
    if (record?.live.progress.lease?.token !== token) shift.halt('lease lost');
    else if (reason && reason !== 'crashing') shift.halt('ending');
  }
  return work;
}
