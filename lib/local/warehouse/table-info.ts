import { randomUUID } from 'node:crypto';
import { digest } from '../../digest.ts';
import type { Grants, PartitionUnit, RoutineInfo, TableInfo, TableOptions } from '../../ports/warehouse.ts';
import type { StatementOf } from '../../sql/syntax/ast.ts';
import { typeName } from '../../sql/types.ts';
import { descriptionsOf, partitionColumn, type Entry, type StoredEntry, type TableEntry } from '../duckdb/catalog.ts';
import { definitionOf } from '../duckdb/parse.ts';

function queryOf(view: Entry): string {
  const { source, statements } = definitionOf(view);
  return source.textOf((statements[0] as StatementOf<'create view'>).query!);
}

/**
 * Versions are random, since two writes may share a time. The entry is changed in place, since maps are keyed by it.
 */
export function giveNewVersion(entry: Entry | undefined): void {
  if (entry?.kind === 'TABLE' || entry?.kind === 'VIEW') entry.version = randomUUID();
}

/** Undefined in the same cases as on BigQuery, although nothing expires or is filtered on a laptop. */
function versionOf(entry: TableEntry | StoredEntry): string | undefined {
  const isInDoubt = entry.kind === 'TABLE' ? entry.policies.length > 0 : entry.isMaterialized;
  if (isInDoubt || (entry.expiresAt ?? entry.partitionExpiryDays) !== undefined) return undefined;
  return entry.version ?? 'unwritten since 0.1.0';
}

export function routineInfoOf(entry: Entry | undefined): RoutineInfo | undefined {
  if (!entry) return undefined;
  const { source, statements } = definitionOf(entry);
  const [routine] = statements;
  const version = digest((entry as StoredEntry).source);
  const definition = routine && source.textOf(routine);
  if (routine?.kind === 'create table function') return { definition, version, query: source.textOf(routine.query) };
  const body = routine?.kind === 'create function' ? routine.body : undefined;
  return body ? { definition, version, query: `SELECT (${source.textOf(body)}\n)` } : { definition };
}

/** What the warehouse port tells of an entry in the catalog. */
export function tableInfoOf(entry: Entry | undefined): TableInfo | undefined {
  if (entry?.kind !== 'TABLE' && entry?.kind !== 'VIEW') return undefined;
  const all = entry.columns!;
  const { labels, friendlyName, kmsKeyName, expiresAt, partitionExpiryDays } = entry as TableOptions;
  const shared = {
    createdAt: entry.createdAt,
    version: versionOf(entry),
    columns: all.map(({ name, type }) => ({ name, type: typeName(type) })),
    descriptions: { table: entry.description, columns: Object.fromEntries(all.flatMap(descriptionsOf)) },
    options: { labels, friendlyName, kmsKeyName, expiresAt, partitionExpiryDays },
  };
  if (entry.kind !== 'TABLE')
    return {
      kind: entry.isMaterialized ? 'materialized view' : 'view',
      ...shared,
      protected: false,
      query: queryOf(entry),
    };
  const partitionedBy = partitionColumn(entry);
  return {
    kind: 'table',
    ...shared,
    protected: entry.policies.length > 0,
    ...(entry.policies.length > 0 && { rowPolicies: entry.policies }),
    ...(entry.requiresFilter && { requiredFilter: partitionedBy }),
    modified: entry.modified === true,
    partitionedBy,
    partitionUnit: /^(hour|day|month|year)\(/.exec(entry.layout)?.[1] as PartitionUnit | undefined,
    partitionRange: entry.range,
    clusteredBy: /clustering\((.*)\)/.exec(entry.layout)?.[1]!.split(', '),
    defaulted: all.flatMap((column) => (column.default === undefined ? [] : [column.name])),
  };
}

export function grantsOf(entry: Entry | undefined): Grants {
  const grants: Grants = {};
  for (const { role, grantee } of entry?.grants ?? []) (grants[role] ??= []).push(grantee);
  return grants;
}

export const writtenAtOf = ({ writtenAt, createdAt }: TableEntry): number => Math.max(writtenAt ?? 0, createdAt);

/**
 * The entry of a table whose rows a statement changes. `writtenAt` always moves on, since waits use it as a version.
 */
export const asModified = (entry: Entry, now: number): Entry =>
  entry.kind === 'TABLE' ? { ...entry, modified: true, writtenAt: Math.max(now, writtenAtOf(entry) + 1) } : entry;
