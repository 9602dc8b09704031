import type { Ports } from '../ports/index.ts';
import { RECORD_FORMAT, type JobRecord } from './rules/job-record.ts';
import { jobKey, slotsKey } from './rules/keys.ts';
import type { SlotsRecord } from './rules/records.ts';
import { decide } from './decide.ts';
import { read, readMany, save } from './store.ts';
import { queueFor } from './turns.ts';
import { readView } from './view.ts';

/** Frees the slots of jobs that no longer hold their ticket, and gives them to those that wait. */
export async function tendSlots(ports: Ports, pipeline: string): Promise<void> {
  const entry = await read<SlotsRecord>(ports, slotsKey(pipeline));
  const before = entry?.value.holders ?? [];
  const records = await readMany<JobRecord>(ports, before.map(jobKey));
  const holders = before.filter(({ ticket }, at) => records[at]?.value.ticket === ticket);
  const kept = holders.length;

  const [first] = await queueFor(ports, 'slot', pipeline, 1);
  const cap = first && ((await readView(ports, first))?.manifest.maxRunning ?? kept + 1);
  const free = (cap ?? 0) - kept;
  // Those that hold a slot and have not started are still in the queue.
  const unstarted = new Set(records.filter((record) => record?.value.state === 'waiting').map((record) => record?.key));
  const waiting = free > 0 ? await queueFor(ports, 'slot', pipeline, free + unstarted.size) : [];
  for (const { run, job, ticket } of waiting) {
    if (ticket === undefined || holders.length >= (cap ?? 0) || holders.some((held) => held.ticket === ticket))
      continue;
    holders.push({ pipeline, run, job, ticket });
  }

  if (kept < before.length || holders.length > kept) {
    const saved = await save<SlotsRecord>(ports, { format: RECORD_FORMAT, kind: 'slots', pipeline, holders }, entry);
    if (!saved) return tendSlots(ports, pipeline);
  }
  await decide(
    ports,
    holders.filter((holder, at) => at >= kept || unstarted.has(jobKey(holder))),
  );
}
