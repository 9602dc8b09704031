import type { Delivery } from '../ports/bus.ts';
import type { Ports } from '../ports/index.ts';
import { receiptMd5, refOfFlag } from './rules/flags.ts';
import { objectInputName } from './rules/inputs.ts';
import { isActive, type JobRecord, type JobRef } from './rules/job-record.ts';
import { jobKey, refOfKey } from './rules/keys.ts';
import { parseEvent, type Event } from './rules/messages.ts';
import type { RunRecord } from './rules/records.ts';
import { announce, settleRun, tellDependants } from './announce.ts';
import { tendBackfill } from './backfill.ts';
import { decide } from './decide.ts';
import { readFlag, syncFlag } from './flags.ts';
import { watchersOf } from './lower.ts';
import { ignore, openByMessage } from './recover.ts';
import { tendRun } from './runs.ts';
import { tendSchedule } from './schedule.ts';
import { sendAttempt } from './send.ts';
import { tendSlots } from './slots.ts';
import { read } from './store.ts';
import { sweep } from './sweep.ts';
import { tendTurn } from './turns.ts';
import { readView } from './view.ts';
import { findArrivals, noticeFile } from '../jobs/ingest/arrivals.ts';
import { tidyChunks } from '../jobs/ingest/ledger.ts';

/** The dispatcher. An event is only a hint of where to look: what happens follows from the records and the flags. */
export async function handleEvent(ports: Ports, delivery: Delivery): Promise<void> {
  const event = parseEvent(delivery);
  switch (event.kind) {
    case 'look':
      return look(ports, event);
    case 'tick':
      // Our clock may trail the scheduler's.
      return tendSchedule(ports, event.pipeline, Math.max(ports.clock.now(), delivery.publishedAt));
    case 'sweep':
      return sweep(ports);
    case 'object':
      return noticeObject(ports, event);
    case 'run':
      return openByMessage(ports, event);
    case 'malformed':
      return ignore(ports, event.problem);
    case 'irrelevant':
      return;
  }
}

async function look(ports: Ports, { key, raised, silent }: Extract<Event, { kind: 'look' }>): Promise<void> {
  const ref = refOfKey(key);
  switch (key.slice(0, key.indexOf('|'))) {
    case 'job':
      return raised === undefined ? lookAtJob(ports, ref, silent === true) : announce(ports, ref, raised);
    case 'run': {
      await tendRun(ports, ref);
      const run = await read<RunRecord>(ports, key);
      return run && settleRun(ports, run.value);
    }
    case 'pipeline':
      return tendSchedule(ports, ref.pipeline, ports.clock.now());
    case 'turn':
      return tendTurn(ports, ref.pipeline);
    case 'slots':
      return tendSlots(ports, ref.pipeline);
    case 'backfill':
      return tendBackfill(ports, ref.pipeline);
    case 'ledger':
      return tidyChunks(ports, ref);
    case 'arrivals':
      return findArrivals(ports, ref.pipeline);
    default:
      return ignore(ports, `${key} names no record`);
  }
}

async function lookAtJob(ports: Ports, ref: JobRef, silent: boolean): Promise<void> {
  const queued = await decide(ports, [ref], { input: silent ? 'any' : undefined });
  await announce(ports, ref);
  const view = silent && queued.length === 0 ? await readView(ports, ref) : undefined;
  if (view && isActive(view.record)) await sendAttempt(ports, view.job, view.record);
}

async function noticeObject(ports: Ports, { bucket, name, md5 }: Extract<Event, { kind: 'object' }>): Promise<void> {
  const { names } = ports.objects;
  const ref = bucket === names.flags ? refOfFlag(name) : undefined;
  if (ref) return noticeFlag(ports, ref, md5);
  const input = objectInputName(bucket, name, names.flags);
  const watchers = await watchersOf(ports, input);
  await decide(ports, watchers, { input });
  if (bucket === names.raw) await noticeFile(ports, name, watchers.length > 0);
}

async function noticeFlag(ports: Ports, ref: JobRef, md5: string | undefined): Promise<void> {
  const record = (await read<JobRecord>(ports, jobKey(ref)))?.value;
  // Most are our own receipts, which their records announce.
  if (record?.result && receiptMd5(record) === md5) return;
  const flag = await readFlag(ports, ref);
  if (!flag) return;
  // Another deployment or another tool raised it, so no record of ours will announce it.
  if (!record || (flag.attempt === undefined && !record.result)) await tellDependants(ports, ref);
  else if (flag.attempt !== record.result?.attempt) await syncFlag(ports, ref);
}
