import { newColumn, type Binder } from './scope.ts';
import type { Typed } from '../emit/fragment.ts';

/** Columns that one level of a SELECT computes for the levels above it. */
export class Stage {
  private readonly binder: Binder;
  private readonly columns = new Map<string, Typed>();
  readonly list: string[] = [];

  constructor(binder: Binder) {
    this.binder = binder;
  }

  /** The column that holds `value`. Equal SQL shares one, unless `isUnique`. */
  add(value: Typed, isUnique = false): Typed {
    const known = isUnique ? undefined : this.columns.get(value.sql);
    if (known) return { ...known, type: value.type };
    const column = newColumn(this.binder, value.type);
    this.columns.set(value.sql, column);
    this.list.push(`${value.sql} AS ${column.sql}`);
    return column;
  }

  /** `from` is a FROM clause with any WHERE, and so is the result. */
  over(from: string): string {
    return this.list.length > 0 ? `(SELECT *, ${this.list.join(', ')} FROM ${from})` : from;
  }
}
