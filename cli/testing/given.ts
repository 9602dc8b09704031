import { tableSql } from '../../lib/compiler/checking/table-sql.ts';
import { PARTITION_DATE, PARTITION_TIME } from '../../lib/sql/analysis/table-definitions.ts';
import { quoteName, quoteString, quoteTable } from '../../lib/sql/quote.ts';
import { timestampLiteral } from '../../lib/sql/template.ts';
import { sameName, type Type, typeName } from '../../lib/sql/types.ts';
import type { RunTime } from '../../lib/time/calendar.ts';
import { type Datum, readDatum } from './data.ts';
import type { GivenTable } from './given-columns.ts';
import type { WrittenMap } from './written.ts';

/** BigQuery takes a query of up to 1,024,000 characters. */
const INSERT_CHARACTERS = 200_000;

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
  if (type.kind === 'GEOGRAPHY') return `ST_GEOGFROMTEXT(${quoteString(text)})`;
  if (type.kind === 'FLOAT64' || type.kind === 'INTERVAL') return `CAST(${quoteString(text)} AS ${type.kind})`;
  return `${typeName(type)} ${quoteString(text)}`;
}

/** The partition of a row in a table that is partitioned by ingestion time. BigQuery counts these in UTC. */
function partitionSql({ written, pseudocolumns }: GivenTable, { entries }: WrittenMap, run: RunTime): string {
  for (const { name, type } of [PARTITION_TIME, PARTITION_DATE]) {
    const column = written.columns.find((each) => sameName(each, name));
    if (column === undefined) continue;
    const sql = valueSql(readDatum(entries.get(column), type, column, 'UTC'), type);
    return type.kind === 'DATE' ? `TIMESTAMP(${sql})` : sql;
  }
  const isDaily = pseudocolumns.some(({ name }) => name === PARTITION_DATE.name);
  return isDaily ? `TIMESTAMP ${quoteString(run.date)}` : `TIMESTAMP_TRUNC(${timestampLiteral(run.start)}, HOUR)`;
}

/** The SQL that creates a given table and fills it, an item to a warehouse job. `run` is the test's first. */
export function creationOf(given: GivenTable, run: RunTime, timezone: string): string[] {
  const { name, written, columns, pseudocolumns } = given;
  const hasPartitions = pseudocolumns.length > 0;
  const names = [...columns.map((column) => quoteName(column.name)), ...(hasPartitions ? [PARTITION_TIME.name] : [])];
  const insert = `INSERT INTO ${quoteTable(name)} (${names.join(', ')}) VALUES`;
  const inserts: string[] = [];
  for (const row of written.rows) {
    const values = columns.map(({ name: column, key = column, type }) =>
      valueSql(readDatum(row.entries.get(key), type, key, timezone), type),
    );
    if (hasPartitions) values.push(partitionSql(given, row, run));
    if (inserts.length === 0 || inserts.at(-1)!.length > INSERT_CHARACTERS)
      inserts.push(`${insert} (${values.join(', ')})`);
    else inserts[inserts.length - 1] += `, (${values.join(', ')})`;
  }
  return [tableSql(name, given, given.source), ...inserts];
}
