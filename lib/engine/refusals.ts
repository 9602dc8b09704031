// Reads what the rules on refusals need. For most jobs that is nothing.
import { resultVersionOf } from '../compiler/edits/results.ts';
import type { Job } from '../compiler/manifest.ts';
import { lastRunOf, runAt } from '../time/runs.ts';
import { loadRevision, readCatalogueEntry } from './catalogue.ts';
import { whyInputIsEmpty } from './emptied-inputs.ts';
import { whyPastRetention } from './expired.ts';
import { readView } from './facts.ts';
import type { LookPorts, Reader } from './job-kind.ts';
import type { JobRecord } from './rules/job-record.ts';
import { jobKey } from './rules/keys.ts';
import { refsBeside } from './rules/neighbours.ts';
import { rankRange, STANDINGS, type Standing } from './rules/ranks.ts';
import type { Facts } from './rules/readiness.ts';
import type { JobRef } from './rules/records.ts';
import {
  clockRefusal,
  displacedBy,
  lastWroteAt,
  needsOrder,
  newerDue,
  olderSqlRefusal,
  orderRefusal,
  overtakenRefusal,
  skippedRefusal,
  stuckRefusal,
  unsafeRefusal,
  type Refusal,
} from './rules/refusals.ts';
import { list, readMany } from './store.ts';
import { explain } from './why.ts';
import { inEachStanding } from './windows.ts';

export async function findRefusal(ports: Reader & LookPorts, facts: Facts): Promise<Refusal | undefined> {
  let refusal = clockRefusal(facts, facts.now) ?? (await whyOvertaken(ports, facts));
  // A table aside holds no other run's work.
  if (facts.refresh) return refusal ?? whyInputIsEmpty(ports, facts);
  refusal ??= await whyOutOfOrder(ports, facts);
  for (const newer of facts.needsNoBuild ? [] : displacedBy(facts, facts.admission, facts.now))
    refusal ??= await whyNotPutBack(ports, facts, newer);
  refusal ??= await whyLookbackUndoesEdit(ports, facts);
  return refusal ?? (await whyPastRetention(ports, facts)) ?? whyInputIsEmpty(ports, facts);
}

/** A run keeps its revision, and with `lookback` it would write its old SQL's rows over those of a newer one. */
async function whyLookbackUndoesEdit(ports: Reader, facts: Facts): Promise<Refusal | undefined> {
  const { job, manifest, record } = facts;
  if (!job.lookback) return undefined;
  const { pipeline, calendar } = manifest;
  const keys = refsBeside(record, calendar, -job.lookback, -1).map(jobKey);
  const others = (await readMany<JobRecord>(ports, keys)).flatMap((entry) =>
    entry?.value.result && entry.value.result.revision !== manifest.revision ? entry.value : [],
  );
  const current = others.length > 0 ? await readCatalogueEntry(ports, pipeline) : undefined;
  for (const { revision } of current ? [current, ...current.earlier] : []) {
    if (revision === manifest.revision) break;
    const edited = others.findLast(({ result }) => result!.revision === revision);
    const newer = edited && (await loadRevision(ports, pipeline, revision)).job(job.id);
    if (newer && resultVersionOf(newer) !== resultVersionOf(job)) return olderSqlRefusal(facts, edited);
  }
  return undefined;
}

/** Enough to see past the runs that a backfill has open. */
const LATER_RUNS_READ = 64;

async function whyOvertaken(ports: Reader, facts: Facts): Promise<Refusal | undefined> {
  const { job, record, run, time, admission } = facts;
  // The newest run has to put back a table that holds one period, whatever its inputs hold by now.
  const putsBack = record.result !== undefined && admission?.tables[job.id]?.newest === run.run;
  // The run that is due reads its inputs as they stand, though a more frequent pipeline or an early file is ahead of it.
  if (!job.overtakers || run.forced || putsBack || !newerDue(facts, facts.now)) return undefined;
  for (const overtaker of job.overtakers) {
    const { calendar, runs } = overtaker;
    const from = runAt(calendar, lastRunOf(calendar, runs, time).end).id;
    const found = await inEachStanding(STANDINGS, (standing) =>
      list<JobRecord>(ports, { ranks: rankRange(overtaker, standing, { from }), limit: LATER_RUNS_READ }),
    );
    const later = found.findLast(({ value }) => lastWroteAt(value));
    if (later) return overtakenRefusal(facts, overtaker, later.value);
  }
  return undefined;
}

async function whyOutOfOrder(ports: Reader & LookPorts, facts: Facts): Promise<Refusal | undefined> {
  const { job, record, run, now } = facts;
  // A rebuild puts back a table that holds one period, so it is not out of its order.
  if (!needsOrder(facts, now) || run.forced || record.result) return undefined;
  const inRange = async (standing: Standing, range: { from?: string; to?: string }, limit: number) =>
    list<JobRecord>(ports, { ranks: rankRange(record, standing, range), descending: range.to !== undefined, limit });
  const found = await inEachStanding(STANDINGS, (standing) => inRange(standing, { from: run.run }, LATER_RUNS_READ));
  // If the job only overwrites rows, a later run that is already due again will mend them.
  const stands = (later: JobRecord): boolean => job.ordered?.how === 'builds' || later.result !== undefined;
  const next = found
    .map(({ value }) => value)
    .find((later) => later.run !== run.run && lastWroteAt(later) && stands(later));
  if (!next) return undefined;

  // The tables may have been emptied, to be built again from the first period on.
  const [before] = await inRange('done', { to: run.run }, 1);
  if (before && (lastWroteAt(before.value) ?? 0) > lastWroteAt(next)!) return undefined;
  const rows = await Promise.all(job.ordered!.tables.map((table) => ports.warehouse.countRows(table)));
  return rows.some(Boolean) ? orderRefusal(facts, next) : undefined;
}

async function whyNotPutBack(ports: Reader, facts: Facts, newer: JobRef): Promise<Refusal | undefined> {
  const view = await readView(ports, newer);
  if (!view) return undefined;
  const { record, job } = view;
  if (record.result) {
    if (facts.run.forced) return undefined;
    if (record.state === 'skipped') return skippedRefusal(facts, await firstSkipped(ports, newer, job));
    return record.unsafe && !job.amends ? unsafeRefusal(facts, newer) : undefined;
  }
  const causes = await explain(ports, [newer]);
  // Another job that was refused may be waiting for this one in turn, and then one of the two must go first.
  const isAwaited = causes.some((cause) => jobKey(cause) === jobKey(facts.record));
  const isStuck = causes.some(
    ({ remedy, secondary }) => remedy && (!secondary || (remedy.kind !== 'commands' && !isAwaited)),
  );
  return isStuck ? stuckRefusal(facts.job, newer) : undefined;
}

/** A job that was skipped along with its input would be skipped again, so it is that input which has to run. */
async function firstSkipped(ports: Reader, ref: JobRef, { periodInputs }: Job): Promise<JobRef> {
  for (const id of periodInputs) {
    const input = await readView(ports, { ...ref, job: id });
    if (input?.record.state === 'skipped') return firstSkipped(ports, { ...ref, job: id }, input.job);
  }
  return ref;
}
