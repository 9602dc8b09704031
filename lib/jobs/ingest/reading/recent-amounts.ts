import { toleranceOf } from './overlaps/amounts.ts';

/** A power of two. */
const KEPT = 4096;
/** The share by which a sum of doubles may be out. */
const FLOAT_ERROR = 1e-12;

/** How far an amount whose last digit is worth `unit` may be from the sum of so many others. */
const slackOf = (amount: number, unit: number, terms: number): number =>
  Math.max((toleranceOf(amount / unit, terms) + 0.5) * unit, Math.abs(amount) * FLOAT_ERROR);

/** The latest amounts of one column, to tell whether a row holds the sum of its neighbours. */
export class RecentAmounts {
  readonly #ring = new Float64Array(KEPT);
  #count = 0;
  #isSigned = false;
  /** The sum and the number of the rows since the last one that stood out. -0 has it compiled as a double at once. */
  #run = -0;
  #terms = 0;
  /** That row's amount, if the run may yet add up to it. */
  #awaited = 0;
  #unit = 1;

  /** Returns whether the run now adds up to the amount above it. */
  add(amount: number): boolean {
    this.#ring[this.#count++ & (KEPT - 1)] = amount;
    this.#run += amount;
    this.#isSigned ||= amount < 0;
    this.#terms++;
    // Amounts of one sign can't come back to a sum that they have passed.
    if (!this.#isSigned && this.#run > 2 * this.#awaited) this.#awaited = 0;
    return this.#awaited !== 0 && this.isRun(this.#awaited, this.#unit);
  }

  /** As `add`, for a row that stands out. It stays among the latest amounts, since it may well be data. */
  startRun(amount: number, unit: number, isAwaited: boolean): boolean {
    const endsRun = this.add(amount);
    this.#run = this.#terms = 0;
    this.#awaited = isAwaited ? amount : 0;
    this.#unit = unit;
    return endsRun;
  }

  /** Whether the amount is the sum of the run. */
  isRun(amount: number, unit: number): boolean {
    return this.#terms > 1 && amount !== 0 && Math.abs(this.#run - amount) <= slackOf(amount, unit, this.#terms);
  }

  /** Whether it is that, or the sum of any number of the latest amounts. */
  endsIn(amount: number, unit: number): boolean {
    for (let terms = 1, sum = 0; terms <= Math.min(this.#count, KEPT) && (this.#isSigned || sum < amount); terms++) {
      sum += this.#ring[(this.#count - terms) & (KEPT - 1)]!;
      if (terms > 1 && Math.abs(sum - amount) <= slackOf(amount, unit, terms)) return true;
    }
    return this.isRun(amount, unit);
  }
}
