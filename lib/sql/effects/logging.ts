// A log says when a script really ran, so its rows are meant to go by the live clock, their day included.
import type { Statement } from '../analysis/statement-tree.ts';
import { isScan, type Node, nodesOf, walk } from '../analysis/walk.ts';
import type { Resolved } from './resolved.ts';
import { takesDay } from './time-units.ts';
import { eachStatement, type Value } from './values.ts';

/** Whether a procedure whose SQL can't be seen is named as one that only writes a log, as `ops.log_step` is. */
export const isNameOfLogger = (name: string): boolean =>
  /(?:^|\.)(?:u?sp_)?(?:write_|add_)?(?:log|audit)(?:_\w*)?$/i.test(name);

/** Whether it reads a table or makes rows of an array. */
function hasSource(root: Node): boolean {
  let found = false;
  walk(root, (node) => void (found ||= isScan(node) && /^(?:table|named query|unnest)/.test(node.kind)), {
    bodies: true,
  });
  return found;
}

/**
 * The parts of a script that only keep a log: the rows that hold the live time of day and nothing from a table, and the
 * conditions by which an UPDATE finds those again. What a procedure is given to log may come from anywhere.
 */
export function loggingIn({ statements, values }: Resolved, isLive: (value: Value) => boolean): Set<Node> {
  const all = [...eachStatement(statements)];
  const parameters = new Set<unknown>(all.flatMap((one) => (one.kind === 'call' && one.body?.parameters) || []));
  const isParameter = (value: Value): boolean => value.kind === 'slot' && parameters.has(value.holder);
  const isEntry = (statement: Statement): boolean => {
    if (statement.kind !== 'insert' || hasSource(statement.input)) return false;
    const row = statement.input.columns.map((column) => values.slot(column));
    const isData = (value: Value): boolean =>
      value.kind === 'slot' ? values.storedAt(value) !== undefined : value.kind === 'subquery' && hasSource(value);
    const losesTime = (value: Value): boolean => takesDay(value, values);
    const hasTime = [...values.behind(row, losesTime)].some((value) => isLive(value) && !losesTime(value));
    return hasTime && ![...values.behind(row, isParameter)].some(isData);
  };
  const entries = all.filter(isEntry);
  const logs = new Set(entries.map((one) => one.kind === 'insert' && one.target.table.name));
  const lookups = all.flatMap((one) => {
    const isOfLog = one.kind === 'update' && !one.from && logs.has(one.target.table.name);
    return isOfLog && one.where && !hasSource(one.where) ? one.where : [];
  });
  return new Set([...entries.flatMap(nodesOf), ...lookups]);
}
