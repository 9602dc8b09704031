import pMap from 'p-map';
import type { Job } from '../compiler/manifest.ts';
import type { Ports } from '../ports/index.ts';
import type { JobRecord } from './rules/job-record.ts';
import { attemptMessage, lookMessage } from './rules/messages.ts';
import { FAN_OUT } from './store.ts';

/** Asks the dispatcher to look at records. A lost request only delays: the sweep looks too. */
export async function sendLooks(ports: Pick<Ports, 'bus'>, keys: Iterable<string>): Promise<void> {
  await pMap(new Set(keys), (key) => ports.bus.publish('events', lookMessage(key)), FAN_OUT);
}

/** Starts a queued job, or calls a worker back to a running one. */
export async function sendAttempt(ports: Pick<Ports, 'bus'>, job: Job, record: JobRecord): Promise<void> {
  const { live, attempt } = record;
  const message = live ? attemptMessage(record, attempt, live.hop) : attemptMessage(record, attempt + 1, 0);
  await ports.bus.publish(job.dedicated === undefined ? 'jobs' : `jobs-${job.dedicated}`, message);
}
