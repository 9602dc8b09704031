import { isWrite } from '../../sql/effects/effect.ts';
import { enclosing, type Scope, surelyPrecedes } from '../../sql/effects/scopes.ts';
import { marksRows } from '../added-columns.ts';
import { hidesTables, type Use } from '../jobs/uses.ts';
import type { Job } from '../manifest.ts';
import type { Header } from '../schemas.ts';
import { allUses, type JobNode } from './node.ts';
import type { Writers } from './writers.ts';

interface SelfReliance {
  /** Its reads of a table that it also writes, made before it has cleared that table. */
  readsBack: Use[];
  /** It adds to, or computes from, rows that it did not first clear. */
  accumulates: boolean;
  /** Its changes to rows that it did not first clear, and that other periods change too. */
  shared: Use[];
  /** The reads in `readsBack` whose rows may go into a later write of the same table. */
  fedBack: Use[];
}

/** Follows a job's statements in order, to see what it takes from its own tables' earlier rows. */
export function selfRelianceOf(node: JobNode, writers: Writers): SelfReliance {
  const cleared = new Map<string, Scope[]>();
  const reliance: SelfReliance = { readsBack: [], accumulates: false, shared: [], fedBack: [] };
  const isFresh = (table: string, scope: Scope | undefined): boolean =>
    cleared.get(table)?.some((earlier) => surelyPrecedes(earlier, scope)) ?? false;
  const uses = node.indirect.length === 0 ? node.uses : allUses(node);
  const feeds = (table: string, { scope }: Use, index: number): boolean => {
    // The position of a read through a view is not recorded, and a loop repeats. So such a read may come before any
    // write.
    const isAnywhere = index >= node.uses.length || (scope !== undefined && enclosing(scope, 'loop') !== undefined);
    const later = isAnywhere ? node.uses : node.uses.slice(index);
    return later.some((use) => use.name === table && isWrite(use) && use.effect !== 'ensure');
  };
  for (const [index, use] of uses.entries()) {
    const { name, effect, scope } = use;
    if (use.change?.outcome && !isFresh(name, scope)) reliance.shared.push(use);
    if (effect === 'accumulate') reliance.accumulates ||= !isFresh(name, scope);
    else if ((effect === 'replace' || effect === 'create' || effect === 'define') && scope) {
      const scopes = cleared.get(name) ?? [];
      if (scopes.at(-1) !== scope) cleared.set(name, [...scopes, scope]);
    } else if (effect === 'read') {
      for (const table of writers.tablesFor(name)) {
        if (!node.writes.has(table) || isFresh(table, scope)) continue;
        reliance.readsBack.push({ ...use, name: table });
        if (!use.incidental && feeds(table, use, index)) reliance.fedBack.push({ ...use, name: table });
      }
    }
  }
  return reliance;
}

/** Whether an earlier job of the same run makes the table anew. */
function isRemade(node: JobNode, table: string, writers: Writers): boolean {
  const remakes = ({ pipeline, position, writes }: JobNode): boolean =>
    pipeline === node.pipeline && position < node.position && writes.get(table) === 'replaces';
  return writers.of(table).some(remakes);
}

/** Whether the job's periods must run in order, because its tables mix the rows of all periods. See `Job.ordered`. */
export function orderOf(node: JobNode, { readsBack, fedBack, shared }: SelfReliance, writers: Writers): Job['ordered'] {
  if (node.detached.includes(node) || readsBack.length + shared.length === 0) return undefined;
  const { kind, usesTime, origin } = node.parsed!;
  const lasts = ({ name }: Use): boolean => !isRemade(node, name, writers);
  const isTimed = ({ change }: Use): boolean =>
    node.periodInputs.length > 0 || ((usesTime || kind === 'code') && change!.isTimed);
  const changes = shared.filter(lasts);
  const tablesOf = (outcome: string, uses = changes.filter(isTimed)): string[] =>
    uses.filter(({ change }) => change!.outcome === outcome).map(({ name }) => name);
  const overwritten = tablesOf('overwrites');
  const counters = tablesOf('adds', changes);
  // If each row belongs to one period, building on earlier periods is fine: the later ones can be run again after a
  // correction.
  const isByPeriod = (table: string): boolean =>
    kind === 'script' || kind === 'code'
      ? node.writes.get(table) === 'keeps' && !overwritten.includes(table)
      : (origin.settings as Header).write === 'partition';
  // A SELECT that appends or keeps a history sees only the rows of earlier runs, so the order is handled there.
  if (kind === 'select' && marksRows((origin.settings as Header).write)) return undefined;
  const built = [
    ...tablesOf('builds'),
    ...fedBack.filter((use) => lasts(use) && !(isByPeriod(use.name) && use.endsAtPeriod?.())).map(({ name }) => name),
    ...counters.filter(
      (table) => overwritten.includes(table) || readsBack.some((use) => use.name === table && !use.incidental),
    ),
  ];
  const tables = [...new Set([...built, ...overwritten])].sort();
  return tables.length === 0 ? undefined : { how: built.length > 0 ? 'builds' : 'overwrites', tables };
}

/**
 * Whether the job must wait for its previous run because it reads its own table. It need not if an earlier job of this
 * run recreates that table.
 */
export function readsPrevious(node: JobNode, { readsBack }: SelfReliance, writers: Writers): boolean {
  if (node.detached.includes(node)) return false;
  return readsBack.some(({ name, incidental }) => !incidental && !isRemade(node, name, writers));
}

export function isRepeatable(node: JobNode, { readsBack, accumulates }: SelfReliance): boolean {
  const { kind, repeatable } = node.parsed!;
  if (repeatable !== undefined) return repeatable;
  if (kind !== 'script') return readsBack.every(({ incidental }) => incidental);
  // `check` allows these keys only on a script that replaces the rows of its range, which makes it repeatable.
  const { lookback = 0, batch = 1 } = node.parsed!.origin.settings;
  if (lookback > 0 || batch > 1) return true;
  const changed = new Set(node.uses.filter((use) => isWrite(use) && use.effect !== 'ensure').map(({ name }) => name));
  const feedsItself = readsBack.some(
    ({ name, incidental, scope }) => changed.has(name) && (!incidental || scope !== undefined),
  );
  return !accumulates && !feedsItself && !node.hidden.some(hidesTables);
}

/**
 * Whether the script only changes one table, which an earlier job recreates in each run. Running that job again then
 * undoes all its work.
 */
export function onlyAmends({ parsed, hidden, writes, periodInputs }: JobNode): boolean {
  if (parsed!.repeatable !== undefined || parsed!.kind !== 'script' || hidden.length > 0 || writes.size !== 1)
    return false;
  const [table] = writes.keys();
  return periodInputs.some((input) => input.writes.get(table!) === 'replaces');
}
