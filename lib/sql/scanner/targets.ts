import { assignmentsIn, assignsFromItself } from './assignments.ts';
import { joinName, type Path, readPath, splitName, unquoted } from '../paths.ts';
import { aliasAt, implicitAlias, type Surroundings } from './sources.ts';
import type { Statement } from './statements.ts';
import { closerOf, findKey, piecesOf, type Token, wordSet } from './tokens.ts';

/**
 * `replace`: no earlier row is left. `create`: fails if the table exists. `define`: a view or a routine.
 * `accumulate`: a second time gives another result. `change`: a second time changes nothing more.
 * `ensure`: leaves the rows alone.
 */
export type Effect = 'read' | 'call' | 'replace' | 'create' | 'define' | 'accumulate' | 'change' | 'ensure';

export function isWrite({ effect }: { effect: Effect }): boolean {
  return effect !== 'read' && effect !== 'call';
}

export interface Named extends Path {
  kind: 'table' | 'routine' | 'model' | 'dataset';
  effect: Effect;
  /** Only the last part of the name is written, and may be: the new name after RENAME TO. */
  bare?: boolean;
}

/** What a statement's opening words say. */
export interface Head extends Surroundings {
  /** `dynamic` runs SQL that can't be seen here, or changes what names mean. */
  kind: 'query' | 'dml' | 'ddl' | 'call' | 'dynamic' | 'transaction' | 'export' | 'other';
  named: Named[];
  /** Where to look for the tables that it reads. */
  body: number;
  temporary?: boolean;
  /** Its body is kept, to be evaluated later. */
  stores?: 'view' | 'routine' | 'expression';
}

const MODIFIERS = wordSet(
  'OR REPLACE TEMP TEMPORARY MATERIALIZED EXTERNAL SNAPSHOT AGGREGATE PUBLIC PRIVATE RECURSIVE',
);
const OBJECTS: Record<string, Named['kind']> = {
  TABLE: 'table',
  VIEW: 'table',
  FUNCTION: 'routine',
  PROCEDURE: 'routine',
  MODEL: 'model',
  SCHEMA: 'dataset',
};

function skip(tokens: Token[], at: number, ...keys: string[]): number {
  for (const key of keys) if (tokens[at]?.key === key) at++;
  return at;
}

function named(tokens: Token[], at: number, kind: Named['kind'], effect: Effect): Named[] {
  const path = readPath(tokens, at);
  return path ? [{ name: path.name, first: at, next: path.next, kind, effect }] : [];
}

function deletesAll(tokens: Token[], from: number, to: number): boolean {
  const condition = tokens.slice(findKey(tokens, from, to, ['WHERE']) + 1, to).map(({ text }) => text);
  return /^\(*(?:|true|(\d+)=\1)\)*$/i.test(condition.join(''));
}

/** A MERGE that deletes every row that its source lacks. */
function mirrorsSource(tokens: Token[], from: number, to: number): boolean {
  const clauses = piecesOf(tokens, { from, to }, ['WHEN']).filter(
    (clause) => tokens[clause.from + 3]?.key === 'SOURCE',
  );
  return (
    clauses.length === 1 &&
    tokens[clauses[0]!.from + 4]?.key === 'THEN' &&
    tokens[clauses[0]!.from + 5]?.key === 'DELETE'
  );
}

function dmlHead(tokens: Token[], from: number, to: number): Head {
  const verb = tokens[from]!.key;
  const at = skip(tokens, from + 1, verb === 'TRUNCATE' ? 'TABLE' : verb === 'DELETE' ? 'FROM' : 'INTO');
  const [target] = named(tokens, at, 'table', 'change');
  if (!target) return { kind: 'dml', named: [], body: at };
  const body = target.next;
  const alias = aliasAt(tokens, body) ?? implicitAlias(target.name);
  if (verb === 'TRUNCATE' || (verb === 'DELETE' && deletesAll(tokens, body, to))) target.effect = 'replace';
  else if (verb === 'INSERT' || assignsFromItself(assignmentsIn(tokens, { from: body, to }, alias)))
    target.effect = 'accumulate';
  else if (findKey(tokens, from, to, ['INSERT']) < to)
    target.effect = mirrorsSource(tokens, body, to) ? 'replace' : 'accumulate';
  const head: Head = { kind: 'dml', named: [target], body };
  if (verb !== 'INSERT') head.alias = alias;
  if (verb === 'MERGE') head.sourceAt = findKey(tokens, body, to, ['USING']) + 1;
  return head;
}

/** The tables after LIKE, COPY, CLONE, REPLICA OF and REFERENCES, and the new name after RENAME TO. */
function namedInDdl(tokens: Token[], target: Named, to: number): Named[] {
  const found: Named[] = [];
  const query = findKey(tokens, target.next, to, ['AS']);
  const copies = findKey(tokens, target.next, query, ['LIKE', 'COPY', 'CLONE']);
  if (copies < query) found.push(...named(tokens, copies + 1, 'table', 'read'));
  if (query < to && tokens[query + 1]?.key === 'REPLICA') found.push(...named(tokens, query + 3, 'table', 'read'));
  for (let at = target.next; at < query; at++) {
    if (tokens[at]!.key !== 'REFERENCES') continue;
    found.push(...named(tokens, at + 1, 'table', 'read').filter(({ next }) => tokens[next]?.key === '('));
  }
  if (tokens[target.next]?.key !== 'RENAME') return found;
  target.effect = 'accumulate';
  const [renamed] = tokens[target.next + 1]?.key === 'TO' ? named(tokens, target.next + 2, 'table', 'replace') : [];
  if (renamed?.name.includes('.')) found.push(renamed);
  else if (renamed)
    found.push({ ...renamed, name: joinName({ ...splitName(target.name), rest: renamed.name }), bare: true });
  return found;
}

/** Indexes, row access policies and grants, which name their table after ON. */
function attachedHead(tokens: Token[], from: number, to: number): Head {
  let at = findKey(tokens, from, to, ['ON']) + 1;
  if (tokens[from]!.key === 'GRANT' || tokens[from]!.key === 'REVOKE')
    at = skip(tokens, at, 'EXTERNAL', 'MATERIALIZED') + 1;
  const found = at < to ? named(tokens, at, OBJECTS[tokens[at - 1]!.key] ?? 'table', 'ensure') : [];
  return { kind: 'ddl', named: found, body: found[0]?.next ?? to, stores: 'expression' };
}

function parametersAt(tokens: Token[], open: number): string[] {
  const pieces = piecesOf(tokens, { from: open + 1, to: closerOf(tokens, open) }, [',']);
  return pieces.map(({ from }) => unquoted(tokens[from]!).toLowerCase());
}

function ddlHead(tokens: Token[], from: number, to: number): Head {
  const verb = tokens[from]!.key;
  let at = from + 1;
  const modifiers: string[] = [];
  while (MODIFIERS.has(tokens[at]?.key ?? '')) modifiers.push(tokens[at++]!.key);
  if (tokens[at]?.key === 'TABLE' && tokens[at + 1]?.key === 'FUNCTION' && tokens[at + 2]?.key !== '.') at++;
  const object = tokens[at]?.key ?? '';
  const kind = OBJECTS[object];
  if (!kind) return attachedHead(tokens, from, to);
  const nameAt = skip(tokens, at + 1, 'IF', 'NOT', 'EXISTS');
  let effect: Effect;
  if (verb === 'ALTER' || kind === 'dataset') effect = 'ensure';
  else if (kind === 'routine' || object === 'VIEW') effect = verb === 'CREATE' ? 'define' : 'ensure';
  else if (verb === 'DROP' || modifiers.includes('REPLACE')) effect = 'replace';
  else effect = nameAt > at + 1 ? 'ensure' : 'create';
  const [target] = named(tokens, nameAt, kind, effect);
  if (!target) return { kind: 'ddl', named: [], body: nameAt };
  const temporary =
    modifiers.includes('TEMP') ||
    modifiers.includes('TEMPORARY') ||
    (verb === 'CREATE' && /^_SESSION\./i.test(target.name));
  const head: Head = { kind: 'ddl', named: [target], body: target.next, temporary };
  if (kind === 'table') head.named.push(...namedInDdl(tokens, target, to));
  if (kind === 'routine' && tokens[target.next]?.key === '(') head.parameters = parametersAt(tokens, target.next);
  if (effect === 'define' && !temporary) head.stores = kind === 'routine' ? 'routine' : 'view';
  else if (verb === 'ALTER') head.stores = 'expression';
  return head;
}

function loadHead(tokens: Token[], from: number, to: number): Head {
  const at = skip(tokens, from + 3, 'TEMP', 'TEMPORARY');
  const temporary = at > from + 3;
  const [target] = named(tokens, temporary ? skip(tokens, at, 'TABLE') : at, 'table', 'accumulate');
  if (target && tokens[from + 2]!.key === 'OVERWRITE') {
    target.effect = findKey(tokens, target.next, to, ['PARTITIONS']) < to ? 'change' : 'replace';
  }
  return { kind: 'ddl', named: target ? [target] : [], body: to, temporary };
}

export function readHead(tokens: Token[], { from, to, control }: Statement): Head {
  switch (control ? '' : tokens[from]!.key) {
    case 'SELECT':
    case 'WITH':
    case 'FROM':
    case '(':
      return { kind: 'query', named: [], body: from };
    case 'INSERT':
    case 'UPDATE':
    case 'DELETE':
    case 'MERGE':
    case 'TRUNCATE':
      return dmlHead(tokens, from, to);
    case 'CREATE':
    case 'DROP':
    case 'UNDROP':
    case 'ALTER':
      return ddlHead(tokens, from, to);
    case 'GRANT':
    case 'REVOKE':
      return { ...attachedHead(tokens, from, to), body: to };
    case 'LOAD':
      return loadHead(tokens, from, to);
    case 'EXPORT':
      return tokens[from + 1]?.key === 'MODEL'
        ? { kind: 'export', named: named(tokens, from + 2, 'model', 'read'), body: to }
        : { kind: 'export', named: [], body: from };
    case 'CALL': {
      const called = named(tokens, from + 1, 'routine', 'call');
      return { kind: 'call', named: called.filter(({ name }) => !/^bq\./i.test(name)), body: called[0]?.next ?? to };
    }
    case 'EXECUTE':
      return { kind: 'dynamic', named: [], body: from };
    case 'SET':
      return { kind: /^@@dataset_/i.test(tokens[from + 1]?.text ?? '') ? 'dynamic' : 'other', named: [], body: from };
    case 'BEGIN':
    case 'COMMIT':
    case 'ROLLBACK':
      return { kind: 'transaction', named: [], body: to };
    default:
      return { kind: 'other', named: [], body: from };
  }
}
