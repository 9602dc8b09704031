import type { TableColumn } from '../../sql/analysis/catalog.ts';
import type { Effect } from '../../sql/effects/effect.ts';
import type { Scope } from '../../sql/effects/scopes.ts';
import type { DeclaredStructs } from '../../sql/effects/script.ts';
import type { Calendar } from '../../time/calendar.ts';
import { UserError, type Place } from '../../user-error.ts';
import type { Config } from '../config.ts';
import type { PipelineFiles } from '../files.ts';
import { DEFAULT_LIMITS, type JobLimits } from '../job-limits.ts';
import type { Action, Mapping } from '../manifest.ts';
import type { Findings } from '../problems.ts';
import { listOf, type Header, type JobSettings } from '../schemas.ts';
import type { Edit, PlacedScript, Renamer } from '../sql-text.ts';
import type { Locator } from '../validation.ts';
import type { Vars } from '../vars.ts';
import type { ParsedCheck, ScriptUses, Use } from './uses.ts';

/** What the jobs of one pipeline share. */
export interface Context {
  files: PipelineFiles;
  config: Config;
  calendar: Calendar;
  vars: Vars;
  environment: Mapping | undefined;
  /** The stated dataset, which overrides the folders' names. */
  dataset: string | undefined;
  /** The files that `sources:` names, which hold no jobs. */
  sourceFiles: ReadonlySet<string>;
  /** The STRUCT columns of the declared sources, if there are any. `version` changes whenever the sources do. */
  structs: (DeclaredStructs & { version(): string }) | undefined;
  findings: Findings;
}

/** Where a job is defined. */
export interface Origin {
  id: string;
  /** Relative to the pipeline's folder. */
  file: string;
  settings: JobSettings;
  /** Gives the place of a key in its settings. */
  placeOf: Locator;
}

/** The origin of a job that has a file of its own. */
export interface FileOrigin extends Origin {
  settings: Header;
  /** What it writes, if it turns out to be a SELECT. */
  table: string;
}

/** A job as its own text describes it, before the other jobs are known. */
export interface ParsedJob extends ScriptUses {
  origin: Origin;
  /** `broken` stands in for a job with a mistake, so that the jobs that name it get no errors of their own. */
  kind: 'select' | 'view' | 'script' | 'ingest' | 'code' | 'broken';
  /** The table that a SELECT or an ingest writes, as the user spelt it. */
  table: string | undefined;
  /** The columns of an ingest's table. */
  columns: TableColumn[] | undefined;
  /** Its file's SQL, if it has any. */
  script: PlacedScript | undefined;
  /** The SQL that a TypeScript step's file spells out. */
  queries: PlacedScript[];
  /** All the SQL that a TypeScript step sends. Undefined if its file may send other SQL too. */
  allQueries: PlacedScript[] | undefined;
  /** The tables that a step's queries or a script's dynamic SQL name in full, whether or not its header lists them. */
  queryUses: Use[];
  /** Where such a step's own code picks rows by the live clock. */
  codeClock?: Place;
  /** The SQL of its checks, or of `reset`. In a check's, `this` has rows of `checkedTable`. */
  settingScripts: (PlacedScript & { checkedTable?: string | undefined })[];
  checks: ParsedCheck[];
  /** It was read from other files too, such as those of its checks or its imports. */
  hasOtherFiles?: true;
  usesTime: boolean;
  atomic: boolean;
  /** Whether a repeat gives the same result as one run. Undefined unless its settings decide that. */
  repeatable: boolean | undefined;
  /** Its kind of write needs its runs to execute one at a time. */
  serial: boolean;
  limits: JobLimits;
  /** The TypeScript that it runs. Bundling is put off, because a sibling pipeline's code is seldom needed. */
  code: { path: string; namedAt?: Place } | undefined;
  /** `module` is the name that its code has once bundled. `edits` are further ones to `script`. */
  action: (rename: Renamer, module: string, edits?: Edit[]) => Action;
}

function noAction(): Action {
  throw new Error('A job with a mistake has no action');
}

export function newJob(origin: Origin, kind: ParsedJob['kind'], action: ParsedJob['action'] = noAction): ParsedJob {
  const atomic = kind !== 'code';
  return {
    origin,
    kind,
    action,
    atomic,
    repeatable: origin.settings.idempotent,
    table: undefined,
    columns: undefined,
    script: undefined,
    queries: [],
    queryUses: [],
    allQueries: undefined,
    settingScripts: [],
    checks: [],
    usesTime: false,
    serial: false,
    limits: DEFAULT_LIMITS,
    code: undefined,
    uses: [],
    definitions: [],
    mentions: [],
    hidden: [],
    strings: [],
  };
}

const WHOLE_JOB: Scope = { kind: 'script', parent: undefined, statements: [], handled: false };

export function plainUse(name: string, effect: Effect, place: () => Place): Use {
  return { name, kind: 'table', effect, scope: WHOLE_JOB, incidental: false, place };
}

/** The uses that `reads:` and `writes:` declare. */
export function declaredUses({ settings, placeOf }: Origin): Use[] {
  const uses: Use[] = [];
  if (settings.reads === undefined && settings.writes === undefined) return uses;
  for (const key of ['reads', 'writes'] as const) {
    listOf(settings[key]).forEach((written, index) => {
      const name = written.replaceAll('`', '');
      if (!/^[^.]+(\.[^.]+)+$/.test(name)) {
        throw new UserError(
          `\`${written}\` does not name a table. Write dataset.table or project.dataset.table.`,
          placeOf(key, index),
        );
      }
      uses.push(plainUse(name, key === 'reads' ? 'read' : 'accumulate', () => placeOf(key, index)));
    });
  }
  return uses;
}

/** Throws if the settings have one of `keys`, which this kind of job would ignore. */
export function refuseKeys({ settings, placeOf }: Origin, keys: readonly string[], why: string): void {
  for (const key in settings) if (keys.includes(key)) throw new UserError(`\`${key}:\` ${why}`, placeOf(key));
}

export function isPinned({ settings }: Origin, { config }: Context): boolean {
  return (settings.clock ?? config.settings.clock) !== 'wall';
}
