import { StacklessError } from '../../../stackless-error.ts';

/** A value or a row that cannot be loaded. */
export class BadRow extends StacklessError {
  column?: string;
  value?: string;
  /** Other rows may have been misread for the same reason, so `max_bad_rows` does not excuse it. */
  readonly failsFile: boolean;

  constructor(problem: string, { failsFile = false, column, value }: Partial<BadRow> = {}) {
    super(problem);
    this.failsFile = failsFile;
    this.column = column;
    this.value = value;
  }
}
