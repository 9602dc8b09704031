// What each action asks of the engine. A preview and the action itself both come through here, with different ports.
import pMap from 'p-map';
import { selectJobs, selectsChanged } from '../../lib/compiler/selection.ts';
import { counted } from '../../lib/counted.ts';
import type { Engine } from '../../lib/engine/job-kind.ts';
import { markJob, touchFlag } from '../../lib/engine/operations/mark.ts';
import { cancelBackfill, pausePipeline, resumePipeline, startBackfill } from '../../lib/engine/operations/pipelines.ts';
import { cancelRun, currentGraph, rerunJob, retryRun, startRun } from '../../lib/engine/operations/runs.ts';
import { backfillKey, jobKey, runKey } from '../../lib/engine/rules/keys.ts';
import { lookMessage, objectMessage } from '../../lib/engine/rules/messages.ts';
import { isUnderWay } from '../../lib/engine/rules/records.ts';
import { FAN_OUT, readBackfill } from '../../lib/engine/store.ts';
import { addressOfFlag } from '../../lib/frontends/flag-address.ts';
import { rangeOf } from '../../lib/frontends/ranges.ts';
import { UserError } from '../../lib/user-error.ts';
import type { Action } from './action-schema.ts';
import type { ConsoleSession } from './session.ts';

type Of<Kind> = Extract<Action, { kind: Kind }>;

/** Does what the command of the same name does, and resolves to a sentence that says so. */
export async function operate(ports: Engine, session: ConsoleSession, action: Action): Promise<string> {
  const [{ pipeline }, { by, backend }] = [action, session];
  const intent = { by, force: 'force' in action ? action.force : undefined };
  switch (action.kind) {
    case 'retry':
      await backend.prepare?.(
        action.runs.map((run) => ({ pipeline, run })),
        ports,
      );
      await pMap(action.runs.toSorted(), (run) => retryRun(ports, { pipeline, run }, intent), FAN_OUT);
      return `Retrying ${counted(action.runs.length, 'run')} of ${pipeline}.`;
    case 'rerun':
      for (const run of await openAmong(ports, action))
        await rerunJob(ports, { pipeline, run, job: action.job }, intent);
      return `Running ${action.job} again.`;
    case 'run': {
      const [ref, only] = [{ pipeline, run: action.run }, await selected(ports, session, action)];
      await backend.prepare?.([{ ...ref, only }], ports);
      await startRun(ports, ref, { ...intent, only });
      return `Running ${pipeline} ${action.run}.`;
    }
    case 'cancel': {
      const jobs = action.job === undefined ? undefined : [action.job];
      const stopped = await cancelRun(ports, { pipeline, run: action.run }, { by, jobs });
      return stopped.length > 0 ? `Stopping ${counted(stopped.length, 'job')}.` : 'Nothing was waiting or running.';
    }
    case 'mark':
      await markJob(ports, { pipeline, run: action.run, job: action.job }, action.state, by);
      return `Marked ${action.job} as ${action.state}.`;
    case 'continue': {
      const key = action.at ? jobKey({ pipeline, ...action.at }) : backfillKey(pipeline);
      await ports.bus.publish('events', lookMessage(key, true));
      return 'Going on.';
    }
    case 'touch':
      return raiseFlag(ports, action.flag);
    case 'pause':
      return `${pipeline} ${(await pausePipeline(ports, pipeline, by)) ? 'is paused' : 'was paused already'}.`;
    case 'resume':
      return `${pipeline} ${(await resumePipeline(ports, pipeline)) ? 'is resumed' : 'was not paused'}.`;
    case 'backfill':
      return backfill(ports, session, action);
    case 'cancel-backfill':
      return (await cancelBackfill(ports, pipeline, by)) ? 'The backfill is cancelled.' : 'No backfill was under way.';
  }
}

/** The runs that exist, since a range may have gaps. If none does, it returns the first, for the engine to refuse. */
async function openAmong({ records }: Engine, { pipeline, runs }: Of<'rerun'>): Promise<string[]> {
  const entries = await records.get(runs.map((run) => runKey({ pipeline, run })));
  return entries.some(Boolean) ? runs.filter((_, at) => entries[at]).sort() : runs.slice(0, 1);
}

/**
 * The jobs that the dialog selects. A sandbox runs users' code only if a command line names it, so the selection's text
 * is not passed on, and the page starts no such job.
 */
async function selected(
  ports: Engine,
  { backend }: ConsoleSession,
  { pipeline, select }: Of<'run' | 'backfill'>,
): Promise<string[] | undefined> {
  if (selectsChanged(select))
    throw new UserError('`changed` needs a base to compare with, so use it on the command line.');
  const graphs = [await currentGraph(ports, pipeline)];
  const asked = select?.trim() ? selectJobs(graphs, select) : undefined;
  const chosen = backend.adjustSelection ? await backend.adjustSelection(graphs, asked) : asked;
  if (chosen && !chosen.has(pipeline))
    throw new UserError('None of these jobs may run in a sandbox unless a command names it.');
  return chosen?.get(pipeline);
}

/** Rewriting a flag that exists would give it a new version, and every job that read it would run again. */
async function raiseFlag(ports: Engine, flag: string): Promise<string> {
  const { objects, bus } = ports;
  const { bucket, object } = addressOfFlag(objects, flag);
  if (!bucket || !object || !(await objects.bucket(bucket).stat(object)))
    return `Raised ${await touchFlag(ports, flag)}.`;
  await bus.publish('events', objectMessage(bucket, object));
  return `${flag} is up already, and was left as it is.`;
}

/** Accepts a date typed with other separators or without leading zeros, such as `2026/12/1`. */
const asRunId = (typed: string): string =>
  typed.trim().replace(/^\d{4}([/.-]\d\d?){1,2}(?!\d)/, (date) =>
    date
      .split(/\D/)
      .map((part) => part.padStart(2, '0'))
      .join('-'),
  );

async function backfill(ports: Engine, session: ConsoleSession, action: Of<'backfill'>): Promise<string> {
  const { by, backend } = session;
  const { pipeline, parallel, missing, fullRefresh, force, resumes } = action;
  const { manifest } = await currentGraph(ports, pipeline);
  const { from, to, runs } = rangeOf(manifest, { from: asRunId(action.from), to: asRunId(action.to) });
  const only = await selected(ports, session, action);
  await backend.prepare?.(
    runs.map((ref) => ({ ...ref, only })),
    ports,
  );
  const last = await readBackfill(ports, pipeline);
  // The engine resumes a backfill of the same range that ended with failures, skipping what succeeded. Nobody has asked
  // for that here, so the old one is cancelled first.
  const isAfresh = !resumes && !missing && last?.from === from && last.to === to && !isUnderWay(last);
  if (isAfresh) await cancelBackfill(ports, pipeline, by);
  await startBackfill(ports, pipeline, { from, to, by, parallel, missing, fullRefresh, force, only });
  return `Backfilling ${pipeline} from ${from} to ${to}.`;
}
