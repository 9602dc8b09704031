import { reach } from '../../lib/compiler/graph.ts';
import type { Job, Manifest } from '../../lib/compiler/manifest.ts';
import { addTo } from '../../lib/group-by.ts';
import { isWrite } from '../../lib/sql/effects/effect.ts';
import { covers } from '../../lib/sql/paths.ts';

export interface Writer {
  pipeline: string;
  job: Job;
  /** As `pipeline/id`. */
  name: string;
  table: string;
}

/** The other pipelines' jobs that a job waits for, as `pipeline/id`. */
export const awaitedBy = ({ waits }: Job): string[] =>
  waits.flatMap((wait) => (wait.kind === 'job' ? `${wait.pipeline}/${wait.job}` : []));

/** All the jobs that a job of `pipeline` waits for, as `pipeline/id`. */
export const parentsOf = (pipeline: string, job: Job): string[] => [
  ...job.upstream.map((id) => `${pipeline}/${id}`),
  ...awaitedBy(job),
];

/** Who reads, writes and follows what among compiled pipelines, whose files need not be at hand. */
export class Links {
  readonly #writers = new Map<string, Writer[]>();
  readonly #patterns: string[];
  readonly #definitions = new Map<string, string[]>();
  readonly #parents = new Map<string, string[]>();

  constructor(manifests: Manifest[]) {
    for (const { pipeline, jobs } of manifests) {
      for (const job of jobs) {
        const name = `${pipeline}/${job.id}`;
        this.#parents.set(name, parentsOf(pipeline, job));
        for (const table of job.writes) addTo(this.#writers, table, { pipeline, job, name, table });
        for (const defined of job.defines ?? [])
          this.#definitions.set(
            defined.name,
            defined.uses.flatMap((use) => (isWrite(use) ? [] : use.name)),
          );
      }
    }
    this.#patterns = [...this.#writers.keys()].filter((table) => table.endsWith('*'));
  }

  /** The jobs that write a table. A name that ends in `*`, here or among their writes, matches by prefix. */
  writersOf(name: string): Writer[] {
    const others = name.endsWith('*') ? [...this.#writers.keys()] : this.#patterns;
    const tables = new Set([name, ...others.filter((table) => covers(name, table) || covers(table, name))]);
    return [...tables].flatMap((table) => this.#writers.get(table) ?? []);
  }

  /** What a job reads, also through the views and routines that jobs create. */
  readsOf({ reads }: Job): string[] {
    return [...reach(reads, (name) => this.#definitions.get(name) ?? [])];
  }

  /** Whether `job` comes after `ancestor`, directly or not. Both are `pipeline/id`. */
  follows(job: string, ancestor: string): boolean {
    return reach([job], (name) => this.#parents.get(name) ?? []).has(ancestor);
  }
}
