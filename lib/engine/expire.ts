import pMap from 'p-map';
import type { Ports } from '../ports/index.ts';
import { flagsPrefix } from './rules/flags.ts';
import type { JobRecord } from './rules/job-record.ts';
import { jobKey, jobsPrefix, runKey, watchGroup } from './rules/keys.ts';
import type { RunRecord, WatchRecord } from './rules/records.ts';
import { runTasksPrefix } from '../jobs/code/tasks.ts';
import { forgetIngests } from '../jobs/ingest/ledger.ts';
import { watchesOn } from './lower.ts';
import { readRunStatus } from './run-status.ts';
import { change, FAN_OUT } from './store.ts';

/** The run's own record goes last, so that a crash leaves something for the sweep to find. */
export async function expire(ports: Ports, run: RunRecord): Promise<void> {
  const status = await readRunStatus(ports, run);
  if (!status || status.state === 'running') return;
  const { records, objects } = ports;
  const flags = await objects.flags.list(flagsPrefix(run.pipeline, run.run));
  await pMap(flags, ({ name, generation }) => objects.flags.delete(name, generation), FAN_OUT);
  await forgetIngests(ports, run);
  const entries = await Promise.all([
    records.list({ prefix: jobsPrefix(run) }),
    records.list({ group: watchGroup(run) }),
    records.list({ prefix: runTasksPrefix(run) }),
  ]);
  await records.delete(entries.flat().map(({ key }) => key));
  await pMap(await watchesOn(ports, run), (watch) => forgetVersion(ports, watch), FAN_OUT);
  await records.delete([runKey(run)]);
}

/** If the period is run again its attempts count from 1, and a reader that outlives it must not take them for the old. */
async function forgetVersion(ports: Ports, watch: WatchRecord): Promise<void> {
  await change<JobRecord>(ports, jobKey(watch), (record) =>
    record?.consumed?.[watch.input] === undefined
      ? undefined
      : { ...record, consumed: { ...record.consumed, [watch.input]: 'expired' } },
  );
}
