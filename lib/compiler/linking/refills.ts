import { asReplacement, type Use } from '../jobs/uses.ts';
import type { JobNode } from './node.ts';
import type { Writers } from './writers.ts';

const adds = ({ effect }: Use): boolean => effect === 'accumulate';

/**
 * Finds the DELETEs whose table is filled again elsewhere, by a procedure's caller or a later job of the run, and
 * reclassifies them.
 */
export function markRefills(ordered: JobNode[], writers: Writers): void {
  for (const node of ordered) {
    if (!node.uses.some(({ change }) => change?.onceRefilled)) continue;
    const lastFills = new Map(node.uses.flatMap((use, index) => (adds(use) ? [[use.name, index] as const] : [])));
    node.uses = node.uses.flatMap((use, index): Use | Use[] => {
      const { name, change } = use;
      if (!change?.onceRefilled) return use;
      const fillsLater = ({ pipeline, position, uses }: JobNode): boolean =>
        pipeline === node.pipeline && position > node.position && uses.some((one) => one.name === name && adds(one));
      const isLeftEmpty = (lastFills.get(name) ?? -1) <= index;
      if (isLeftEmpty && !writers.of(name).some(fillsLater)) return use;
      const { outcome, needsTurn } = change.onceRefilled;
      const isRefilledLater = isLeftEmpty && (outcome !== undefined || needsTurn === true);
      const refilled = { ...use, change: { ...change, ...change.onceRefilled, isRefilledLater } };
      if (!refilled.change.mayEmpty) return refilled;
      if (node.writes.get(name) === 'keeps') node.writes.set(name, 'may replace');
      return [refilled, asReplacement(refilled)];
    });
  }
}
