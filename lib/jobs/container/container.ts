import type { Action } from '../../compiler/manifest.ts';
import { digest } from '../../digest.ts';
import type { Attempt, JobKind } from '../../engine/job-kind.ts';
import { awaitEnd, pendingOn } from '../../engine/parking.ts';
import { refuse, type Outcome } from '../../engine/rules/attempts.ts';
import type { ContainerState, Launch } from '../../ports/containers.ts';
import { fillPattern } from '../../time/pattern.ts';
import { beginGuarded, guardTables, withTrace } from '../user-code/kept-tables.ts';
import {
  changeLive,
  isHeld,
  resetCalls,
  withLease,
  unknownOutcome,
  type LeasedProgress,
  type Live,
} from '../user-code/lease.ts';

type Container = Extract<Action, { kind: 'container' }>;

/** The lease is never released, because it is the record that a start may have been sent. */
export const containerKind: JobKind<Container, LeasedProgress> = {
  begin: (task) => beginGuarded(task, 'container'),

  async advance(attempt, progress) {
    if (progress.step === 'guard') return guardTables(attempt, 'container');
    const { containers, clock } = attempt.ports;
    const launch = launchOf(attempt);
    const start = async (): Promise<ContainerState> =>
      clock.now() < attempt.waitUntil ? containers.start(launch) : TOO_LATE;
    const isUnstarted = (live: Live): boolean => !live.progress.lease && !live.ending;
    const started = progress.lease ? undefined : await withLease(attempt, isUnstarted, start);
    const hasEnded = started && started.state !== 'running';
    const outcome = hasEnded ? outcomeOf(attempt, started) : await awaitContainer(attempt, launch);
    return outcome.kind === 'done' || outcome.kind === 'failed' ? withTrace(attempt, outcome) : outcome;
  },

  tidy: (attempt) => attempt.ports.containers.forget(launchOf(attempt)),
};

const TOO_LATE: ContainerState = { state: 'failed', message: 'the call ran out of time before it could start it' };

async function awaitContainer(attempt: Attempt<Container>, launch: Launch): Promise<Outcome<LeasedProgress>> {
  const { containers } = attempt.ports;
  // Read again, since a cancel that came during the start found nothing to stop.
  const live = (await changeLive(attempt, () => undefined))?.value.live;
  if (!live) return { kind: 'parked' };
  if (!live.progress.lease) return refuse('stopped before it had started');
  // Check the lease before looking for the container, so that a start that lands in between is not missed.
  const mayYetStart = isHeld(attempt, live.progress.lease);
  let seen = await containers.wait(launch, 0);
  if (seen.state === 'running') {
    if (live.ending) await containers.stop(launch);
    else await resetCalls(attempt);
    seen = await awaitEnd(attempt, seen.name, (withinMs) => containers.wait(launch, withinMs));
  }
  return seen.state === 'absent' && mayYetStart ? { kind: 'parked' } : outcomeOf(attempt, seen);
}

function outcomeOf(attempt: Attempt, seen: ContainerState): Outcome<LeasedProgress> {
  switch (seen.state) {
    case 'running':
      return pendingOn(attempt, seen.name);
    case 'succeeded':
      return { kind: 'done' };
    case 'failed':
      return { kind: 'failed', failure: { kind: seen.permanent ? 'permanent' : 'transient', message: seen.message } };
    case 'absent':
      return {
        kind: 'failed',
        failure: unknownOutcome(attempt.job, 'its start was sent, but no trace of it can be found'),
      };
  }
}

function launchOf({ ports, ref, job, action, time, number, nonce, series, startedAt }: Attempt<Container>): Launch {
  const own = Object.entries(action.env).map(([name, value]) => [name, fillPattern(value, time)]);
  const iso = (instant: number): string => new Date(instant).toISOString();
  return {
    id: digest(ref.pipeline, ref.run, ref.job, number, nonce),
    since: startedAt,
    pipeline: ref.pipeline,
    job: ref.job,
    image: action.image,
    command: action.command.map((word, at) => (at === 0 ? word : fillPattern(word, time))),
    env: {
      ...(Object.fromEntries(own) as Record<string, string>),
      NOROSHI_ENVIRONMENT: ports.settings.environment,
      NOROSHI_PIPELINE: ref.pipeline,
      NOROSHI_RUN: ref.run,
      NOROSHI_JOB: ref.job,
      NOROSHI_ATTEMPT: String(number),
      NOROSHI_RUN_DATE: time.date,
      NOROSHI_RUN_TIME: iso(time.due),
      NOROSHI_PERIOD_START: iso(time.start),
      NOROSHI_PERIOD_END: iso(time.end),
      NOROSHI_IDEMPOTENCY_KEY: digest(ref.pipeline, ref.run, ref.job, series),
    },
    secrets: action.secrets,
    timeoutMs: job.timeoutMs,
  };
}
