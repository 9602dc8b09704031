import { publishJob } from '../../engine/effects.ts';
import type { Attempt, JobKind } from '../../engine/job-kind.ts';
import type { Outcome, Verdict } from '../../engine/rules/attempts.ts';
import { SECOND } from '../../time/duration.ts';
import { beginGuarded, guardTables, withTrace } from '../user-code/kept-tables.ts';
import { changeLive, isHeld, withLease, type Lease, type LeasedProgress, type Live } from '../user-code/lease.ts';
import type { Code } from './host.ts';
import { StepRunner } from './runner.ts';
import { runTasksPrefix } from './tasks.ts';

/** How soon a running step hears of a cancel, and `status` of its progress. */
const POLL_MS = 2 * SECOND;

/**
 * A duplicate delivery leaves the work to the lease's holder. If the holder has died, the sweep delivers the job again
 * once the lease has expired.
 */
export const codeKind: JobKind<Code, LeasedProgress> = {
  storedFor: (run) => ({ records: [runTasksPrefix(run)], folders: [] }),

  begin: (task) => beginGuarded(task, 'code'),

  async advance(attempt, { step }) {
    if (step === 'guard') return guardTables(attempt, 'code');
    // Pub/Sub pushes few messages at first, and more as they are acknowledged. So the first call returns at once and
    // the step runs in the next, which keeps it from holding up the steps behind it.
    if (attempt.isFirstCall && attempt.ports.settings.parkAfterMs !== undefined) return { kind: 'pending' };
    const isFree = (live: Live): boolean => !isHeld(attempt, live.progress.lease);
    return (await withLease(attempt, isFree, (lease, live) => hold(attempt, lease, live))) ?? { kind: 'parked' };
  },
};

async function hold(attempt: Attempt<Code>, lease: Lease, live: Live): Promise<Outcome<LeasedProgress>> {
  const runner = new StepRunner({ ...attempt, ending: live.ending !== undefined }, lease);
  const release = (isHealthy: boolean): ReturnType<typeof changeLive> =>
    changeLive(attempt, ({ progress, ending }) => {
      if (progress.lease?.token !== lease.token) return undefined;
      const wasMistaken = isHealthy && !live.ending && ending?.reason === 'crashing';
      return { progress: { step: progress.step, detail: runner.detail }, ...(wasMistaken && { ending: undefined }) };
    });
  const verdict = await supervise(attempt, lease, runner).catch(async (error: unknown) => {
    await release(false);
    throw error;
  });
  if (verdict) return withTrace(attempt, verdict);
  // Publish the next call here instead of returning `pending`. A call that took the lease during a hand-over has an
  // outdated hop number, and the engine would send nothing for it.
  const released = await release(true);
  if (released) await publishJob(attempt.ports, attempt.job, released);
  return { kind: 'parked' };
}

/**
 * Records the runner's progress, and halts it on a cancel or a lost lease. Settles only once the user's code has
 * stopped.
 */
async function supervise(attempt: Attempt<Code>, { token }: Lease, runner: StepRunner): Promise<Verdict | undefined> {
  const work = runner.work();
  while (!(await attempt.ports.threads.settles(work, POLL_MS))) {
    const { detail } = runner;
    const entry = await changeLive(attempt, ({ progress }) =>
      progress.lease?.token === token && progress.detail !== detail ? { progress: { ...progress, detail } } : undefined,
    ).catch(() => 'unreadable' as const);
    // Healthy code is not stopped because the store is unreadable, nor for `crashing`, which a burst of duplicate
    // deliveries can cause by mistake.
    if (entry === 'unreadable') continue;
    const reason = entry?.value.live.ending?.reason;
    if (entry?.value.live.progress.lease?.token !== token) runner.halt('lease lost');
    else if (reason && reason !== 'crashing') runner.halt('ending');
  }
  return work;
}
