import { analyseExpression } from '../../../sql/analysis/index.ts';
import { fail, refuse } from '../../../sql/error.ts';
import type * as ast from '../../../sql/syntax/ast.ts';
import { STRING } from '../../../sql/types.ts';
import { displayName, isTable, type Found, type Grant, type TableEntry } from '../catalog.ts';
import { findObject } from './alter.ts';
import { treeOf, type Draft } from './plan.ts';

// Grants and row access policies. They are recorded, and restrict nothing.

function tableAt(path: ast.Path, { lookup }: Draft): Found<TableEntry> {
  const found = lookup.findTable(path.parts);
  return isTable(found) ? found : fail(`${displayName(found.key)} is a view, which cannot be changed`);
}

export function planCreatePolicy(
  { path, name: { name }, ifExists }: ast.StatementOf<'create policy'>,
  draft: Draft,
): void {
  const { key, entry } = tableAt(path, draft);
  if (!entry.policies.includes(name)) draft.writes.set(key, { ...entry, policies: [...entry.policies, name] });
  else if (ifExists === 'fail') fail(`Already Exists: Row access policy ${name} on ${key}`);
}

export function planDropPolicy({ path, name: dropped, lenient }: ast.StatementOf<'drop policy'>, draft: Draft): void {
  const { key, entry } = tableAt(path, draft);
  const name = dropped?.name;
  if (name && !lenient && !entry.policies.includes(name)) fail(`Not found: Row access policy ${name} on ${key}`);
  draft.writes.set(key, { ...entry, policies: entry.policies.filter((policy) => name && policy !== name) });
}

function granteeOf(syntax: ast.Expr, { environment, emitter }: Draft): string {
  const { value } = emitter.expr(
    treeOf(analyseExpression(syntax, environment, STRING, 'A grantee'), emitter.bindings.source),
  );
  return typeof value === 'string' ? value : fail('A grantee must be a string, such as "group:analysts@example.com"');
}

export function planGrant({ revoke, roles, what, path, grantees }: ast.StatementOf<'grant'>, draft: Draft): void {
  if (what === 'PROJECT') refuse(`${revoke ? 'REVOKE' : 'GRANT'} on a project`);
  const { key, entry = { kind: 'SCHEMA' } } = findObject(what, path, what === 'SCHEMA', draft);
  const members = grantees.map((grantee) => granteeOf(grantee, draft));
  const named = roles.flatMap(({ name }) => members.map((grantee): Grant => ({ role: name, grantee })));
  const others = (entry.grants ?? []).filter(
    (old) => !named.some(({ role, grantee }) => role === old.role && grantee === old.grantee),
  );
  draft.writes.set(key, { ...entry, grants: revoke ? others : [...others, ...named] });
}
