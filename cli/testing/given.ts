import { PARTITION_DATE, PARTITION_TIME } from '../../lib/local/duckdb/catalog.ts';
import { parseTypeText } from '../../lib/local/duckdb/parse.ts';
import { arrayOf, sameName, type ScalarKind, STRING, structOf, type Type, typeName } from '../../lib/sql/types.ts';
import { BadRow } from '../../lib/jobs/ingest/values/bad-row.ts';
import { SOURCE_COLUMNS } from '../../lib/compiler/ingest/spec.ts';
import type { Manifest } from '../../lib/compiler/manifest.ts';
import { quoteName, quoteString, quoteTable } from '../../lib/sql/quote.ts';
import { UserError } from '../../lib/user-error.ts';
import { type Datum, readDatum, readScalar } from './data.ts';
import type { Named, WrittenTable } from './test-file.ts';
import type { Written } from './written.ts';

/** BigQuery takes a query of up to 1,024,000 characters. */
const INSERT_CHARACTERS = 200_000;

const MAX_SUSPECTS = 8;

const DAY = String.raw`^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ]\d{4}|\d\d?/\d\d?/\d\d)`;
/** In order of preference. A number with a leading zero is a code, and stays text. */
const LOOKS: [ScalarKind, RegExp][] = [
  ['BOOL', /^(true|false)$/i],
  ['INT64', /^-?(0|[1-9]\d*|[1-9]\d{0,2}(,\d{3})+)$/],
  ['NUMERIC', /^-?(0|[1-9]\d*)$/],
  ['FLOAT64', /^-?(0|[1-9][\d,.]{0,18}|[1-9]\d{0,2}( \d{3})+(?=[.,]))([.,]\d+)?(e[+-]?\d+)?$/i],
  ['DATE', new RegExp(`${DAY}$`)],
  ['TIMESTAMP', new RegExp(String.raw`${DAY}([T ]\d\d?:\d\d.*)?$`)],
];

function fits(value: Written, kind: ScalarKind, look: RegExp): boolean {
  if (value.kind !== 'text' || value.quoted || !look.test(value.text.normalize('NFKC').trim())) return false;
  try {
    readScalar(value.text, kind, 'UTC', value.style);
    return true;
  } catch (error) {
    if (!(error instanceof BadRow)) throw error;
    // What can be read in two ways is of this type all the same, and is refused when it is read.
    return error.failsFile;
  }
}

/** The type that values look like. Undefined when there is nothing to look at. */
function inferType(all: (Written | undefined)[]): Type | undefined {
  const values = all.filter((value): value is Written => value !== undefined && value.kind !== 'null');
  if (values.length === 0) return undefined;
  if (values[0]!.kind === 'list') {
    const element = inferType(values.flatMap((value) => (value.kind === 'list' ? value.items : [])));
    return element && arrayOf(element);
  }
  if (values[0]!.kind === 'map') {
    const maps = values.flatMap((value) => (value.kind === 'map' ? [value.entries] : []));
    const names = [...new Set(maps.flatMap((map) => [...map.keys()]))];
    const types = names.map((name) => inferType(maps.map((map) => map.get(name))));
    return types.includes(undefined) ? undefined : structOf(names.map((name, at) => ({ name, type: types[at]! })));
  }
  const [kind] = LOOKS.find((each) => values.every((value) => fits(value, ...each))) ?? [];
  return kind ? { kind } : STRING;
}

function declaredType({ text, place }: Named): Type {
  try {
    return parseTypeText(text);
  } catch {
    throw new UserError(`"${text}" is not a type. Write one such as INT64, DATE or ARRAY<STRING>.`, place);
  }
}

interface GivenColumn {
  name: string;
  type: Type;
  /** Its type was read from its values. */
  isGuessed: boolean;
}

function givenColumns(name: string, table: WrittenTable, { jobs }: Manifest): GivenColumn[] {
  const ingested = jobs.flatMap(({ action }) =>
    action.kind === 'ingest' && action.target.table === name ? [...action.spec.columns, ...SOURCE_COLUMNS] : [],
  );
  const unwritten = ingested.filter((column) => !table.columns.some((written) => sameName(written, column.name)));
  const columns = [...table.columns, ...unwritten.map((column) => column.name)].map((column) => {
    const declared = table.types.get(column);
    const kind = ingested.find((each) => sameName(each.name, column))?.type;
    const stated = declared ? declaredType(declared) : kind && { kind };
    const type = stated ?? inferType(table.rows.map((row) => row.entries.get(column)));
    if (type) return { name: column, type, isGuessed: !stated };
    const problem = `No row shows the type of ${column}. Give it, as in \`columns: {${column}: STRING}\` beside \`rows:\`.`;
    throw new UserError(problem, table.name.place);
  });
  if (columns.length > 0) return columns;
  throw new UserError(
    `A table with no rows needs its columns, as in \`${table.name.text}: {columns: {id: INT64}}\`.`,
    table.name.place,
  );
}

function valueSql(datum: Datum, type: Type): string {
  if (datum === null) return 'NULL';
  if (type.kind === 'ARRAY') {
    return `${typeName(type)}[${(datum as Datum[]).map((item) => valueSql(item, type.element)).join(', ')}]`;
  }
  if (type.kind === 'STRUCT') {
    return `${typeName(type)}(${type.fields.map((field, at) => valueSql(datum[at]!, field.type)).join(', ')})`;
  }
  const text = datum as string;
  if (type.kind === 'INT64' || type.kind === 'BOOL') return text;
  if (type.kind === 'STRING') return quoteString(text);
  if (type.kind === 'BYTES') return `FROM_BASE64(${quoteString(text)})`;
  if (type.kind === 'FLOAT64' || type.kind === 'INTERVAL') return `CAST(${quoteString(text)} AS ${type.kind})`;
  return `${type.kind} ${quoteString(text)}`;
}

/** The SQL that creates a given table and fills it, an item to a warehouse job. */
export function creationOf(name: string, table: WrittenTable, manifest: Manifest): string[] {
  const columns = givenColumns(name, table, manifest);
  // Given as a column, it makes the table one that is partitioned by ingestion time.
  const own = columns.filter((column) => !sameName(column.name, PARTITION_DATE));
  const definitions = own.map((column) => `${quoteName(column.name)} ${typeName(column.type)}`);
  const layout = own.length < columns.length ? ` PARTITION BY ${PARTITION_DATE}` : '';
  const names = columns.map((column) => (own.includes(column) ? quoteName(column.name) : PARTITION_TIME));
  const insert = `INSERT INTO ${quoteTable(name)} (${names.join(', ')}) VALUES`;
  const inserts: string[] = [];
  for (const { entries } of table.rows) {
    const values = columns.map(({ name: column, type }) => {
      const sql = valueSql(readDatum(entries.get(column), type, column, manifest.calendar.timezone), type);
      return sameName(column, PARTITION_DATE) ? `TIMESTAMP(${sql})` : sql;
    });
    if (inserts.length === 0 || inserts.at(-1)!.length > INSERT_CHARACTERS)
      inserts.push(`${insert} (${values.join(', ')})`);
    else inserts[inserts.length - 1] += `, (${values.join(', ')})`;
  }
  return [`CREATE TABLE ${quoteTable(name)} (${definitions.join(', ')})${layout}`, ...inserts];
}

/** Names the given columns whose guessed types an error complains of. */
export function hintOnTypes(message: string, given: Map<string, WrittenTable>, manifest: Manifest): string {
  const [, complaint = ''] = /(?:has type|(?:argument|incompatible) types:) (.*?)(?:, but|$)/.exec(message) ?? [];
  const suspects = [...given].flatMap(([name, table]) =>
    givenColumns(name, table, manifest)
      .filter(({ type, isGuessed }) => isGuessed && complaint.split(/\W+/).includes(type.kind))
      .map((column) => `${table.name.text}.${column.name} to be ${typeName(column.type)}`),
  );
  if (suspects.length === 0) return '';
  return `\nThe test took ${suspects.slice(0, MAX_SUSPECTS).join(', ')}, by the values. \`columns:\` sets a type.`;
}
