// Finds the tables in which scripts, steps and containers keep the rows of many periods, so that a run can tell when
// those have been lost.
import type { Scope } from '../../sql/effects/scopes.ts';
import type { Step } from '../../sql/effects/script.ts';
import { removesTarget } from '../../sql/effects/targets.ts';
import type * as ast from '../../sql/syntax/ast.ts';
import type { Job, KeptTable } from '../manifest.ts';
import type { Renamer } from '../sql-text.ts';
import type { JobNode } from './node.ts';
import type { Writers } from './writers.ts';

const stepsOf = ({ parsed }: JobNode): Step[] =>
  parsed?.script?.steps ?? parsed?.queries.flatMap(({ steps }) => steps) ?? [];

const stepsOn = (node: JobNode, table: string, identify: Renamer): Step[] =>
  stepsOf(node).filter(({ target, temporary }) => !temporary && target && identify(target.name, target.kind) === table);

const keepsRows = ({ fills, ordered }: Job, table: string): boolean =>
  !!fills?.some((fill) => fill.table === table && fill.by === 'period') || !!ordered?.tables.includes(table);

const isLiteral = (value: ast.Expr | undefined, wanted: string): boolean =>
  value?.kind === 'literal' && String(value.value).toUpperCase() === wanted;

/** As in `WHERE FALSE` or `WHERE 1 = 0`, whose only use is to give a table its columns. */
function isFalse(test: ast.Expr | undefined): boolean {
  if (test?.kind !== 'operator' || test.name !== '=') return isLiteral(test, 'FALSE');
  const [left, right] = test.args;
  return left?.kind === 'literal' && right?.kind === 'literal' && left.value !== right.value;
}

function givesNoRows({ limit, body }: ast.Query): boolean {
  if (isLiteral(limit, '0')) return true;
  return body.kind === 'query' ? givesNoRows(body) : body.kind === 'select' && isFalse(body.where);
}

/** Whether the statement may see the run's period: by itself, or in a variable or a table that was filled before it. */
function mayFollowPeriod(node: JobNode, step: Step): boolean {
  const steps = stepsOf(node);
  const isTimed = ({ parameters, clocks }: Step): boolean =>
    clocks.length > 0 || parameters.some(({ name }) => name !== 'incremental');
  return node.periodInputs.length > 0 || steps.slice(0, steps.indexOf(step) + 1).some(isTimed);
}

/**
 * Whether losing this table is harmless: one that is created with every period's rows rebuilds itself, and one that
 * expires is meant to go.
 */
function startsOver(node: JobNode, step: Step): boolean {
  const { statement } = step;
  if (statement.kind !== 'create table' || statement.ifExists !== 'keep') return false;
  const { source, query, options } = statement;
  const hasRows = (source !== undefined && source.how !== 'LIKE') || (query !== undefined && !givesNoRows(query));
  return (hasRows && !mayFollowPeriod(node, step)) || options.some(({ name }) => name === 'expiration_timestamp');
}

const isPlain = (scope: Scope | undefined): boolean =>
  !scope || ((scope.kind === 'script' || scope.kind === 'block') && isPlain(scope.parent));

/** Whether every run reaches the CREATE TABLE. A branch before it may end the script, so there must be none. */
function surelyCreates(node: JobNode, table: string, identify: Renamer): boolean {
  const { script } = node.parsed!;
  if (!script) return false;
  const branch = script.steps.find(({ scope }) => !isPlain(scope))?.statement.start ?? Infinity;
  return stepsOn(node, table, identify).some(
    ({ statement }) => statement.kind === 'create table' && statement.start < branch,
  );
}

/** `jobs` are those of the script's pipeline. */
export function keptTablesOf(
  node: JobNode,
  all: Writers,
  jobs: ReadonlyMap<JobNode, Job>,
  identify: Renamer,
): KeptTable[] {
  if (node.parsed!.kind !== 'script' && node.parsed!.kind !== 'code') return [];
  return [...node.writes.keys()].sort().flatMap((table): KeptTable[] => {
    const writers = all.of(table).filter((writer) => jobs.has(writer));
    if (table.endsWith('*') || !writers.some((writer) => keepsRows(jobs.get(writer)!, table))) return [];
    // Such a table is ordered because some runs replace it, and not because it keeps their rows.
    if (node.uses.some(({ name, change }) => name === table && change?.effect === 'replace' && change.outcome))
      return [];
    if (
      writers.some((writer) =>
        stepsOn(writer, table, identify).some((step) => removesTarget(step) || startsOver(writer, step)),
      )
    )
      return [];
    return [{ table, ...(surelyCreates(node, table, identify) && { isCreated: true }) }];
  });
}
