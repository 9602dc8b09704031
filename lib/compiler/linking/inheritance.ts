import { isWrite } from '../../sql/effects/effect.ts';
import { surelyPrecedes } from '../../sql/effects/scopes.ts';
import type { Definition, Use } from '../jobs/uses.ts';
import type { JobNode } from './node.ts';

type Definitions = Map<string, Definition>;

/** A procedure's use, given that its caller passes it the times of several periods. */
function acrossPeriods(use: Use): Use {
  const { change, effect } = use;
  if (effect === 'call') return { ...use, spansPeriods: true };
  if (!change?.goesByTime) return use;
  const shared = { outcome: change.outcome ?? 'overwrites' };
  const { onceRefilled } = change;
  const added = onceRefilled ? { onceRefilled: { ...onceRefilled, ...shared } } : shared;
  return { ...use, change: { ...change, ...added } };
}

/**
 * Inserts the uses of each called routine at the place of the call. A routine is entered once per scope, so recursion
 * ends.
 */
function inheritRoutines(node: JobNode, definitions: Definitions): void {
  const uses: Use[] = [];
  const entered = new Map<Definition, Set<Use['scope']>>();
  const pending = node.uses.toReversed();
  for (let use = pending.pop(); use; use = pending.pop()) {
    uses.push(use);
    const routine = isWrite(use) ? undefined : definitions.get(use.name);
    if (!routine && use.effect === 'call')
      node.hidden.push({ what: 'a call of an unknown procedure', place: use.place });
    if (routine?.kind !== 'routine' || entered.get(routine)?.has(use.scope)) continue;
    entered.set(routine, (entered.get(routine) ?? new Set<Use['scope']>()).add(use.scope));
    if (routine.dynamic) node.hidden.push({ what: 'dynamic SQL', place: use.place });
    const { scope, incidental, place, check, spansPeriods } = use;
    for (const inner of routine.uses.toReversed().map((one) => (spansPeriods ? acrossPeriods(one) : one))) {
      pending.push({ ...inner, scope: inner.scope && scope, incidental: incidental || inner.incidental, place, check });
    }
  }
  node.uses = uses;
}

/**
 * Adds the inputs of the views that a job reads to its `indirect` uses. A job that only defines views reads no rows,
 * and is skipped.
 */
export function passOnViews(node: JobNode, definitions: Pick<Definitions, 'get'>): void {
  const entered = new Set<Definition>();
  for (const { name, effect, incidental, place, check } of node.uses) {
    const view = effect === 'read' ? definitions.get(name) : undefined;
    if (view?.kind !== 'view' || entered.has(view)) continue;
    entered.add(view);
    const pending = [view];
    for (let next = pending.pop(); next; next = pending.pop()) {
      for (const use of next.uses) {
        node.indirect.push({ ...use, incidental, place, check });
        const inner = definitions.get(use.name);
        if (inner && !entered.has(inner)) pending.push(inner);
        if (inner) entered.add(inner);
      }
    }
  }
}

/** Whether the job only creates views and routines. */
export function onlyDefines({ parsed, uses }: JobNode): boolean {
  if (parsed?.kind !== 'script') return parsed?.kind === 'view';
  return (
    parsed.definitions.length > 0 &&
    uses.every((use) => (isWrite(use) ? use.effect === 'define' || use.effect === 'ensure' : use.incidental))
  );
}

function addWrite({ writes }: JobNode, { name, effect, scope }: Use): void {
  const known = writes.get(name);
  if (effect !== 'replace' || known === 'replaces') writes.set(name, known ?? 'keeps');
  else writes.set(name, scope && surelyPrecedes(scope, undefined) ? 'replaces' : 'may replace');
}

export function inherit(nodes: JobNode[]): void {
  const definitions: Definitions = new Map();
  for (const node of nodes) for (const definition of node.definitions) definitions.set(definition.name, definition);
  for (const node of nodes) {
    if (!node.parsed) continue;
    if (node.uses.some(({ kind }) => kind === 'routine') && !onlyDefines(node)) inheritRoutines(node, definitions);
    if (definitions.size > 0 && !onlyDefines(node)) passOnViews(node, definitions);
    for (const use of node.uses) if (isWrite(use)) addWrite(node, use);
  }
}
