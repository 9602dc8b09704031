export interface Place {
  file: string;
  line?: number;
  /** From 1, in characters. */
  column?: number;
  /** How many characters of the line are at fault. Where this is given, the line is shown. */
  length?: number;
}

/** A mistake that the user can mend. It is shown without a stack trace, and a command exits with 2. */
export class UserError extends Error {
  /** The message without its place. */
  readonly problem: string;
  readonly place: Place | undefined;

  /** `problem` says what was found and what to do. */
  constructor(problem: string, place?: Place) {
    super(place ? `${place.file}${place.line === undefined ? '' : `:${place.line}`}: ${problem}` : problem);
    this.problem = problem;
    this.place = place;
  }
}
