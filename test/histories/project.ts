// A project as data. Every table has a time `t`, a key `k` and a value, so any job can read any other.

/** What a table holds: the rows of each period, those of one period, all of its input, one row for each key, or every version of those. */
export type Holding = 'periods' | 'one period' | 'everything' | 'keys' | 'versions';

export const HOLDINGS = {
  partition: 'periods',
  ingest: 'periods',
  /** A script that deletes its period's rows and inserts them. */
  refill: 'periods',
  /** A script that only inserts, and so is not safe to repeat. */
  append: 'periods',
  /** A SELECT with `write: append`. */
  appending: 'periods',
  table: 'one period',
  /** A script that empties its table first. */
  emptying: 'one period',
  /** A table that is replaced whole, and does not name the period. */
  whole: 'everything',
  view: 'everything',
  merge: 'keys',
  /** A script that overwrites rows by key. */
  overwrite: 'keys',
  /** A script that builds on its own rows, so that each order of periods gives another result. */
  streak: 'keys',
  history: 'versions',
} satisfies Record<string, Holding>;

export type Way = keyof typeof HOLDINGS;

export interface Job {
  /** Stays the same through every edit. */
  key: string;
  pipeline: string;
  /** Of its file. A SELECT's is also its table's. */
  name: string;
  table: string;
  way: Way;
  /** The key of the job whose table it reads. With none it reads the source, or raw files. */
  input?: string;
  /**
   * Which rows it sums by key: its period's, with those of so many days before or of all time, or with its own last
   * total. `copy` takes its period's rows as they are.
   */
  reach: 'copy' | 'own' | number | 'all' | 'last total';
  /** Chooses among ways to write the same thing. */
  spelling: number;
  /** Its filter on its input has no upper bound, where a run in order needs none. */
  isOpenEnded?: boolean;
  /** It takes its sums from a read that can have no cutoff, beside a count of its own period, until it is told not to. */
  isSnapshot?: boolean;
  /** Added to each value. An edit of the SQL changes it. */
  add: number;
  /** The value's column. */
  column: string;
  /** It gives the value a second time, as `extra`. */
  hasExtra: boolean;
  /** It uses `@incremental`. One that appends gives no rows if that is wrong. */
  isIncremental?: boolean;
  /** A merge's `order_by`: `t`, or a column that holds the period, a constant, or the day's parity. */
  order?: 't' | 'period' | 'constant' | 'parity';
  /** An ingest's files also hold rows of the day before (-1) or after (1). */
  spill?: number;
  /** Its SQL is written for a range of periods, and its header has these keys. */
  range?: { lookback?: number; batch?: number };
  /** More lines of its header. */
  header?: Record<string, string>;
  isMisspelt?: boolean;
  /** It still reads this table, which its input had before a rename. */
  staleInput?: string;
}

export interface Pipeline {
  name: string;
  period: string;
  timezone: string;
  start?: string;
  /** The line that keeps its history through a change of period. */
  earlier?: string;
}

export interface Project {
  /** The type of `t`. */
  time: 'DATE' | 'TIMESTAMP';
  /** Its SQL on dates also suits periods of several days. */
  spansDays: boolean;
  pipelines: Pipeline[];
  /** Each after its input. */
  jobs: Job[];
}

/** `t` is in epoch milliseconds, and a DATE is its midnight in UTC. */
export interface Row {
  t: number;
  k: number;
  v: number;
  /** Of a row from a raw file, the start of the file's run. */
  arrival?: number;
  /** Of a version, whose `t` is when it began. */
  until?: number;
}

export const SOURCE = 'source.rows';

export const holdingOf = ({ way }: Job): Holding => HOLDINGS[way];
export const keepsHistory = (job: Job) => ['periods', 'keys', 'versions'].includes(holdingOf(job));
export const isScript = ({ way }: Job) => ['refill', 'append', 'emptying', 'overwrite', 'streak'].includes(way);
export const idOf = ({ pipeline, name }: Job) => `${pipeline}.${name}`;
export const jobOf = ({ jobs }: Project, key: string | undefined) => jobs.find((job) => job.key === key);
export const readersOf = ({ jobs }: Project, { key }: Job) => jobs.filter(({ input }) => input === key);
export const pipelineOf = ({ pipelines }: Project, name: string) => pipelines.find((one) => one.name === name)!;

export function withJob(project: Project, key: string, changes: Partial<Job>): Project {
  return { ...project, jobs: project.jobs.map((job) => (job.key === key ? { ...job, ...changes } : job)) };
}

export function withPipeline(project: Project, name: string, changes: Partial<Pipeline>): Project {
  return { ...project, pipelines: project.pipelines.map((one) => (one.name === name ? { ...one, ...changes } : one)) };
}

export const timeText = ({ time }: Project, t: number) =>
  time === 'DATE' ? new Date(t).toISOString().slice(0, 10) : new Date(t).toISOString().replace('.000', '');
