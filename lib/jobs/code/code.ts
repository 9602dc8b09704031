import type { Outcome, Verdict } from '../../engine/rules/attempts.ts';
import { SECOND } from '../../time/duration.ts';
import { publishJob } from '../../engine/effects.ts';
import type { Code } from './host.ts';
import { runTasksPrefix } from './tasks.ts';
import { Shift } from './runner.ts';
import { changeLive, isHeld, withLease, type Lease, type LeasedProgress, type Live } from '../user-code/lease.ts';
import type { Attempt, JobKind } from '../../engine/job-kind.ts';

/** How soon a running step hears of a cancel, and `status` of its progress. */
const WATCH_MS = 2 * SECOND;

/** A duplicate leaves the work to the lease's holder. If that has died, the sweep calls once the lease is over. */
export const codeKind: JobKind<Code, LeasedProgress> = {
  storedFor: (run) => ({ records: [runTasksPrefix(run)], folders: [] }),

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
  if (released) await publishJob(attempt.ports, attempt.job, released);
  return { kind: 'parked' };
}

/** Settles only when none of the shift's code is running. */
async function supervise(attempt: Attempt<Code>, { token }: Lease, shift: Shift): Promise<Verdict | undefined> {
  const work = shift.work();
  while (!(await attempt.ports.threads.settles(work, WATCH_MS))) {
    const { detail } = shift;
    const entry = await changeLive(attempt, ({ progress }) =>
      progress.lease?.token === token && progress.detail !== detail ? { progress: { ...progress, detail } } : undefined,
    ).catch(() => 'unreadable' as const);
    // The store's trouble is no reason to stop healthy code, and nor is a burst of duplicates taken for crashes.
    if (entry === 'unreadable') continue;
    const reason = entry?.value.live.ending?.reason;
    if (entry?.value.live.progress.lease?.token !== token) shift.halt('lease lost');
    else if (reason && reason !== 'crashing') shift.halt('ending');
  }
  return work;
}
