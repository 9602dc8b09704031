import type { Job } from '../../lib/compiler/manifest.ts';
import { counted } from '../../lib/counted.ts';
import { isDone, type JobRecord } from '../../lib/engine/rules/job-record.ts';
import type { JobStatus } from '../../lib/engine/rules/status.ts';
import { list, read, type ReadPorts } from '../../lib/engine/store.ts';
import { itemsOf } from '../../lib/jobs/code/items.ts';
import { MAIN_TASK, tasksPrefix, type TaskRecord } from '../../lib/jobs/code/tasks.ts';
import { chunksPrefix, ledgerKey, type ChunkRecord, type LedgerRecord } from '../../lib/jobs/ingest/state/records.ts';
import { byUrgency } from '../api/urgency.ts';
import type { Breakdown } from '../api/views.ts';

type Row = Breakdown['listed'][number];

const MOST_LISTED = 200;
const STATES = {
  done: 'succeeded',
  stopped: 'cancelled',
  failed: 'failed',
  running: 'running',
  queued: 'queued',
  skipped: 'skipped',
} as const;

/**
 * For an ingest, its chunks, or its files once it has succeeded. For a TypeScript step, the items that it fans out
 * over.
 */
export async function readBreakdown(
  ports: ReadPorts,
  { action }: Job,
  { record, chunks }: JobStatus,
): Promise<Breakdown | undefined> {
  if (!record) return undefined;
  if (action.kind === 'code') return breakdownOf('item', await readItems(ports, record));
  if (action.kind !== 'ingest') return undefined;
  if (isDone(record)) return breakdownOf('file', await readFiles(ports, record));
  // Chunks that an earlier attempt finished count too, though they are not listed.
  return chunks && { noun: 'chunk', listed: mostPressing(await readChunks(ports, record)), ...chunks };
}

function breakdownOf(noun: Breakdown['noun'], rows: Row[]): Breakdown | undefined {
  if (rows.length === 0) return undefined;
  const failed = rows.filter(({ state }) => state === 'failed').length;
  return { noun, total: rows.length, done: rows.filter(isDone).length, failed, listed: mostPressing(rows) };
}

function mostPressing(rows: Row[]): Row[] {
  return rows.sort(byUrgency).slice(0, MOST_LISTED);
}

const rowsIn = (rows: number | undefined): string | undefined =>
  rows === undefined ? undefined : counted(rows, 'row');

async function readItems(ports: ReadPorts, record: JobRecord): Promise<Row[]> {
  const entries = await list<TaskRecord>(ports, { prefix: tasksPrefix(record) });
  const tasks = new Map(
    entries.filter(({ value }) => value.series === record.series?.id).map(({ value }) => [value.id, value]),
  );
  return itemsOf(tasks.get(MAIN_TASK)?.list?.items ?? '[]').map(({ id, label }) => {
    const task = tasks.get(id);
    return {
      label,
      state: task ? STATES[task.state] : 'waiting',
      detail: task?.failure?.message ?? rowsIn(task?.rows),
    };
  });
}

async function readFiles(ports: ReadPorts, record: JobRecord): Promise<Row[]> {
  const files = (await read<LedgerRecord>(ports, ledgerKey(record)))?.value.files ?? [];
  return files.map(({ name, size }) => ({ label: name, state: 'succeeded', detail: counted(size, 'byte') }));
}

async function readChunks(ports: ReadPorts, record: JobRecord): Promise<Row[]> {
  const chunks = (await list<ChunkRecord>(ports, { prefix: chunksPrefix(record) })).map(({ value }) => value);
  return chunks
    .filter(({ attempt }) => attempt === record.attempt)
    .sort((a, b) => a.file.localeCompare(b.file) || a.from.line - b.from.line)
    .map(({ file, from, state, failure, tally }) => ({
      label: `${file}, from line ${from.line}`,
      state: STATES[state],
      detail: failure?.message ?? tally?.failure ?? rowsIn(tally?.rows),
    }));
}
