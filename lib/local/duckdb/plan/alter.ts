import { coercionCost } from '../bind/coerce.ts';
import { datasetOf, displayName, physicalName, type Entry, type TableEntry } from '../catalog.ts';
import { fail, refuse } from '../../../sql/error.ts';
import type { Alteration, ColumnDeclaration, ObjectKind, StatementOf } from '../tree.ts';
import { sameName, storageOf, typeName } from '../../../sql/types.ts';
import { identifierSql } from '../../../sql/values/datum.ts';
import { checkColumns } from './create.ts';
import { openTarget, storedSql } from './dml.ts';
import type { Draft } from './plan.ts';

function find(what: ObjectKind, path: string[], lenient: boolean, { lookup }: Draft): [string, Entry | undefined] {
  const isRoutine = what !== 'TABLE' && what !== 'VIEW';
  const key = what === 'SCHEMA' ? lookup.datasetKey(path) : lookup.key(path, isRoutine);
  const implied = what === 'SCHEMA' && lookup.keysFrom(`${key}.`).length > 0 ? { kind: what } : undefined;
  const entry = lookup.get(key) ?? implied;
  if (!entry && !lenient)
    fail(`Not found: ${what === 'SCHEMA' ? 'Dataset' : isRoutine ? 'Routine' : 'Table'} ${displayName(key)}`);
  if (entry && entry.kind !== what) fail(`${displayName(key)} is a ${entry.kind}, not a ${what}`);
  return [key, entry];
}

export function planDrop({ what, path, lenient, cascade }: StatementOf<'drop'>, draft: Draft): void {
  const [key, entry] = find(what, path, lenient, draft);
  const members = what === 'SCHEMA' ? draft.lookup.keysFrom(`${key}.`) : [];
  if (members.length > 0 && !cascade) fail(`Dataset ${key} is still in use`);
  for (const name of entry ? [key, ...members] : []) {
    if (draft.lookup.get(name)?.kind === 'TABLE') draft.steps.push({ sql: `DROP TABLE ${physicalName(name)}` });
    draft.writes.set(name, undefined);
  }
}

export function planDropPolicy({ path, name, lenient }: StatementOf<'drop policy'>, draft: Draft): void {
  const { key, entry } = openTarget({ path }, draft);
  if (name && !lenient && !entry.policies.includes(name)) fail(`Not found: Row access policy ${name} on ${key}`);
  draft.writes.set(key, { ...entry, policies: entry.policies.filter((policy) => name && policy !== name) });
}

type ColumnAlteration = Extract<Alteration, { column: string }>;

/** The column afterwards, and what DuckDB must do to it. */
function alterColumn(
  column: ColumnDeclaration,
  change: ColumnAlteration,
  layout: string,
): [ColumnDeclaration | undefined, string?] {
  const name = identifierSql(column.name);
  const isInLayout = [...layout.matchAll(/[( ]([^(), ]+)(?=[,)])/g)].some(([, field]) => sameName(field, column.name));
  if (isInLayout && (change.kind === 'drop' || change.kind === 'rename'))
    fail(`Column ${column.name} partitions or clusters the table`);
  switch (change.kind) {
    case 'drop':
      return [undefined, `DROP COLUMN ${name}`];
    case 'rename':
      return [{ ...column, name: change.to }, `RENAME COLUMN ${name} TO ${identifierSql(change.to)}`];
    case 'nullable':
      return [{ ...column, required: undefined }];
    case 'default':
      return [{ ...column, default: change.default }];
    case 'column options':
      return [{ ...column, ...change.options }];
    case 'retype': {
      const [value, { type }] = [{ sql: name, type: column.type }, change];
      if (coercionCost(value, type) === Infinity)
        fail(`Column ${column.name} of type ${typeName(column.type)} is not assignable to ${typeName(type)}`);
      return [
        { ...column, type },
        `ALTER COLUMN ${name} TYPE ${storageOf(type)} USING ${storedSql(value, { name: column.name, type })}`,
      ];
    }
  }
}

function alterColumns(
  { columns, layout }: TableEntry,
  change: ColumnAlteration | (Alteration & { kind: 'add' }),
): [ColumnDeclaration[], string?] {
  if (change.kind === 'add') {
    const { name, type, required } = change.column;
    if (columns.some((column) => sameName(column.name, name)))
      return change.lenient ? [columns] : fail(`Column already exists: ${name}`);
    if (required ?? change.column.default) fail(`Cannot add ${name} to an existing table with NOT NULL or DEFAULT`);
    return [
      [...columns, change.column],
      `ADD COLUMN ${identifierSql(name)} ${storageOf(type)}${type.kind === 'ARRAY' ? ' DEFAULT []' : ''}`,
    ];
  }
  const index = columns.findIndex(({ name }) => sameName(name, change.column));
  if (index < 0) return change.lenient ? [columns] : fail(`Column not found: ${change.column}`);
  const [column, sql] = alterColumn(columns[index]!, change, layout);
  return [columns.toSpliced(index, 1, ...(column ? [column] : [])), sql];
}

export function planAlter({ what, path, lenient, alterations }: StatementOf<'alter'>, draft: Draft): void {
  let [key, entry] = find(what, path, lenient, draft);
  for (const change of alterations) {
    if (!entry || change.kind === 'constraint') continue;
    if (change.kind === 'options') entry = { ...entry, ...change.options };
    else if (entry.kind === 'VIEW' && change.kind === 'column options') {
      const columns = entry.columns!.map((column) =>
        sameName(column.name, change.column) ? { ...column, ...change.options } : column,
      );
      entry = { ...entry, columns };
    } else if (entry.kind !== 'TABLE') refuse(`This ALTER ${what}`);
    else if (change.kind === 'rename table') {
      const renamed = `${datasetOf(key)}.${change.to}`;
      if (draft.lookup.get(renamed)) fail(`Already Exists: Table ${displayName(renamed)}`);
      draft.steps.push({ sql: `ALTER TABLE ${physicalName(key)} RENAME TO ${physicalName(renamed)}` });
      draft.writes.set(key, undefined);
      key = renamed;
    } else {
      const [columns, sql] = alterColumns(entry, change);
      checkColumns(columns);
      if (sql) draft.steps.push({ sql: `ALTER TABLE ${physicalName(key)} ${sql}` });
      entry = { ...entry, columns };
    }
  }
  if (entry) draft.writes.set(key, entry);
}
