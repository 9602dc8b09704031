import { DAY } from '../../time/duration.ts';
import type { Call, Expr, Membership, RoutineCall } from '../analysis/tree.ts';
import { walk } from '../analysis/walk.ts';
import { plus, stepOf } from './bounds.ts';
import { after, before, clockOf, conversionOf, GRAINS, withoutGuess } from './conversions.ts';
import { add, allOf, type Facts, keyOf, keyOfColumn, keyOfComputed, keyOfMerged, NO_FACTS, oneOf } from './facts.ts';
import { anyOf, isOpen, isPoint, isTimes, type Range, tidy, type Times, type Value } from './ranges.ts';
import { argumentsOf, type Surroundings, valueOf } from './values.ts';

// What must be true of a row that passes a condition. A column that gets a range here is also not NULL in such a row.

type Comparison = '=' | '<' | '<=' | '>' | '>=';

const MIRRORED = { '=': '=', '<': '>', '<=': '>=', '>': '<', '>=': '<=' } as const;
const NEGATED: Partial<Record<string, Comparison>> = { '!=': '=', '<': '>=', '<=': '>', '>': '<=', '>=': '<' };
const UNSURE: Times = { ranges: [{}], isUnsure: true };
/** The longest chain of comparisons, as in `a < b AND b < @run_date`, along which a bound is passed. */
const MAX_PASSES = 5;

/** The facts that follow if an expression's value is among `times`. `known` gives the values of its other arguments. */
export function limit(given: Expr, times: Times, known: Facts, around: Surroundings): Facts {
  const expr = withoutGuess(given);
  const key = keyOf(expr);
  if (key !== undefined) return new Map([[key, { ...times, clock: clockOf(expr.type) ?? times.clock }]]);
  const computed = around.setting.keysComputed ? keyOfComputed(expr) : undefined;
  const itself: Facts = computed?.startsWith('=') ? new Map([[computed, times]]) : NO_FACTS;
  if (expr.kind === 'call' && (expr.name === 'COALESCE' || expr.name === 'IFNULL')) {
    const keys = expr.args.map(keyOf).filter((one) => one !== undefined);
    return keys.length === expr.args.length ? allOf(itself, new Map([[keyOfMerged(keys), times]])) : itself;
  }
  const conversion = conversionOf(expr, (inner) => valueOf(inner, known, around));
  if (!conversion || (conversion.formats !== times.format && !times.ranges.some(isOpen))) return itself;
  const { operand, steps, clock, parses: format } = conversion;
  const ranges = before(times.ranges, steps);
  return limit(operand, { ...times, ranges, clock: clock === 'same' ? times.clock : clock, format }, known, around);
}

/** The times `t` for which `t <operator> other` may be true. */
function beside(operator: Comparison, other: Times, areDates: boolean): Times {
  if (operator === '=') return other;
  const sideOf = (range: Range): Range => {
    const { low, high } = range;
    // A timestamp may be later by only a microsecond, which is finer than a range can express.
    if (operator === '>') return { low: low && plus(low, areDates ? DAY : other.format && isPoint(range) ? 1 : 0) };
    if (operator === '<') return { high: high && plus(high, areDates ? -DAY : isPoint(range) ? -1 : 0) };
    return operator === '>=' ? { low } : { high };
  };
  return { ...other, ranges: tidy(other.ranges.map(sideOf)) };
}

const typeOf = (expr: Expr): string => withoutGuess(expr).type.kind;

/** The `x` of `STARTS_WITH(text, x)` or of `text LIKE CONCAT(x, '%')`. */
function prefixIn({ name, args: [, given] }: Call): Expr | undefined {
  if (name === 'STARTS_WITH') return given;
  const pattern = name === 'LIKE' ? withoutGuess(given!) : undefined;
  if (pattern?.kind !== 'call' || !/^(?:CONCAT|\|\|)$/.test(pattern.name) || pattern.args.length !== 2)
    return undefined;
  const [prefix, rest] = pattern.args as [Expr, Expr];
  return rest.kind === 'literal' && /^[-_%]*[_%]$/.test(rest.value as string) ? prefix : undefined;
}

function boundsIn(facts: Facts): number {
  let count = 0;
  for (const value of facts.values())
    if (isTimes(value)) for (const side of ['low', 'high'] as const) count += +value.ranges.every((one) => one[side]);
  return count;
}

class Conditions {
  private readonly known: Facts;
  private readonly around: Surroundings;

  constructor(known: Facts, around: Surroundings) {
    this.known = known;
    this.around = around;
  }

  private valueOf(expr: Expr): Value | undefined {
    return valueOf(expr, this.known, this.around);
  }

  private limit(expr: Expr, value: Value | undefined): Facts {
    return isTimes(value) ? limit(expr, value, this.known, this.around) : NO_FACTS;
  }

  /** The facts that follow from a comparison such as `DATE_DIFF(a, b, DAY) <= 6`. */
  private difference({ args }: Call, operator: Comparison, count: number): Facts {
    const [a, b, part] = args as [Expr, Expr, Expr];
    const grain = part.kind === 'word' ? GRAINS[part.word] : undefined;
    const values = [a, b].map((side) => this.valueOf(side));
    const clock = clockOf(withoutGuess(a).type) ?? clockOf(withoutGuess(b).type);
    if (!grain || !clock) return NO_FACTS;
    const least = operator === '>' ? count + 1 : operator.startsWith('<') ? undefined : count;
    const most = operator === '<' ? count - 1 : operator.startsWith('>') ? undefined : count;
    const apart = (other: Value | undefined, from: number | undefined, to: number | undefined): Times | undefined => {
      if (!isTimes(other)) return undefined;
      // Dates count the boundaries between them. Timestamps count whole lengths, and round towards zero.
      const floor = clock === 'wall' ? [{ floor: grain }] : [];
      const slack = clock === 'wall' ? 0 : 1;
      const shifted = (range: Range, by: number): Range => after([range], [...floor, stepOf(grain, by)])[0]!;
      const ranges = other.ranges.map((range) => ({
        low: from === undefined ? undefined : shifted(range, from > 0 ? from : from - slack).low,
        high: to === undefined ? undefined : shifted(range, to < 0 ? to : to + slack).high,
      }));
      return { ...other, ranges: before(tidy(ranges), floor), clock };
    };
    const negative = (amount: number | undefined): number | undefined => (amount === undefined ? undefined : -amount);
    return allOf(
      this.limit(a, apart(values[1], least, most)),
      this.limit(b, apart(values[0], negative(most), negative(least))),
    );
  }

  private oneWay(subject: Expr, operator: Comparison, other: Expr): Facts {
    if (subject.kind === 'literal' || subject.kind === 'parameter') return NO_FACTS;
    const value = this.valueOf(other);
    if (typeof value === 'number' && subject.kind === 'call' && /^(?:DATE|DATETIME|TIMESTAMP)_DIFF$/.test(subject.name))
      return this.difference(subject, operator, value);
    if (!isTimes(value)) return NO_FACTS;
    return this.limit(subject, beside(operator, value, typeOf(subject) === 'DATE' && typeOf(other) === 'DATE'));
  }

  private compare(left: Expr, operator: Comparison, right: Expr): Facts {
    return allOf(this.oneWay(left, operator, right), this.oneWay(right, MIRRORED[operator], left));
  }

  private all(terms: Expr[], truth: boolean): Facts {
    let facts = NO_FACTS;
    for (let pass = 0, count = 0; pass < MAX_PASSES; pass++) {
      const conditions = new Conditions(allOf(this.known, facts), this.around);
      facts = terms.reduce((sum, term) => allOf(sum, conditions.given(term, truth)), NO_FACTS);
      if (count === (count = boundsIn(facts))) break;
    }
    return facts;
  }

  private membership({ value, list, array, query }: Membership): Facts {
    if (query) return this.limit(value, this.around.rowsOf(query, this.known).get(keyOfColumn(query.columns[0]!)));
    return this.limit(value, anyOf((list ?? [array!]).map((item) => this.valueOf(item))));
  }

  private routine({ body, args }: RoutineCall, truth: boolean): Facts {
    if (!body) return NO_FACTS;
    const inside = argumentsOf(body, args, this.known, this.around);
    const facts = new Conditions(inside, this.around.within(inside)).given(body.value, truth);
    return body.parameters.reduce<Facts>(
      (sum, parameter, i) =>
        'id' in parameter ? allOf(sum, this.limit(args[i]!, facts.get(keyOfColumn(parameter)))) : sum,
      NO_FACTS,
    );
  }

  private test(condition: Expr, truth: boolean): Facts {
    if (condition.kind === 'membership')
      return truth && condition.test === 'IN' ? this.membership(condition) : NO_FACTS;
    if (condition.kind === 'routine call') return this.routine(condition, truth);
    if (condition.kind !== 'call') return NO_FACTS;
    const [a, b, c] = condition.args as [Expr, Expr, Expr];
    // A text that begins with a month's, such as a shard's suffix, stands for a time in that month.
    const prefix = truth ? prefixIn(condition) : undefined;
    if (prefix) return this.limit(a, this.valueOf(prefix));
    if (condition.name === 'BETWEEN') {
      if (truth) return allOf(this.compare(a, '>=', b), this.compare(a, '<=', c));
      return oneOf([this.compare(a, '<', b), this.compare(a, '>', c)]);
    }
    const operator = truth ? condition.name : NEGATED[condition.name];
    return operator && operator in MIRRORED ? this.compare(a, operator as Comparison, b) : NO_FACTS;
  }

  /**
   * Marks as unsure the columns that a test compares with a parameter, a clock or a query in a way that gave no range.
   */
  private doubts(condition: Expr, found: Facts): Facts {
    const doubts = new Map<string, Value>();
    if (condition.kind === 'call' && condition.args.every(({ kind }) => kind === 'column' || kind === 'literal'))
      return NO_FACTS;
    let isRelative = false;
    walk(condition, (node) => {
      if ('columns' in node) return false;
      const key = keyOf(node);
      const isClock = node.kind === 'call' && node.name.startsWith('CURRENT_');
      isRelative ||= isClock || key?.startsWith('$') || node.kind === 'parameter' || 'query' in node;
      if (key !== undefined && !found.has(key)) add(doubts, key, UNSURE);
      return key === undefined;
    });
    return isRelative ? doubts : NO_FACTS;
  }

  /** The facts that follow if the condition evaluates to `truth`, and so is not NULL. */
  given(expr: Expr, truth: boolean): Facts {
    this.around.spend();
    const condition = withoutGuess(expr);
    const { name, args } = condition.kind === 'call' ? condition : { name: '', args: [] };
    if (name === 'NOT') return this.given(args[0]!, !truth);
    if (name === 'IS TRUE' || name === 'IS FALSE') return truth ? this.given(args[0]!, name === 'IS TRUE') : NO_FACTS;
    if (name === (truth ? 'AND' : 'OR')) return this.all(args, truth);
    if (name === 'AND' || name === 'OR') return oneOf(args.map((term) => this.given(term, truth)));
    const found = this.test(condition, truth);
    const isPlain = found.size > 0 || name === (truth ? '!=' : '=');
    return isPlain ? found : this.doubts(condition, found);
  }
}

/** What is true of a row that passes `condition`, beyond what is already `known`. */
export function assume(condition: Expr | undefined, known: Facts, around: Surroundings): Facts {
  return condition ? new Conditions(known, around).given(condition, true) : NO_FACTS;
}
