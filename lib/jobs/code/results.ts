// What the end of a task means for its record, and the tasks' records for the job.
import { posix } from 'node:path';
import type { ThreadResult } from '../../ports/threads.ts';
import type { Verdict } from '../../engine/rules/attempts.ts';
import type { Failure } from '../../engine/rules/job-record.ts';
import { digest } from '../../digest.ts';
import { holdsSecret, type Redact } from '../../secrets/redact.ts';
import type { PlaceFinder } from './source-map.ts';
import { MAX_ITEMS, MAX_ITEMS_BYTES, type TaskRecord } from './tasks.ts';
import { formatDuration } from '../../time/duration.ts';
import type { Attempt } from '../../engine/job-kind.ts';

const LONGEST_MESSAGE = 2000;
const LONGEST_LABEL = 80;
const FAILURES_NAMED = 3;

export interface Item {
  id: string;
  value: unknown;
  label: string;
}

const shortened = (text: string, length: number): string => (text.length > length ? `${text.slice(0, length)}…` : text);

/** An item is known by its value, so it keeps its record and its key when the list around it changes. */
export function itemsOf(json: string): Item[] {
  const seen = new Map<string, number>();
  return (JSON.parse(json) as unknown[]).map((value) => {
    const text = JSON.stringify(value);
    const twins = seen.get(text) ?? 0;
    seen.set(text, twins + 1);
    return { id: digest(text, twins), value, label: shortened(text, LONGEST_LABEL) };
  });
}

export function refuseList(json: string, secrets: string[]): Failure | undefined {
  const [count, bytes] = [(JSON.parse(json) as unknown[]).length, Buffer.byteLength(json)];
  const refused = (message: string): Failure => ({ kind: 'permanent', message });
  if (count > MAX_ITEMS)
    return refused(`it returned ${count} items, and the limit is ${MAX_ITEMS}; put several in each`);
  if (bytes > MAX_ITEMS_BYTES) {
    return refused(
      `its list is ${bytes} bytes of JSON, and the limit is ${MAX_ITEMS_BYTES}; return ids, not whole rows`,
    );
  }
  if (!holdsSecret(json, secrets)) return undefined;
  return refused('its list holds a secret, and lists are recorded; read it in `each`');
}

export function overrun({ ports }: Attempt, isItem: boolean): Failure {
  const advice = isItem ? 'make the items smaller' : 'return a list to fan out over';
  const limit = formatDuration(ports.settings.callBudgetMs);
  const message = `it was stopped, because TypeScript must finish within one call of the function (${limit}); ${advice}, or move the work to a container`;
  return { kind: 'permanent', message };
}

export function failureOfThrow(
  { job }: Attempt,
  { message, stack, errorKind }: Extract<ThreadResult, { kind: 'threw' }>,
  { placesIn, redact }: { placesIn: PlaceFinder; redact: Redact },
): Failure {
  const places = placesIn(stack);
  const own = places.find(({ file }) => file === posix.basename(job.file));
  const [innermost] = places;
  const elsewhere =
    innermost && innermost.file !== own?.file
      ? ` (at ${posix.join(posix.dirname(job.file), innermost.file)}:${innermost.line})`
      : '';
  return {
    kind: errorKind === 'permanent' || errorKind === 'conflict' ? errorKind : 'transient',
    message: shortened(redact(message), LONGEST_MESSAGE) + elsewhere,
    line: own?.line,
  };
}

/** Items that failed alike are named once. */
function nameFailures(failures: { label: string; message: string }[]): string {
  const alike = new Map<string, { label: string; others: number }>();
  for (const { label, message } of failures) {
    const known = alike.get(message);
    if (known) known.others++;
    else alike.set(message, { label, others: 0 });
  }
  return [...alike]
    .slice(0, FAILURES_NAMED)
    .map(([message, { label, others }]) => `${label}${others > 0 ? ` and ${others} more` : ''}: ${message}`)
    .join('; ');
}

export function verdictOf(main: TaskRecord, items: { label: string; task: TaskRecord }[]): Verdict {
  if (main.failure) return { kind: 'failed', failure: main.failure };
  const failures = items.flatMap(({ label, task: { failure } }) => (failure ? [{ label, ...failure }] : []));
  const [first] = failures;
  if (first) {
    const message = `${failures.length} of ${items.length} items failed, and a retry runs only those. ${nameFailures(failures)}`;
    const kind = failures.find((failure) => failure.kind !== 'permanent')?.kind ?? 'permanent';
    return { kind: 'failed', failure: { kind, message, line: first.line } };
  }
  const tasks = [main, ...items.map(({ task }) => task)];
  const sum = (figure: 'rows' | 'bytes'): number | undefined =>
    tasks.some((task) => task[figure] !== undefined)
      ? tasks.reduce((total, task) => total + (task[figure] ?? 0), 0)
      : undefined;
  return { kind: 'done', skipped: main.state === 'skipped', rows: sum('rows'), bytes: sum('bytes') };
}
