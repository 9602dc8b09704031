import { isWrite } from '../../sql/effects/effect.ts';
import { type Scope, surelyPrecedes } from '../../sql/effects/scopes.ts';
import type { Use } from '../jobs/uses.ts';
import type { JobNode } from './node.ts';
import type { Writers } from './writers.ts';

interface SelfReliance {
  /** The tables that it writes and also reads as it found them. */
  readsBack: Use[];
  /** It adds to, or computes from, rows that it did not first clear. */
  accumulates: boolean;
  /** The tables in which it overwrites rows that it did not first clear. */
  overwritten: string[];
}

/** Follows a job's statements in order, to see what it takes from its own tables' earlier rows. */
export function selfRelianceOf(node: JobNode, writers: Writers): SelfReliance {
  const cleared = new Map<string, Scope[]>();
  const reliance: SelfReliance = { readsBack: [], accumulates: false, overwritten: [] };
  const isFresh = (table: string, scope: Scope | undefined): boolean =>
    cleared.get(table)?.some((earlier) => surelyPrecedes(earlier, scope)) ?? false;
  for (const use of node.indirect.length === 0 ? node.uses : [...node.uses, ...node.indirect]) {
    const { name, effect, scope } = use;
    if (use.overwrites && !isFresh(name, scope)) reliance.overwritten.push(name);
    if (effect === 'accumulate') reliance.accumulates ||= !isFresh(name, scope);
    else if ((effect === 'replace' || effect === 'create' || effect === 'define') && scope) {
      const scopes = cleared.get(name) ?? [];
      if (scopes.at(-1) !== scope) cleared.set(name, [...scopes, scope]);
    } else if (effect === 'read') {
      for (const table of writers.tablesFor(name)) {
        if (node.writes.has(table) && !isFresh(table, scope)) reliance.readsBack.push({ ...use, name: table });
      }
    }
  }
  return reliance;
}

/**
 * Reading one's own table, or overwriting its rows with a period's values, means "after my previous run", unless an
 * earlier job of this run made the table anew.
 */
export function needsPrevious(node: JobNode, { readsBack, overwritten }: SelfReliance, writers: Writers): boolean {
  const remade = (table: string): boolean =>
    writers
      .of(table)
      .some(
        (writer) =>
          writer.pipeline === node.pipeline &&
          writer.position < node.position &&
          writer.writes.get(table) === 'replaces',
      );
  if (node.detached.includes(node)) return false;
  const followsPeriod = node.parsed!.usesTime || node.periodInputs.length > 0;
  return (
    readsBack.some(({ name, incidental }) => !incidental && !remade(name)) ||
    (followsPeriod && !overwritten.every(remade))
  );
}

export function isRepeatable(node: JobNode, { readsBack, accumulates }: SelfReliance): boolean {
  const { kind, repeatable } = node.parsed!;
  if (repeatable !== undefined) return repeatable;
  if (kind !== 'script') return readsBack.every(({ incidental }) => incidental);
  const changed = new Set(node.uses.filter((use) => isWrite(use) && use.effect !== 'ensure').map(({ name }) => name));
  const feedsItself = readsBack.some(
    ({ name, incidental, scope }) => changed.has(name) && (!incidental || scope !== undefined),
  );
  return !accumulates && !feedsItself && node.hidden.every(({ what }) => what === 'files or a whole dataset');
}

/** All that it does is undone when an earlier job makes its table anew. With a second table, only part would be. */
export function onlyAmends({ parsed, hidden, writes, periodInputs }: JobNode): boolean {
  if (parsed!.repeatable !== undefined || parsed!.kind !== 'script' || hidden.length > 0 || writes.size !== 1)
    return false;
  const [table] = writes.keys();
  return periodInputs.some((input) => input.writes.get(table!) === 'replaces');
}
