// Every kind of record, optional field and state of format 1, taken from its types.
import type { Snapshot } from '../snapshot.ts';
import { traitsOf } from '../traits.ts';

/** By the path that they share. */
const FIELDS = {
  'job.': `obstacle revision consumed[] result result.rows lowering unannounced live error error.line error.rawFile unsafe
    series wrote wroteInEpoch vouched retried nudges ticket yields selection.optional[] selection.after[] watching pollUntil
    request messages[] by`,
  'job.state=': 'waiting queued running succeeded failed stale cancelled skipped',
  'job.obstacle.': 'detail stuck kind=input kind=schedule kind=backoff kind=turn kind=rebuild kind=slot',
  'job.error.kind=': 'passing conflict permanent',
  'job.live.': 'trouble superseded permitted epoch progress.detail progress.lease progress.caller progress.rejects',
  'job.live.ending.reason=': 'cancelled timeout crashing',
  'job.live.progress.step=':
    'write stage check prepare commit reset script list keep split transform load code container',
  'job.history[].': 'rows warehouseJob by error.kind=passing error.kind=conflict error.kind=permanent',
  'job.history[].outcome=': 'succeeded failed cancelled superseded marked',
  'run.': 'by backfill first unannounced=roots unannounced=all deadlineAt overdue',
  'run.origin=': 'schedule person backfill file',
  'run.requests[].': 'again=all again[] retry=all retry[] only force',
  'pipeline.': 'scheduledUpTo nextDue paused resumedAt retired skipped[] earliest latest',
  'turn.': 'holder closing restoring tables[].holds tables[].tables[]',
  'slots.': 'holders[]',
  'backfill.': 'missing force next active[] cancelled',
  'watch.': 'input',
  'ledger.': 'files[] files[].loadedAs untidy rejects',
  'chunk.': `state=queued state=done state=failed source.bucket=raw source.bucket=work totalsRow deliveries[] tally failure
    staged rejects`,
  'arrivals.': 'recentUpTo idle',
  'task.': 'state=running state=done state=skipped state=failed state=stopped queries[] failure.kind=passing list rows',
};

type Test = (snapshot: Snapshot) => boolean;

const recordsOf = ({ records }: Snapshot, kind: string) =>
  records.map(({ value }) => value).filter((record) => record.kind === kind);
const some =
  (kind: string, test: (record: any, snapshot: Snapshot) => unknown): Test =>
  (snapshot) =>
    recordsOf(snapshot, kind).some((record) => test(record, snapshot));
const lastStatementOf = ({ run, job }, { warehouseJobs }: Snapshot) =>
  warehouseJobs.findLast(({ request: { labels } }) => labels.noroshi_run === run && labels.noroshi_job === job);
const hasRunUnrecorded = (step: string) =>
  some('job', (job, snapshot) => {
    const last = lastStatementOf(job, snapshot);
    const isOwn = last?.step === step && last.request.labels.noroshi_attempt === String(job.attempt);
    return job.live?.progress.step === step && isOwn && last.status.state === 'succeeded';
  });

const hasMessage =
  (part: string): Test =>
  ({ messages }) =>
    messages.some(({ delivery }) => JSON.stringify(delivery).replaceAll('\\', '').includes(part));

/** What no one field shows. */
const SITUATIONS: Record<string, Test> = {
  'a commit that ran and is not yet recorded': hasRunUnrecorded('commit'),
  'a load that ran and is not yet recorded': hasRunUnrecorded('load'),
  'a script that ran and is not yet recorded': hasRunUnrecorded('script'),
  'a statement that is still running': ({ warehouseJobs }) =>
    warehouseJobs.some(({ status }) => status.state === 'running'),
  'a back-off after a passing error': some('job', (job) => job.obstacle?.kind === 'backoff' && job.retried.passing > 0),
  'a retry under way': some('job', (job) => job.live && job.retried?.passing > 0),
  'a success that nobody has heard of': some('job', (job) => job.state === 'succeeded' && job.unannounced),
  'a flag that must come down': some(
    'job',
    (job, { objects }) =>
      job.lowering && objects.some(({ name }) => name === `flags/${job.pipeline}/${job.run}/${job.job}`),
  ),
  'a superseded attempt that may not be repeated': some('job', (job) => job.live?.superseded && !job.live.permitted),
  'a rebuild that waits': some('job', (job) => job.state === 'waiting' && job.result),
  'a rebuild under way': some('job', (job) => job.live && job.result),
  'restoring with no holder': some('turn', (turn) => turn.restoring && !turn.holder),
  'a table that holds no run': some('turn', (turn) => Object.values<any>(turn.tables).some(({ holds }) => !holds)),
  'a marked table that another run has replaced': some(
    'job',
    (job, snapshot) =>
      job.vouched &&
      recordsOf(snapshot, 'turn').some((turn) => turn.tables[job.job] && turn.tables[job.job].holds !== job.run),
  ),
  'full slots with tickets waiting': (snapshot) => {
    const ticketed = recordsOf(snapshot, 'job').filter(({ ticket }) => ticket);
    return ticketed.length > 2 && ticketed.filter(({ live }) => live).length === 2;
  },
  'a slot given to a job that has not started': some(
    'job',
    (job, snapshot) =>
      job.state === 'waiting' && recordsOf(snapshot, 'slots')[0]?.holders.some(({ ticket }) => ticket === job.ticket),
  ),
  'a look at a turn': hasMessage('"look":"turn|'),
  'a look at slots': hasMessage('"look":"slots|'),
  'news of a raised flag': hasMessage('"raised":'),
  'a look from the sweep': hasMessage('"silent":true'),
  'a hand-over': hasMessage('"hop":"1"'),
  'a resumed backfill': some('backfill', (backfill) => backfill.pass > 1 && backfill.next),
};

export const STATES = [
  ...Object.entries(FIELDS).flatMap(([path, names]) => names.split(/\s+/).map((name) => path + name)),
  ...Object.keys(SITUATIONS),
];

export function statesOf(snapshot: Snapshot): Set<string> {
  const situations = Object.keys(SITUATIONS).filter((name) => SITUATIONS[name](snapshot));
  return new Set([...snapshot.records.flatMap(({ value }) => traitsOf(value)), ...situations]);
}
