import type { JobState } from '../../lib/engine/rules/status.ts';

/** The most pressing first. */
export const STATES: JobState[] = [
  'failed',
  'stale',
  'running',
  'queued',
  'blocked',
  'waiting',
  'cancelled',
  'skipped',
  'succeeded',
];

export const byUrgency = (a: { state: JobState }, b: { state: JobState }): number =>
  STATES.indexOf(a.state) - STATES.indexOf(b.state);

/** Cancelled jobs are left out, since a person chose to stop them. */
export const isBroken = ({ state }: { state?: JobState | null }): boolean => state === 'failed' || state === 'stale';

/** What a retry of the whole run starts again. */
export const isRetriable = ({ state }: { state: JobState }): boolean => state === 'failed' || state === 'cancelled';
