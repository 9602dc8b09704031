import type { LogEntry, Ports } from '../ports/index.ts';
import { needsPerson, newJobRecord, type JobRecord, type JobRef, type RunRef } from './rules/job-record.ts';
import { jobKey, pipelineKey, runKey } from './rules/keys.ts';
import { recoveryData } from './rules/messages.ts';
import type { RunRecord } from './rules/records.ts';
import type { Graph } from '../compiler/graph.ts';
import { revive } from './rules/transitions.ts';
import type { RunTime } from '../time/calendar.ts';
import { runOf } from '../time/runs.ts';
import { UserError } from '../user-error.ts';
import { loadCurrent } from './catalogue.ts';
import { openRun } from './open-run.ts';
import { sendLooks } from './send.ts';
import { change, read } from './store.ts';
import { readJobAndRun } from './view.ts';
import { explain } from './why.ts';

const MESSAGE_IDS_KEPT = 20;
const JOBS_NAMED = 10;

/** A message that can do nothing is acknowledged all the same, or it would come back for a day. */
export function ignore(ports: Ports, problem: string, recover?: LogEntry['recover']): void {
  ports.log({ severity: 'WARNING', event: 'ignored', message: `ignored a message: ${problem}`, recover });
}

async function resolve(ports: Ports, { pipeline, run }: RunRef): Promise<{ graph: Graph; time: RunTime } | void> {
  const graph = (await read(ports, pipelineKey(pipeline))) && (await loadCurrent(ports, pipeline));
  if (!graph) return ignore(ports, `no pipeline named ${pipeline} is deployed here`);
  try {
    return { graph, time: runOf(graph.manifest.calendar, run) };
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return ignore(ports, error.message);
  }
}

/** A person's `{pipeline, run}` opens that run, once. */
export async function openByMessage(ports: Ports, ref: RunRef): Promise<void> {
  const found = await resolve(ports, ref);
  if (!found) return;
  const { changed } = await openRun(ports, found.graph.manifest, found.time, { origin: 'person', by: 'a message' });
  if (!changed) ignore(ports, `${ref.pipeline} ${ref.run} is open already; to retry a job, name it on the jobs topic`);
  await sendLooks(ports, [runKey({ ...ref, run: found.time.id })]);
}

/** A person's `{pipeline, run, job}` starts that job again if it needs a person, on the current revision. */
export async function recoverByMessage(ports: Ports, named: JobRef, messageId: string): Promise<void> {
  const found = await resolve(ports, named);
  if (!found) return;
  const { manifest } = found.graph;
  const ref = { pipeline: named.pipeline, run: found.time.id, job: named.job };
  if (!found.graph.job(ref.job)) {
    const some = manifest.jobs.slice(0, JOBS_NAMED).map(({ id }) => id);
    return ignore(ports, `${ref.pipeline} has no job ${ref.job}; its jobs include ${some.join(', ')}`);
  }
  const { entry, run } = await readJobAndRun(ports, ref);
  if (!run) {
    const data = recoveryData({ pipeline: ref.pipeline, run: ref.run });
    return ignore(ports, `${ref.pipeline} ${ref.run} has not been opened`, { topic: 'events', data });
  }
  const looks = [runKey(ref), jobKey(ref)];
  if (entry?.value.messages?.includes(messageId)) return sendLooks(ports, looks);

  const isWanted = entry !== undefined && needsPerson(entry.value);
  if (isWanted && run.revision !== manifest.revision) {
    await change<RunRecord>(
      ports,
      runKey(ref),
      (open) => open && { ...open, revision: manifest.revision, unannounced: 'all' },
    );
  }
  const now = ports.clock.now();
  await change<JobRecord>(ports, jobKey(ref), (record = newJobRecord(ref, now)) => {
    if (record.messages?.includes(messageId)) return undefined;
    const next = isWanted && needsPerson(record) ? revive(record, `message ${messageId}`, now) : record;
    return { ...next, messages: [...(record.messages ?? []), messageId].slice(-MESSAGE_IDS_KEPT) };
  });
  await sendLooks(ports, looks);
  if (!isWanted) await explainIgnored(ports, ref);
}

async function explainIgnored(ports: Ports, ref: JobRef): Promise<void> {
  const [cause] = await explain(ports, [ref]);
  const works = cause?.remedy?.kind === 'retry' || cause?.remedy?.kind === 'rerun';
  const problem =
    cause?.message ?? `${ref.pipeline} ${ref.run} ${ref.job} has succeeded; \`noroshi rerun\` runs it again`;
  ignore(ports, problem, works ? { topic: 'jobs', data: recoveryData(cause) } : undefined);
}
