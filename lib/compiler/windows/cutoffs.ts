// A cutoff keeps a read from seeing the rows of later periods. This writes it into the job's SQL.
import { remembered } from '../../remembered.ts';
import { referencesOf } from '../../sql/effects/script.ts';
import { quoteName, quoteString } from '../../sql/quote.ts';
import type { From, FromOf, Span } from '../../sql/syntax/ast.ts';
import { tokenize } from '../../sql/syntax/tokens.ts';
import { Walker } from '../../sql/syntax/walker.ts';
import type { SqlTemplate, TimeHole } from '../../sql/template.ts';
import { sameName } from '../../sql/types.ts';
import type { Calendar } from '../../time/calendar.ts';
import type { PeriodColumn } from '../manifest.ts';
import { type Edit, type PlacedScript, type Renamer, templateOf } from '../sql-text.ts';

/** A row is read if any of `columns` is no later than the writer's period, or the first is NULL. */
export interface Cutoff {
  columns: PeriodColumn[];
  /** The writer's. */
  calendar: Calendar;
  /** Absent if the writer's periods are the reader's. */
  of: TimeHole['of'];
}

/** The cutoffs of one text, and the views whose text is sent in place of their names, each by where its name starts. */
export interface Rewrite {
  script: PlacedScript;
  cutoffs: Map<number, Cutoff>;
  views: Map<number, Rewrite>;
}

interface TableInFrom {
  table: FromOf<'table'>;
  /** With its TABLESAMPLE, if it has one. */
  whole: From;
}

class Tables extends Walker {
  readonly found = new Map<number, TableInFrom>();

  override from(whole: From): void {
    const table = whole.kind === 'sample' ? whole.input : whole;
    if (table.kind === 'table' && !this.found.has(table.path.start)) this.found.set(table.path.start, { table, whole });
    super.from(whole);
  }
}

/** The tables that stand in a FROM clause, where a subquery could, by where their names start. */
export const tablesInFrom = remembered((script: PlacedScript): Map<number, TableInFrom> => {
  const tables = new Tables();
  for (const { statement } of script.steps) tables.statement(statement);
  return tables.found;
});

function soFar(
  { type, daysBehind, isPeriodBehind }: PeriodColumn,
  column: string,
  { calendar, of }: Cutoff,
): SqlTemplate {
  const holes = [isPeriodBehind ? 'period_start' : 'period_end', 'end_date'] as const;
  const [periodEnd, lastDay] = holes.map((hole): TimeHole => ({ hole, ...(of && { of }) }));
  const { timezone, period } = calendar;
  const zone = quoteString(timezone);
  const end: SqlTemplate = daysBehind
    ? ['TIMESTAMP(DATETIME_SUB(DATETIME(', periodEnd!, `, ${zone}), INTERVAL ${daysBehind} DAY), ${zone})`]
    : [periodEnd!];
  const endAs = (as: string): SqlTemplate => [`${as}(`, ...end, `, ${zone})`];
  const behind = daysBehind ? ` - ${daysBehind}` : '';
  switch (type) {
    case 'instant':
      return [`${column} < `, ...end];
    case 'wall':
      return [`${column} < `, ...endAs('DATETIME')];
    case 'date':
      if (isPeriodBehind && period.unit !== 'since_last') return [`${column} < `, ...endAs('DATETIME')];
      return period.unit === 'since_last' ? [`${column} < `, ...endAs('DATE')] : [`${column} <= `, lastDay!, behind];
    case 'text': {
      const byDay = [`LEFT(${column}, 10) <= CAST(`, lastDay!, ' AS STRING)'];
      if (period.unit === 'day' || period.unit === 'week' || period.unit === 'month') return byDay;
      // Ids with a time do not sort where the clocks go back.
      return [`IFNULL(SAFE.PARSE_TIMESTAMP('%Y-%m-%dT%H%M%z', ${column}) < `, ...end, ', ', ...byDay, ')'];
    }
    default: {
      // It may be a DATE, a DATETIME or a TIMESTAMP, and only the last is written with its zone.
      const asInstant = [`SAFE_CAST(${column} AS TIMESTAMP) < `, ...end];
      if (timezone === 'UTC') return ['IFNULL(', ...asInstant, ', TRUE)'];
      const asWall = [`SAFE_CAST(${column} AS DATETIME) < `, ...endAs('DATETIME')];
      return [`IFNULL(IF(ENDS_WITH(CAST(${column} AS STRING), '+00'), `, ...asInstant, ', ', ...asWall, '), TRUE)'];
    }
  }
}

/** A path in one pair of backticks has none. */
function aliasOf({ alias, path }: FromOf<'table'>): string | undefined {
  const last = path.identifiers.at(-1)!;
  return alias?.name ?? (last.includes('.') ? undefined : last);
}

const aliasClause = (alias: string | undefined): string => (alias === undefined ? '' : ` AS ${quoteName(alias)}`);
const insertion = (at: number, pieces: SqlTemplate): Edit => ({ start: at, end: at, pieces });

function cutoffEdits({ table, whole }: TableInFrom, cutoff: Cutoff): Edit[] {
  const alias = aliasOf(table);
  // An alias hides a column of the same name.
  const named = ({ name }: PeriodColumn): string =>
    (sameName(alias, name) ? `${quoteName(alias!)}.` : '') + quoteName(name);
  const conditions = cutoff.columns.flatMap((column) => [...soFar(column, named(column), cutoff), ' OR ']);
  return [
    insertion(table.path.start, ['(SELECT * FROM ']),
    insertion(whole.end, [' WHERE ', ...conditions, `${named(cutoff.columns[0]!)} IS NULL)${aliasClause(alias)}`]),
  ];
}

/** Takes out comments and line breaks, so that the lines around the query keep their numbers. */
function onOneLine(sql: string, { start, end }: Span): Edit[] {
  const tokens = tokenize(sql).filter((token) => token.start >= start && token.end <= end);
  const gaps = tokens.slice(1).map((token, at) => ({ start: tokens[at]!.end, end: token.start, pieces: [' '] }));
  return gaps.filter((gap) => /[^ ]/.test(sql.slice(gap.start, gap.end)));
}

function viewEdit({ table }: TableInFrom, around: string, view: Rewrite, rename: Renamer): Edit {
  const { script } = view;
  const query = script.steps.at(-1)!.statement;
  const edits = [...editsOf(view, rename), ...onOneLine(script.sql, query)];
  const sql = templateOf({ sql: script.sql, edits, names: referencesOf(script) }, rename, query.start, query.end);
  const { start, end } = table.path;
  const after = aliasClause(table.alias ? undefined : aliasOf(table)) + around.slice(start, end).replace(/[^\n]/g, '');
  return { start, end, pieces: ['(', ...sql, `)${after}`] };
}

export function editsOf({ script, cutoffs, views }: Rewrite, rename: Renamer): Edit[] {
  const tables = tablesInFrom(script);
  return [
    ...Array.from(cutoffs, ([start, cutoff]) => cutoffEdits(tables.get(start)!, cutoff)).flat(),
    ...Array.from(views, ([start, view]) => viewEdit(tables.get(start)!, script.sql, view, rename)),
  ];
}
