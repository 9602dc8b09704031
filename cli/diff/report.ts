import { counted } from '../../lib/counted.ts';
import { listed } from '../../lib/listed.ts';
import type { Value } from '../../lib/ports/warehouse.ts';
import { escaped, rowOf } from '../terminal/markdown.ts';
import { colours, printable } from '../terminal/output.ts';
import type { Built } from './built.ts';
import type { Example, TableDiff } from './compare.ts';

/** A table that could not be compared. `summary` is what of the error may be shown to anyone. */
export interface Uncompared {
  name: string;
  error: string;
  summary: string;
}

export interface Report extends Pick<Built, 'unfinished'> {
  sandbox: string;
  tables: (TableDiff | Uncompared)[];
}

const LONGEST_VALUE = 40;
const JOBS_NAMED = 10;
const UNPAIRED_HINT = 'To see which columns changed, pair the rows with --key. To leave one out, use --ignore.';

const figure = (count: number | null): string => count?.toLocaleString('en-US') ?? 'none';

function describePeriods({ periods }: TableDiff): string {
  return periods?.map(({ from, to }) => (from === to ? from : `${from} to ${to}`)).join(', ') ?? 'all';
}

/** What is said of a table besides its counts. No line holds a value of a row. */
function detailsOf({ columns, byColumn, notes, rows }: TableDiff): string[] {
  const line = (title: string, items: string[]): string[] =>
    items.length > 0 ? [`${title}: ${items.join(', ')}`] : [];
  if (rows.real === null || rows.sandbox === null) return notes;
  return [
    ...line('Columns added', columns.added),
    ...line('Columns removed', columns.removed),
    ...line(
      'Columns renamed',
      columns.renamed.map(({ from, to }) => `${from} to ${to}`),
    ),
    ...line(
      'Types changed',
      columns.retyped.map(({ name, from, to }) => `${name} from ${from} to ${to}`),
    ),
    ...line(
      'Rows changed, by column',
      Object.entries(byColumn).map(([name, count]) => `${name} ${figure(count)}`),
    ),
    ...notes,
  ];
}

function describeUnfinished({ unfinished }: Report): string[] {
  if (unfinished.length === 0) return [];
  const named = unfinished.map(({ id, run, state }) => `${id} (${run}, ${state})`);
  return [
    `${counted(unfinished.length, 'job')} did not succeed, so this is not the whole change: ${listed(named, JOBS_NAMED)}.`,
  ];
}

function shown(value: Value): string {
  const characters = Array.from(value === null ? 'NULL' : JSON.stringify(value));
  return characters.length > LONGEST_VALUE
    ? `${characters.slice(0, LONGEST_VALUE - 1).join('')}…`
    : characters.join('');
}

function describeExample(example: Example): string {
  const pairs = (row: Record<string, Value>): string =>
    Object.entries(row)
      .map(([name, value]) => `${name} ${shown(value)}`)
      .join(', ');
  if (example.change !== 'changed') return `${example.change === 'added' ? '+' : '-'} ${pairs(example.row)}`;
  return `~ ${pairs(example.key)}: ${example.column} ${shown(example.real)} -> ${shown(example.sandbox)}`;
}

function describeTable(table: TableDiff | Uncompared): string {
  const title = colours.bold(printable(table.name));
  if ('error' in table) return `${title}: could not be compared. ${printable(table.error)}`;
  const { added, removed, changed, rows, key, periods, examples } = table;
  const counts = [`${figure(added)} added`, `${figure(removed)} removed`, `${figure(changed)} changed`];
  const basis = `${periods ? ` in ${describePeriods(table)}` : ''}, ${key ? `by ${key.join(', ')}` : 'as whole rows'}`;
  const sizes = `Rows: ${figure(rows.real)} real, ${figure(rows.sandbox)} in the sandbox${basis}`;
  const hint = !key && added > 0 && removed > 0 ? [UNPAIRED_HINT] : [];
  const lines = [sizes, ...hint, ...detailsOf(table), ...examples.map(describeExample)];
  const summary = added + removed + changed === 0 ? 'the same rows' : counts.join(', ');
  return [`${title}: ${summary}`, ...lines.map((line) => `  ${printable(line)}`)].join('\n');
}

const NOTHING_BUILT = 'The sandbox has built no table.';

export function asText(report: Report): string {
  const tables = report.tables.length > 0 ? report.tables.map(describeTable) : [NOTHING_BUILT];
  return [...tables, ...describeUnfinished(report).map(printable)].join('\n\n');
}

/** For a pull request, which people who may not see the rows can read. So it has counts and names, and no value. */
export function asMarkdown(report: Report): string {
  const rows = report.tables.map((table) => {
    if ('error' in table) return rowOf([escaped(table.name), 'not compared', '', '', '', '', '', '']);
    const counts = [table.rows.real, table.rows.sandbox, table.added, table.removed, table.changed].map(figure);
    return rowOf([table.name, describePeriods(table), table.key?.join(', ') ?? 'whole rows', ...counts].map(escaped));
  });
  const head = [
    rowOf(['Table', 'Periods', 'Key', 'Real rows', 'Sandbox rows', 'Added', 'Removed', 'Changed']),
    rowOf(['---', '---', '---', '--:', '--:', '--:', '--:', '--:']),
  ];
  const details = report.tables.flatMap((table) => {
    const lines = 'error' in table ? [table.summary] : detailsOf(table);
    return lines.length > 0 ? [`- **${escaped(table.name)}**`, ...lines.map((line) => `  - ${escaped(line)}`)] : [];
  });
  return [
    `### Tables in the sandbox ${escaped(report.sandbox)}`,
    rows.length > 0 ? [...head, ...rows].join('\n') : NOTHING_BUILT,
    ...(details.length > 0 ? [details.join('\n')] : []),
    ...describeUnfinished(report).map(escaped),
  ].join('\n\n');
}
