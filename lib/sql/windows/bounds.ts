import { DAY } from '../../time/duration.ts';
import { type Bound, type Calculation, FIXED_UNITS, type Grain, type Step } from '../../time/windows.ts';

// Builds bounds and keeps them in their shortest form, so that two can often be compared without a run's actual times.

export const DAYS: Grain = { length: DAY };

export const anchored = (anchor: Calculation['anchor']): Bound => ({ anchor, steps: [] });

function fixedLength(step: Step | undefined): number | undefined {
  return step && 'add' in step && step.unit !== 'month' ? step.add * FIXED_UNITS[step.unit] : undefined;
}

/** Splits a calculation into the fixed length that it adds last, and the rest. */
function split({ anchor, steps }: Calculation): { base: Calculation; offset: number } {
  const offset = fixedLength(steps.at(-1));
  if (offset !== undefined) return { base: { anchor, steps: steps.slice(0, -1) }, offset };
  if (typeof anchor === 'number' && steps.length === 0) return { base: { anchor: 0, steps }, offset: anchor };
  return { base: { anchor, steps }, offset: 0 };
}

function each(bound: Bound, change: (one: Calculation) => Bound): Bound {
  return 'pick' in bound ? { pick: bound.pick, among: bound.among.map((one) => each(one, change)) } : change(bound);
}

export function plus(bound: Bound, milliseconds: number): Bound {
  return each(bound, (one) => {
    const { base, offset } = split(one);
    const total = offset + milliseconds;
    if (base.anchor === 0 && base.steps.length === 0) return anchored(total);
    if (total === 0) return base;
    const unit = (['day', 'hour', 'millisecond'] as const).find((name) => total % FIXED_UNITS[name] === 0)!;
    return { anchor: base.anchor, steps: [...base.steps, { add: total / FIXED_UNITS[unit], unit }] };
  });
}

/** Whether it is a wall time at the start of a day, in every run. */
export function isMidnight(bound: Bound): boolean {
  if ('pick' in bound) return bound.among.every(isMidnight);
  const { base, offset } = split(bound);
  const last = base.steps.at(-1);
  if (offset % DAY !== 0) return false;
  if (!last) return base.anchor === 'date' || base.anchor === 0;
  return 'floor' in last && ('months' in last.floor || last.floor.length % DAY === 0);
}

/** The grain of more than a day that a bound was last rounded down to, if any. */
export function coarseGrainOf(bound: Bound | undefined): Grain | undefined {
  const grains = (bound ? calculationsIn(bound) : []).flatMap(({ steps }) =>
    steps.flatMap((step) => ('floor' in step ? step.floor : [])),
  );
  return grains.findLast((grain) => 'months' in grain || grain.length > DAY);
}

export function withStep(bound: Bound, step: Step): Bound {
  const length = fixedLength(step);
  if (length !== undefined) return plus(bound, length);
  return each(bound, (one) => {
    if ('floor' in step && 'length' in step.floor && DAY % step.floor.length === 0) {
      const { base, offset } = split(one);
      if (isMidnight(base)) return plus(base, Math.floor(offset / step.floor.length) * step.floor.length);
    }
    return { anchor: one.anchor, steps: [...one.steps, step] };
  });
}

/** The step that adds `count` of a grain. */
export function stepOf(grain: Grain, count: number): Step {
  return 'months' in grain
    ? { add: count * grain.months, unit: 'month' }
    : { add: count * grain.length, unit: 'millisecond' };
}

/** The start of the grain after the one that holds `bound`. */
export function next(bound: Bound, grain: Grain): Bound {
  return withStep(withStep(bound, { floor: grain }), stepOf(grain, 1));
}

function isSame(a: unknown, b: unknown): boolean {
  if (typeof a !== 'object' || typeof b !== 'object' || a === b) return a === b;
  const [one, other] = [a, b] as Record<string, unknown>[];
  for (const key in one) if (!isSame(one[key], other![key])) return false;
  return Object.keys(one!).length === Object.keys(other!).length;
}

/** `a - b`, if that is the same in every run. */
export function difference(a: Bound, b: Bound): number | undefined {
  if (a === b) return 0;
  if ('pick' in a || 'pick' in b) return isSame(a, b) ? 0 : undefined;
  const [one, other] = [split(a), split(b)];
  const isAlike = one.base.anchor === other.base.anchor && isSame(one.base.steps, other.base.steps);
  return isAlike ? one.offset - other.offset : undefined;
}

export function calculationsIn(bound: Bound): Calculation[] {
  return 'pick' in bound ? bound.among.flatMap(calculationsIn) : [bound];
}

/** Whether it is the same time in every run. */
export const isFixed = (bound: Bound): boolean =>
  calculationsIn(bound).every(({ anchor }) => typeof anchor === 'number');

const MAX_STEPS = 64;

/** The least or the greatest of two bounds. Undefined if the result would be too long to keep in a manifest. */
export function pick(which: 'least' | 'greatest', a: Bound, b: Bound): Bound | undefined {
  const membersOf = (bound: Bound): Bound[] => ('pick' in bound && bound.pick === which ? bound.among : [bound]);
  const among = membersOf(a).slice();
  for (const member of membersOf(b)) {
    const index = among.findIndex((known) => difference(member, known) !== undefined);
    if (index === -1) among.push(member);
    else if (difference(member, among[index]!)! * (which === 'least' ? -1 : 1) > 0) among[index] = member;
  }
  if (among.length === 1) return among[0];
  const size = among.flatMap(calculationsIn).reduce((sum, { steps }) => sum + 1 + steps.length, 0);
  return size > MAX_STEPS ? undefined : { pick: which, among };
}
