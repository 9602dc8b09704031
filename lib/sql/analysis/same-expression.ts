import { isDeepStrictEqual } from 'node:util';
import { sameName, sameType } from '../types.ts';
import type { Expr, SortKey } from './tree.ts';
import { childrenOf, isScan } from './walk.ts';

const directions = (keys: SortKey[]): string => keys.map((key) => `${key.descending}${key.nulls}`).join();

/** What tells a node from others of its kind that have the same children. */
function detailOf(node: Expr): unknown {
  switch (node.kind) {
    case 'literal':
      return node.value;
    case 'cast':
      return node.safe;
    case 'call':
      return `${node.name} ${node.safe}`;
    case 'aggregate call':
      return [node.name, node.distinct, node.nulls, !node.where, node.having?.extreme, directions(node.orderBy)];
    case 'window call': {
      const { frame } = node;
      const bounds = frame && [frame.unit, frame.start.side, !frame.start.offset, frame.end.side];
      return [node.name, node.distinct, node.nulls, node.args.length, directions(node.orderBy), bounds];
    }
    case 'routine call':
      return node.routine?.name ?? node.path.join('.');
    case 'case':
      return !node.subject;
    case 'membership':
      return `${node.test} ${!node.list}`;
    case 'parameter':
    case 'system variable':
      return node.name;
    case 'variable':
      return node.variable.name;
    case 'interval':
      return node.part;
    case 'word':
      return node.word;
    default:
      return undefined;
  }
}

/** Whether both compute the same thing in the same way, as GROUP BY requires. No subquery is the same as another. */
export function sameExpression(a: Expr, b: Expr): boolean {
  if (a.kind !== b.kind) return false;
  if (a.kind === 'column') return a.column === (b as typeof a).column;
  if (a.kind === 'field') {
    const { index, name, of } = b as typeof a;
    return a.index === index && (index >= 0 || sameName(a.name, name)) && sameExpression(a.of, of);
  }
  if (!sameType(a.type, b.type) || !isDeepStrictEqual(detailOf(a), detailOf(b))) return false;
  const [ours, theirs] = [childrenOf(a), childrenOf(b)];
  return (
    ours.length === theirs.length &&
    ours.every((child, i) => !isScan(child) && sameExpression(child, theirs[i] as Expr))
  );
}
