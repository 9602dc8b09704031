import { DAY } from '../../time/duration.ts';
import type { Call, Column, Expr, TableScan } from '../analysis/tree.ts';
import { termsOf } from '../analysis/walk.ts';
import { typeOfParameter } from '../parameter-types.ts';
import { isClock } from './clock.ts';
import { hullOf, type Measure, type Offsets, offsetsOf, shifted } from './offsets.ts';
import type { Resolved } from './resolved.ts';
import { finest, isCoarser, type Unit, unitOf } from './time-units.ts';
import { eachStatement, type Slot, type Value, type Values } from './values.ts';

// Which of a script's values and rows belong to the run's period.

/** How conditions limit a column by the run's time. */
export interface Bounds extends Offsets {
  below: boolean;
  above: boolean;
  /** The upper bound is the run's own time, and not one some way before it. */
  upToNow: boolean;
  /** The lower bound is the start of the run's own period. */
  fromNow: boolean;
  /** How finely the bounds tell periods apart. */
  unit: Unit | undefined;
  /** They go by a whole date, and not only by a part that comes round again, such as the weekday. */
  isDated: boolean;
}

const UNBOUNDED: Bounds = {
  below: false,
  above: false,
  upToNow: false,
  fromNow: false,
  unit: undefined,
  isDated: false,
};
const TIME_TYPES = new Set(['DATE', 'DATETIME', 'TIMESTAMP']);
/** How many columns and variables deep a value is followed, which bounds the stack. */
const MAX_DEPTH = 300;

export function isCall<Name extends string>(value: Value, ...names: Name[]): value is Call & { name: Name } {
  return value.kind === 'call' && (names as string[]).includes(value.name);
}

/** Whether an operation keeps only a part of a time that comes round again, such as its weekday or its hour. */
function recurs(value: Value): boolean {
  if (value.kind !== 'call') return false;
  const [first] = value.args;
  if (value.name === 'EXTRACT') return first?.kind === 'word' && !/^(?:(?:ISO)?YEAR|DATE(?:TIME)?)$/i.test(first.word);
  const format =
    value.name.startsWith('FORMAT_') && first?.kind === 'literal' ? ((first.value as string | null) ?? '') : undefined;
  return format === undefined ? value.name === 'MOD' : !/%(?:E4?)?[cDFGgsxYy]/.test(format);
}

const isDistance = (value: Value): boolean => value.kind === 'call' && value.name.endsWith('_DIFF');

type Offset = number | undefined;

const tighter = (pick: typeof Math.min, a: Offset, b: Offset): Offset =>
  a === undefined || b === undefined ? (a ?? b) : pick(a, b);

function both(a: Bounds, b: Bounds): Bounds {
  return {
    from: tighter(Math.max, a.from, b.from),
    to: tighter(Math.min, a.to, b.to),
    below: a.below || b.below,
    above: a.above || b.above,
    upToNow: a.upToNow || b.upToNow,
    fromNow: a.fromNow || b.fromNow,
    isDated: a.isDated || b.isDated,
    unit: a.unit && b.unit ? finest([a.unit, b.unit]) : (a.unit ?? b.unit),
  };
}

function either(a: Bounds, b: Bounds): Bounds {
  return {
    ...hullOf([a, b]),
    below: a.below && b.below,
    above: a.above && b.above,
    upToNow: a.upToNow || b.upToNow,
    fromNow: a.fromNow && b.fromNow,
    isDated: a.isDated && b.isDated,
    unit: a.unit && b.unit && finest([a.unit, b.unit]),
  };
}

interface Time {
  isNow: boolean;
  isDated: boolean;
  unit: Unit;
}

type Comparison = [tested: Value, operator: '=' | '<' | '>', against: Value[]];

/** Follows the run's time through a script: into variables and columns, and into the rows that are filtered by it. */
export class Periods {
  private readonly values: Values;
  private readonly bounds = new Map<Slot, Bounds>();
  private readonly byScan = new Map<TableScan, Map<string, Bounds>>();
  private readonly times = new Map<Value, Time>();
  private readonly follows = new Map<Slot, boolean>();
  /** The date and time parameters of procedures, which are assumed to be given the run's time. */
  private readonly timeParameters = new Set<Slot['holder']>();
  private readonly filters: [Expr | undefined, Column[]][] = [];
  private readonly measure: Measure;
  private depth = 0;

  /** `length` is that of a period. */
  constructor({ statements, values }: Resolved, length = DAY) {
    this.values = values;
    const held = (value: Value): Offsets | undefined => {
      if (value.kind === 'slot' && this.isTime(value)) return { from: 0, to: 0 };
      const bounds = value.kind === 'slot' ? this.bounds.get(value) : undefined;
      return bounds?.below && bounds.above ? bounds : undefined;
    };
    this.measure = { values, length, held };
    const { filters } = this;
    for (const statement of eachStatement(statements)) {
      if (statement.kind === 'create procedure') {
        for (const parameter of statement.body?.parameters ?? [])
          if (TIME_TYPES.has(parameter.type.kind)) this.timeParameters.add(parameter);
      } else if (statement.kind === 'update') filters.push([statement.where, statement.from?.columns ?? []]);
      else if (statement.kind === 'merge') filters.push([statement.on, statement.source.columns]);
    }
    for (const node of values.nodes) {
      if (node.kind === 'filter') filters.push([node.condition, node.columns]);
      // An outer join keeps the rows of one side whatever its condition says.
      if (node.kind === 'join' && node.type !== 'FULL')
        filters.push([node.on, (node.type === 'LEFT' ? node.right : node.type === 'RIGHT' ? node.left : node).columns]);
    }
    // Two passes, since a column may be limited through another column that only a later filter limits.
    for (const pass of [filters, filters.toReversed()]) {
      for (const [condition, columns] of pass)
        for (const [slot, bounds] of this.boundsOf(termsOf(condition), columns)) this.hold(slot, bounds);
      this.follows.clear();
    }
  }

  /** Also gives an upper bound to a column that is compared as in `day = (SELECT MAX(day) ... WHERE day < @run_date)`. */
  holdByEarlierRows(): void {
    for (const [condition, columns] of this.filters) {
      for (const [tested, operator, against] of termsOf(condition).flatMap((term) => this.comparisonsIn(term))) {
        if (operator === '>' || against.length === 0 || !against.every((value) => this.endsAtPeriod(value))) continue;
        for (const slot of this.columnsIn(tested))
          if (columns.includes(slot.holder as Column)) this.hold(slot, { ...UNBOUNDED, above: true });
      }
    }
  }

  /** Whether a value is taken from a column that has an upper bound, perhaps with a constant as its fallback. */
  private endsAtPeriod(value: Value, depth = 0): boolean {
    if (value.kind === 'slot' && this.bounds.get(value)?.above) return true;
    const picksOne = (value.kind === 'aggregate call' && /^M(?:AX|IN)$/.test(value.name)) || value.kind === 'cast';
    const inputs = isCall(value, 'IFNULL', 'COALESCE')
      ? value.args.filter((arg) => arg.kind !== 'literal')
      : picksOne
        ? this.values.inputsOf(value).slice(0, 1)
        : (this.values.sourcesOf(value) ?? []);
    // Only a single chain is followed, so a variable that is set twice has no bound.
    return inputs.length === 1 && depth < MAX_DEPTH && this.endsAtPeriod(inputs[0]!, depth + 1);
  }

  /** The columns that a value is a plain function of, as `DATE(t.created)` is of `created`. */
  private columnsIn(value: Value): Slot[] {
    const isOpaque = (one: Value): boolean =>
      one.kind === 'slot' || /^(?:subquery|membership|case|\w+ call)$/.test(one.kind) || isCall(one, 'IF');
    const isInDoubt = (one: Value): boolean => (this.values.sourcesOf(one)?.length ?? 0) > 1;
    const found = this.values.behind([value], (one) => isOpaque(one) || isInDoubt(one));
    return [...found].filter((one): one is Slot => one.kind === 'slot' && 'id' in one.holder);
  }

  /** Records a column's bounds, and passes them on to the columns that it comes from. */
  private hold(start: Slot, bounds: Bounds): void {
    const slots = new Set([start]);
    for (const slot of slots) {
      const known = this.bounds.get(slot) ?? UNBOUNDED;
      const all = both(known, bounds);
      // Nothing is new, so the columns that it comes from already have these bounds.
      if ((Object.keys(all) as (keyof Bounds)[]).every((key) => all[key] === known[key])) continue;
      this.bounds.set(slot, all);
      const stored = this.values.storedAt(slot);
      if (stored)
        this.byScan.set(stored.scan, (this.byScan.get(stored.scan) ?? new Map<string, Bounds>()).set(stored.name, all));
      if (this.values.isShared(slot)) continue;
      for (const source of this.values.sourcesOf(slot) ?? [])
        for (const inner of this.columnsIn(source)) slots.add(inner);
    }
  }

  private comparisonsIn(term: Expr): Comparison[] {
    if (term.kind === 'membership')
      return term.test === 'IN' ? [[term.value, '=', this.values.inputsOf(term).slice(1)]] : [];
    if (term.kind !== 'call') return [];
    const [left, right, last] = term.args as [Expr, Expr, Expr];
    if (term.name === 'BETWEEN' && isDistance(left)) {
      const tested = (left as Call).args.slice(0, 2).filter((arg) => !this.followsPeriod(arg));
      if (tested.length === 1) return (['>', '<'] as const).map((operator) => [tested[0]!, operator, [left]]);
    }
    if (term.name === 'BETWEEN')
      return [
        [left, '>', [right]],
        [left, '<', [last]],
      ];
    const operator = term.name === 'IS NOT DISTINCT FROM' ? '=' : /^(?:=|[<>]=?)$/.exec(term.name)?.[0][0];
    if (operator !== '=' && operator !== '<' && operator !== '>') return [];
    const turned = operator === '<' ? '>' : operator === '>' ? '<' : '=';
    if (left.kind === 'call' && left.name.endsWith('_DIFF') && right.kind === 'literal') {
      // `DATE_DIFF(@run_date, day, DAY) > 90` compares `day` with a time at some distance from the run's.
      const [later, earlier] = left.args as [Expr, Expr];
      if (this.followsPeriod(later)) return [[earlier, turned, [left]]];
      if (this.followsPeriod(earlier)) return [[later, operator, [left]]];
    }
    return [
      [left, operator, [right]],
      [right, turned, [left]],
    ];
  }

  /** How `terms`, which are all true, limit each of `columns` by the run's time. */
  boundsOf(terms: Expr[], columns: Column[]): Map<Slot, Bounds> {
    const found = new Map<Slot, Bounds>();
    const add = (slot: Slot, bounds: Bounds): unknown => found.set(slot, both(found.get(slot) ?? UNBOUNDED, bounds));
    for (const term of terms) {
      if (isCall(term, 'OR')) {
        const [first, ...others] = termsOf(term, 'OR').map((branch) => this.boundsOf(termsOf(branch), columns));
        for (const [slot, bounds] of first!)
          add(slot, others.map((other) => other.get(slot) ?? UNBOUNDED).reduce(either, bounds));
      }
      for (const [tested, operator, against] of this.comparisonsIn(term)) {
        const slots = this.columnsIn(tested).filter(({ holder }) => columns.includes(holder as Column));
        if (slots.length === 0 || against.length === 0 || !against.every((value) => this.followsPeriod(value)))
          continue;
        const times = against.map((value) => this.timeOf(value));
        const isNow = times.every((time) => time.isNow);
        const [below, above] = [operator !== '<', operator !== '>'];
        const unit = finest(times.map((time) => time.unit));
        const { from, to } = this.offsetsIn(term, operator, against);
        const ends = { from: below ? from : undefined, to: above ? to : undefined };
        const isDated = times.every((time) => time.isDated);
        const bounds = { below, above, fromNow: below && isNow, upToNow: above && isNow, unit, isDated, ...ends };
        for (const slot of slots) add(slot, bounds);
      }
    }
    return found;
  }

  private offsetsIn(term: Expr, operator: Comparison[1], against: Value[]): Offsets {
    // `DATE_DIFF(@run_date, day, DAY) = 1` picks a single day. Which one matters little.
    const isOneDay = operator === '=' && against.every(isDistance);
    const offsets = isOneDay ? { from: 0, to: 0 } : this.offsetsOf(against);
    // A range of times is taken to leave out its end, since two runs would share only that instant.
    const isTime = against.some((value) => value.kind !== 'slot' && /^(?:DATETIME|TIMESTAMP)$/.test(value.type.kind));
    const isOpen = isCall(term, '<', '>') || (isTime && operator === '<');
    return shifted(offsets, !isOpen ? 0 : operator === '<' ? -1 : 1);
  }

  /** Whether the next run's bounds hold some of the same values, as those of the last three days do. */
  overlapsNext({ from, to }: Offsets): boolean {
    return from !== undefined && to !== undefined && to - from >= this.measure.length;
  }

  /** Whether these are known to hold nothing of the next run's. If they are not known, they may. */
  endsBeforeNext(offsets: Offsets): boolean {
    return offsets.from !== undefined && offsets.to !== undefined && !this.overlapsNext(offsets);
  }

  /** The offsets of a value that is any one of these. */
  offsetsOf(values: Value[]): Offsets {
    return hullOf(values.map((value) => offsetsOf(value, this.measure)));
  }

  /** Whether no two runs, which differ by `unit`, can have this value in common. */
  differsByRun(value: Value, unit: Unit): boolean {
    if (!this.endsBeforeNext(this.offsetsOf([value]))) return false;
    const held = [...this.values.behind([value])].flatMap((one) => (one.kind === 'slot' && this.bounds.get(one)) || []);
    const tellsRuns = (time: Pick<Bounds, 'unit' | 'isDated'>): boolean =>
      time.isDated && !isCoarser(time.unit ?? 'instant', unit);
    return [this.timeOf(value), ...held].every(tellsRuns);
  }

  /** Cached for each variable, since a long script may both set it and test it many times. */
  private timeOf(value: Value): Time {
    const sources = this.values.sourcesOf(value);
    const key = sources?.length === 1 ? sources[0]! : value;
    if (!this.times.has(key)) {
      const isDated = !this.values.originsOf(key).some(recurs);
      this.times.set(key, { isNow: this.isNow(key), isDated, unit: unitOf(key, this.values) });
    }
    return this.times.get(key)!;
  }

  /** Whether a value is one of the run's own times, perhaps converted to another type, but not shifted. */
  private isNow(value: Value): boolean {
    const passes = (one: Value): boolean =>
      one.kind === 'cast' || isCall(one, ...TIME_TYPES) || this.values.sourcesOf(one) !== undefined;
    const ends = [...this.values.behind([value], (one) => !passes(one))].filter((one) => !passes(one));
    const isZone = (one: Value): boolean => one.kind === 'literal' && one.type.kind === 'STRING';
    return ends.some((one) => this.isTime(one)) && ends.every((one) => this.isTime(one) || isZone(one));
  }

  /** Whether a value is itself one of the run's parameters or a clock call. A step's own parameter may be anything. */
  isTime(value: Value): boolean {
    if (value.kind === 'slot') return this.timeParameters.has(value.holder);
    return value.kind === 'parameter' ? typeOfParameter(value.name.toLowerCase()) !== undefined : isClock(value);
  }

  /** Whether a value is computed from the run's time, or from a column that is limited to the period. */
  followsPeriod(value: Value): boolean {
    if (this.isTime(value)) return true;
    if (value.kind !== 'slot') return this.comesFromPeriod(value);
    const bounds = this.bounds.get(value);
    if (bounds?.below && bounds.above) return true;
    if (!this.follows.has(value)) {
      // Assume true while working it out: a variable that a loop advances from the run's time still follows it.
      this.follows.set(value, true);
      this.follows.set(value, this.comesFromPeriod(value));
    }
    return this.follows.get(value)!;
  }

  private comesFromPeriod(value: Value): boolean {
    if (this.depth >= MAX_DEPTH || (value.kind !== 'slot' && value.type.kind === 'BOOL')) return false;
    const follows = (one: Value): boolean => this.followsPeriod(one);
    const sources = this.values.sourcesOf(value)?.filter((one) => one.kind !== 'literal' || one.value !== null);
    this.depth++;
    const result = sources ? sources.length > 0 && sources.every(follows) : this.values.inputsOf(value).some(follows);
    this.depth--;
    return result;
  }

  /** How the script's filters limit one read of a table, by column name. */
  boundsOfRead(scan: TableScan): ReadonlyMap<string, Bounds> {
    return this.byScan.get(scan) ?? new Map();
  }
}
