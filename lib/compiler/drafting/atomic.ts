import type { ScannedStatement, Script } from '../../sql/scanner/script.ts';
import { enclosing, isWithin, type Scope } from '../../sql/scanner/statements.ts';
import type { Effect } from '../../sql/scanner/targets.ts';
import { UserError } from '../../user-error.ts';
import type { Edit, PlacedScript } from '../sql-text.ts';

const LEAVES_ROWS = new Set<Effect>(['read', 'ensure', 'define']);

function runsNow({ scope }: ScannedStatement): boolean {
  return !enclosing(scope, 'procedure');
}

function changesRows({ head, references }: ScannedStatement): boolean {
  return (
    head.kind === 'call' ||
    head.kind === 'dynamic' ||
    (head.kind === 'dml' && references.some(({ effect }) => effect !== 'read'))
  );
}

function isLastingDdl({ head, references }: ScannedStatement): boolean {
  return head.kind === 'export' || (head.kind === 'ddl' && references.some(({ effect }) => effect !== 'read'));
}

/** Whether a failure leaves nothing behind with no help: the one statement that writes is the last to run. */
export function isAtomicAlready(script: Script): boolean {
  const statements = script.statements.filter(runsNow);
  const first = statements.findIndex((statement) => changesRows(statement) || isLastingDdl(statement));
  if (first === -1) return true;
  const { head, scope } = statements[first]!;
  const single = head.kind === 'dml' || head.kind === 'ddl';
  return single && !enclosing(scope, 'loop') && statements.slice(first + 1).every((later) => isEnd(script, later));
}

function isEnd({ tokens }: Script, { from, control }: ScannedStatement): boolean {
  return control && tokens[from]!.key === 'END';
}

/** Why a transaction can't hold this statement. */
function obstacleIn({ tokens }: Script, statement: ScannedStatement): string | undefined {
  const { key } = tokens[statement.from]!;
  if (isLastingDdl(statement))
    return `BigQuery allows no ${key} of a permanent object in a transaction. Move it above the first DML`;
  if (key === 'RETURN') return 'RETURN would leave before the commit. Use IF';
  if (statement.control && key === 'EXCEPTION')
    return 'This handler could let half of the DML commit. Put all the DML in one block';
  return undefined;
}

/** The statements of `scope`, each compound statement as one group. */
function groupsOf(statements: ScannedStatement[], scope: Scope): ScannedStatement[][] {
  const groups: ScannedStatement[][] = [];
  statements.forEach((statement, index) => {
    if (!isWithin(statement.scope, scope)) return;
    const inner = statements[index + 1]?.scope;
    const opens = inner?.parent === scope && inner.opener === statement.from;
    if (statement.scope === scope && (opens || !statement.control || groups.length === 0)) groups.push([]);
    groups.at(-1)!.push(statement);
  });
  return groups;
}

export interface Transaction {
  edits: Edit[];
  /** No rows change before it, and nothing that could fail runs after the commit. */
  whole: boolean;
}

function enclose(script: Script, held: ScannedStatement[], scope: Scope): Transaction {
  const start = script.tokens[held[0]!.from]!.start;
  const { end } = script.tokens[held.at(-1)!.to - 1]!;
  let handled = false;
  for (let outer: Scope | undefined = scope; outer; outer = outer.parent) handled ||= outer.handled === true;
  // The user's handler must run after the rollback, or its own changes would be lost too.
  const [open, close] = handled
    ? ['BEGIN BEGIN TRANSACTION; ', '; COMMIT TRANSACTION; EXCEPTION WHEN ERROR THEN ROLLBACK TRANSACTION; RAISE; END']
    : ['BEGIN TRANSACTION; ', '; COMMIT TRANSACTION'];
  const later = script.statements.filter(({ from }) => from > held.at(-1)!.from);
  const changedEarlier = script.statements.some(
    (statement) =>
      statement.from < held[0]!.from &&
      runsNow(statement) &&
      statement.references.some(({ effect }) => !LEAVES_ROWS.has(effect)),
  );
  return {
    edits: [
      { start, end: start, pieces: [open] },
      { start: end, end, pieces: [close] },
    ],
    whole: !changedEarlier && later.every((statement) => statement.control || enclosing(statement.scope, 'handler')),
  };
}

/**
 * Opens a transaction before the first DML, in the outermost block that can hold it all, and commits as late as it can,
 * so that a closing ASSERT undoes the DML too.
 */
export function transactionOf(script: PlacedScript): Transaction {
  const refusal = (statement: ScannedStatement, problem: string): UserError =>
    new UserError(`${problem}, or take \`atomic: true\` out.`, script.placeAt(script.tokens[statement.from]!.start));
  const statements = script.statements.filter(runsNow);
  const own = statements.find(({ head }) => head.kind === 'transaction');
  if (own) throw refusal(own, 'This script has a transaction of its own, and they do not nest. Take it out');
  const dml = new Set(
    statements.filter((statement) => changesRows(statement) && !enclosing(statement.scope, 'handler')),
  );
  const [first] = dml;
  if (!first) return { edits: [], whole: isAtomicAlready(script) };

  const scopes: Scope[] = [];
  for (let scope: Scope | undefined = first.scope; scope; scope = scope.parent) scopes.unshift(scope);
  const isObstacle = (statement: ScannedStatement): boolean => obstacleIn(script, statement) !== undefined;
  let obstacle = first;
  for (const scope of scopes) {
    if (scope.kind === 'loop' || ![...dml].every((statement) => isWithin(statement.scope, scope))) break;
    const groups = groupsOf(statements, scope);
    const from = groups.findIndex((group) => group.includes(first));
    const blocked = groups.findIndex((group, index) => index >= from && group.some(isObstacle));
    if (blocked === -1 || blocked > groups.findLastIndex((group) => group.some((statement) => dml.has(statement)))) {
      return enclose(script, groups.slice(from, blocked === -1 ? undefined : blocked).flat(), scope);
    }
    obstacle = groups[blocked]!.find(isObstacle)!;
  }
  throw refusal(obstacle, obstacleIn(script, obstacle)!);
}
