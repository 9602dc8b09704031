// Versions of tables and routines, from their metadata. A table has none where BigQuery would not cache results from
// it, or where rows can come or go while `lastModifiedTime` stands still.
import type { TableMetadata } from '@google-cloud/bigquery';
import { digest } from '../digest.ts';
import type { RoutineInfo } from '../ports/warehouse.ts';
import { quoteName, quoteString } from '../sql/quote.ts';
import type { BigQueryApi, TableReference } from './bigquery-api.ts';
import { hasColumnPolicy } from './bigquery-schema.ts';
import { unlessStatus } from './retries.ts';

function isInDoubt(table: TableMetadata): boolean {
  const { type = '', streamingBuffer, maxStaleness, expirationTime, timePartitioning, view, schema } = table;
  const isStoredElsewhere = table.externalDataConfiguration ?? table.biglakeConfiguration ?? table.tableReplicationInfo;
  // With `maxStaleness`, captured changes are applied later. An expiry by the dataset's default is renewed by each build.
  const changesUnseen = streamingBuffer ?? maxStaleness ?? timePartitioning?.expirationMs ?? expirationTime;
  const isOpaque = type === 'VIEW' && (!view?.query || view.useLegacySql);
  const isPlain = ['TABLE', 'SNAPSHOT', 'VIEW'].includes(type) && table.lastModifiedTime !== undefined;
  return !isPlain || !!(isStoredElsewhere || changesUnseen || isOpaque) || hasColumnPolicy(schema?.fields);
}

/**
 * The caller must check for row policies. The `etag` would not do, since it covers storage figures that move by
 * themselves.
 */
export function versionOf(table: TableMetadata): string | undefined {
  if (isInDoubt(table)) return undefined;
  const { creationTime, lastModifiedTime, numRows, numBytes, schema, view, description, labels = {} } = table;
  const settings = [
    schema,
    view?.query,
    description,
    Object.entries(labels).sort(([a], [b]) => Number(a > b) - Number(a < b)),
  ];
  return digest(JSON.stringify([creationTime, lastModifiedTime, numRows, numBytes, ...settings]));
}

/** A script may define a routine again in every run, so the version is a digest of its definition. */
export async function describeRoutine(api: BigQueryApi, reference: TableReference): Promise<RoutineInfo | undefined> {
  const routine = await unlessStatus([400, 404], api.getRoutine(reference));
  if (!routine) return undefined;
  const { routineType, language, definitionBody: body, remoteFunctionOptions, returnType, returnTableType } = routine;
  const definition = definitionOf(routine);
  if (language !== 'SQL' || !body || remoteFunctionOptions || routineType === 'PROCEDURE') return { definition };
  return {
    definition,
    version: digest(JSON.stringify([body, routine.arguments, returnType, returnTableType])),
    query: routineType === 'TABLE_VALUED_FUNCTION' ? body : `SELECT (${body}\n)`,
  };
}

type Routine = NonNullable<Awaited<ReturnType<BigQueryApi['getRoutine']>>>;

const plainType = (type: Routine['returnType']): string | undefined =>
  /^(?:ARRAY|STRUCT|RANGE)$/.test(type?.typeKind ?? '') ? undefined : type?.typeKind;

/** A function in another language, or a remote one, is given as one in JavaScript. Undefined for a procedure for Spark. */
function definitionOf(routine: Routine): string | undefined {
  const { routineType, language, definitionBody: body = '', arguments: given = [], returnType } = routine;
  const parameters = given.map(({ mode, name = '_', dataType }) =>
    [mode?.endsWith('OUT') ? mode : '', quoteName(name), plainType(dataType) ?? 'ANY TYPE'].join(' '),
  );
  const head = `stored.routine(${parameters.join(',')})`;
  const isSql = language === 'SQL' && !routine.remoteFunctionOptions;
  if (routineType === 'PROCEDURE')
    return isSql ? `CREATE PROCEDURE ${head} BEGIN ${body.replace(/[\s;]+$/, '')}\n; END` : undefined;
  if (!isSql)
    return `CREATE FUNCTION ${head} RETURNS ${plainType(returnType) ?? 'JSON'} LANGUAGE js AS ${quoteString(body)}`;
  const kind =
    routineType === 'TABLE_VALUED_FUNCTION' ? 'TABLE ' : routineType === 'AGGREGATE_FUNCTION' ? 'AGGREGATE ' : '';
  return `CREATE ${kind}FUNCTION ${head} AS (${body}\n)`;
}
