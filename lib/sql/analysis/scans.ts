import type { Span } from '../syntax/ast.ts';
import { newColumn } from './context.ts';
import type { Column, Computed, Expr, FilterScan, Scan, SortKey } from './tree.ts';

// Builds the scans that have one input.

export const computedAs = (name: string | undefined, value: Expr): Computed => ({
  column: newColumn(name, value.type),
  value,
});

export const columnsOf = (list: readonly { column: Column }[]): Column[] => list.map(({ column }) => column);

/** Gives only the computed columns. */
export function project(input: Scan, computed: Computed[], span: Span): Scan {
  return { kind: 'project', span, columns: columnsOf(computed), input, computed };
}

/** Gives the input's columns and the computed ones. */
export function extend(input: Scan, computed: Computed[], span: Span): Scan {
  if (computed.length === 0) return input;
  return { kind: 'project', span, columns: input.columns.concat(columnsOf(computed)), input, computed };
}

/** Gives only some of the input's columns. */
export function narrow(input: Scan, columns: Column[], span: Span): Scan {
  return { kind: 'project', span, columns, input, computed: [] };
}

export function filter(input: Scan, condition: Expr | undefined, clause: FilterScan['clause']): Scan {
  return condition ? { kind: 'filter', span: condition.span, columns: input.columns, input, clause, condition } : input;
}

export function withWindows(input: Scan, calls: Computed[], span: Span): Scan {
  if (calls.length === 0) return input;
  return { kind: 'window', span, columns: input.columns.concat(columnsOf(calls)), input, calls };
}

export function sorted(input: Scan, keys: SortKey[], span: Span): Scan {
  return { kind: 'sort', span, columns: input.columns, input, keys };
}
