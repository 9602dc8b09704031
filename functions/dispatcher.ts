import type { Delivery } from '../lib/ports/bus.ts';
import type { Ports } from '../lib/ports/index.ts';
import { receiptMd5, refOfFlag } from '../lib/runs/flags.ts';
import { objectInputName } from '../lib/runs/inputs.ts';
import { isActive, type JobRecord, type JobRef } from '../lib/runs/job-record.ts';
import { jobKey, refOfKey } from '../lib/runs/keys.ts';
import { parseEvent, type Event } from '../lib/runs/messages.ts';
import type { RunRecord } from '../lib/runs/records.ts';
import { announce, settleRun, tellDependants } from './engine/announce.ts';
import { tendBackfill } from './engine/backfill.ts';
import { decide } from './engine/decide.ts';
import { readFlag, syncFlag } from './engine/flags.ts';
import { watchersOf } from './engine/lower.ts';
import { ignore, openByMessage } from './engine/recover.ts';
import { tendRun } from './engine/runs.ts';
import { tendSchedule } from './engine/schedule.ts';
import { sendAttempt } from './engine/send.ts';
import { tendSlots } from './engine/slots.ts';
import { read } from './engine/store.ts';
import { sweep } from './engine/sweep.ts';
import { tendTurn } from './engine/turns.ts';
import { readView } from './engine/view.ts';
import { findArrivals, noticeFile } from '../lib/jobs/ingest/arrivals.ts';
import { tidyChunks } from '../lib/jobs/ingest/ledger.ts';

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
