import type { RunInfo } from '../../ports/threads.ts';
import type { Value } from '../../ports/warehouse.ts';

/** A Date is a TIMESTAMP, and a Uint8Array is BYTES. */
export type Parameter = null | boolean | number | bigint | string | Date | Uint8Array | readonly Parameter[];

/** Objects are named `gs://bucket/path`. On a laptop a bucket is a folder under the state folder. */
export interface StepObjects {
  /** `gs://` and the name of the environment's raw bucket. */
  raw: string;
  /** `gs://` and the name of the environment's work bucket, whose objects expire. */
  work: string;
  /** Undefined if there is no such object. */
  read(uri: string): Promise<Uint8Array | undefined>;
  readText(uri: string): Promise<string | undefined>;
  write(uri: string, body: string | Uint8Array): Promise<void>;
  /** The addresses that start with `prefix`, in order. */
  list(prefix: string): Promise<string[]>;
  delete(uri: string): Promise<void>;
}

/** What a `*.job.ts` gets: its default export as the only argument, and its `each` as the second. */
export interface StepContext<Secret extends string = string> {
  run: RunInfo;
  /** The same for every retry of this step or item, and new when it runs again after a success or on new inputs. */
  idempotencyKey: string;
  /** Runs GoogleSQL, in which `@name` is one of `parameters`, a var of the pipeline, or a time of the run. */
  query: <Row = Record<string, Value>>(sql: string, parameters?: Record<string, Parameter>) => Promise<Row[]>;
  objects: StepObjects;
  /** Those that the header names. */
  secrets: Readonly<Record<Secret, string>>;
  /** Like `console.log`, which goes to the same place. */
  log: (...values: unknown[]) => void;
  /** Ends the step, or the item, here. The jobs after it go on. */
  skip: (reason?: string) => never;
}
