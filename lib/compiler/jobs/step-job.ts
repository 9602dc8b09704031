import { isWrite } from '../../sql/effects/effect.ts';
import { UserError } from '../../user-error.ts';
import type { ContainerBlock, Header } from '../schemas.ts';
import {
  type Context,
  declaredUses,
  type ParsedJob,
  newJob,
  type FileOrigin,
  isPinned,
  type Origin,
  refuseKeys,
} from './parsed-job.ts';
import { SELECT_KEYS } from './sql-job.ts';
import { asReplacement } from './uses.ts';

const DEFAULT_PARALLEL = 4;

const INSERTS = /\bINSERT\s+INTO\s/i;
const MAY_OVERWRITE =
  /\b(?:OR\s+REPLACE\s+TABLE|DROP\s+TABLE|TRUNCATE|MERGE|UPDATE)\s|\bDELETE\s(?!(?:(?!INSERT).){0,200}@(?:run_date|period_start))/is;

/** The SQL that a step's file spells out adds rows, and at most clears its own period's first. */
const onlyAddsRows = (text: string): boolean => INSERTS.test(text) && !MAY_OVERWRITE.test(text);

/** With nothing to show otherwise, a step is taken to replace its tables with the period's rows. */
function stepJob(
  origin: Origin,
  stated: Header['write'],
  { findings }: Context,
  action: ParsedJob['action'],
): ParsedJob {
  const write = stated ?? 'table';
  const { idempotent = false } = origin.settings;
  if (write !== 'table' && write !== 'partition') {
    throw new UserError(
      `\`write: ${write}\` is for SQL files. Code takes \`table\`, or \`partition\` if it keeps other periods' rows.`,
      origin.placeOf('write'),
    );
  }
  const declared = declaredUses(origin);
  const replaced = write === 'table' ? declared.filter((use) => isWrite(use) && !use.name.endsWith('*')) : [];
  if (replaced[0] && stated === undefined && !idempotent) {
    const message = `This is taken to replace ${replaced[0].name} whole, so running an older period leaves it stale.`;
    const advice = "Write `write: partition` if it keeps other periods' rows, or else `write: table`.";
    findings.note('assumed', `${message} ${advice}`, replaced[0].place());
  }
  return {
    ...newJob(origin, 'code', action),
    uses: [...declared, ...replaced.map(asReplacement)],
    repeatable: idempotent,
    usesTime: replaced.length > 0,
  };
}

export function codeJob(text: string, origin: FileOrigin, context: Context): ParsedJob {
  refuseKeys(
    origin,
    [...SELECT_KEYS.filter((key) => key !== 'write'), 'reset', 'atomic'],
    'is for SQL files. Take the key out; `writes:` names the tables that code writes.',
  );
  const {
    write = onlyAddsRows(text) ? 'partition' : undefined,
    secrets = {},
    parallel = DEFAULT_PARALLEL,
  } = origin.settings;
  const job = stepJob(origin, write, context, (_, module) => ({
    kind: 'code',
    module,
    secrets,
    vars: Object.fromEntries(context.vars),
    pinned: isPinned(origin, context),
    parallel,
  }));
  return { ...job, code: { path: origin.file } };
}

export function containerJob(
  origin: Origin,
  _name: string,
  { image, write, command = [], env = {}, secrets = {} }: ContainerBlock,
  context: Context,
): ParsedJob {
  const texts = Object.fromEntries(Object.entries(env).map(([name, value]) => [name, String(value)]));
  return stepJob(origin, write, context, () => ({
    kind: 'container',
    image,
    command: command.map(String),
    env: texts,
    secrets,
  }));
}
