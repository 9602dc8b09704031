import type { CheckGroup } from '../../lib/compiler/check-schemas.ts';
import type { Header, PipelineSettings, SeedBlock } from '../../lib/compiler/schemas.ts';
import type { Action } from './original.ts';
import { yamlOf } from './yaml.ts';

/** A job of the new pipeline. */
export interface Job {
  /** `dataset.name` */
  id: string;
  /** Relative to the pipeline's folder. */
  path: string;
  /** The action that it does, or does a part of. */
  action: Action;
  settings: Header | SeedBlock;
  /** Undefined for a seed. */
  sql: string | undefined;
  isScript?: true;
  /** The queries of its checks, by their paths. */
  files: Map<string, string>;
  /** How the other tool has written its table. */
  adopts?: NonNullable<PipelineSettings['adopts']>[string] | undefined;
  /** Its file is written, but is listed under `exclude:`. */
  isExcluded?: boolean;
  /** It is excluded because `check` refuses it. */
  isRefused?: boolean;
}

const COMMENTS = {
  wait: 'These change tables that this job reads, and come after it.',
  check_sql: 'See IMPORT.md for what `check` refuses.',
};

/** What a reader looks for first comes first, and the long descriptions last. */
const ORDER = [
  ...[
    'dataset',
    'table',
    'enabled',
    'write',
    'key',
    'replaces',
    'idempotent',
    'full_refresh',
    'partition_by',
    'cluster_by',
  ],
  ...['options', 'grants', 'writes', 'after', 'wait', 'tags', 'check_sql', 'checks', 'warn'],
  ...['description', 'column_descriptions'],
];

export function textOf({ settings, sql }: Job): string {
  const header = yamlOf(
    Object.fromEntries(ORDER.map((key) => [key, (settings as Record<string, unknown>)[key]])),
    COMMENTS,
  );
  return `${header && `/* noroshi\n${header}*/\n`}${sql}\n`;
}

/** A list of one is written as that one. */
export const oneOrList = <T>(items: T[]): T | T[] | undefined => (items.length > 1 ? items : items[0]);

export const unlessEmpty = <T extends object>(value: T): T | undefined =>
  Object.keys(value).length > 0 ? value : undefined;

export type Checks = Partial<Record<'checks' | 'warn', CheckGroup | CheckGroup[]>>;
