import type { ScannedStatement, Script } from '../../sql/scanner/script.ts';
import { isWrite } from '../../sql/scanner/targets.ts';
import { lineAt } from '../../sql/scanner/tokens.ts';
import { type Place, UserError } from '../../user-error.ts';
import type { Target, Write } from '../manifest.ts';
import { LAYOUT_KEYS, listOf } from '../schemas.ts';
import { type PlacedScript, prepare, type Respeller, type SqlText, templateOf, withVars } from '../sql-text.ts';
import { MAX_SQL_LENGTH } from '../vars.ts';
import { isAtomicAlready, transactionOf } from './atomic.ts';
import {
  type Context,
  declaredUses,
  type Draft,
  draftOf,
  type FileOrigin,
  isPinned,
  type Origin,
  plainUse,
  refuseKeys,
} from './draft.ts';
import { coarserColumn } from './grain.ts';
import { noteCurrentDate, noteQuotedSlips, noteSwallowedErrors, refuseNonSql } from './slips.ts';
import { idOfTable, settingSql, targetOf } from './target.ts';
import { replacedInStrings, usesOf } from './uses.ts';

export const SELECT_KEYS = ['table', 'write', 'key', 'order_by', ...LAYOUT_KEYS.filter((key) => key !== 'description')];

function writeOf({ settings, placeOf }: FileOrigin): Write {
  const { write = 'table', key, order_by: orderBy } = settings;
  if (write === 'partition' && settings.partition_by === undefined) {
    throw new UserError(
      "`write: partition` replaces the period's rows. Name their time column in `partition_by:`.",
      placeOf('write'),
    );
  }
  if (write !== 'merge') return { mode: write };
  if (key === undefined)
    throw new UserError('`write: merge` needs the columns that identify a row. Add `key: [id]`.', placeOf('write'));
  return { mode: 'merge', key: listOf(key), ...(orderBy !== undefined && { orderBy }) };
}

function checkSelect(script: PlacedScript, query: ScannedStatement, origin: FileOrigin, { calendar }: Context): void {
  const { write, partition_by: partition } = origin.settings;
  refuseKeys(
    origin,
    ['reset', 'atomic'],
    'is for scripts. This file is a SELECT, which is written all or nothing. Take the key out.',
  );
  refuseKeys(origin, ['writes'], 'is for scripts and code. A SELECT writes one table, which `table:` can name.');
  if (write !== 'merge')
    refuseKeys(origin, ['key', 'order_by'], 'is for a merge. Add `write: merge`, or take the key out.');
  if (write === 'view') {
    refuseKeys(origin, ['partition_by', 'cluster_by'], 'is for tables, and this is a view. Take the key out.');
    if (script.statements.length > 1) {
      const place = script.placeAt(script.tokens[0]!.start);
      throw new UserError(
        "A view can't use temporary functions. Create them as lasting ones, in a file of their own.",
        place,
      );
    }
  }
  if (write !== 'partition' || partition === undefined) return;
  const column = typeof partition === 'string' ? partition.replace(/^\w+\(\s*(\w+).*/, '$1') : partition.column;
  const coarse = coarserColumn(script.tokens, query.from, query.to, column, calendar.period);
  if (coarse) {
    const problem = `The partition column \`${column}\` holds a whole ${coarse.grain}, which is coarser than the pipeline's period, so runs' rows can't be told apart.`;
    throw new UserError(
      `${problem} Partition by a finer column, such as \`@period_start AS period\`.`,
      script.placeAt(coarse.token.start),
    );
  }
}

function prepareFile(script: PlacedScript, origin: FileOrigin, context: Context): SqlText {
  const pinned = isPinned(origin, context);
  const text = prepare(script, { pinned, view: origin.settings.write === 'view' });
  if (pinned && script.hasCurrentDate) noteCurrentDate(script, text.edits, context.findings);
  return text;
}

function selectAction(
  text: SqlText,
  cut: number,
  end: number,
  write: Write,
  target: (respell: Respeller) => Target,
): Draft['action'] {
  return (respell) => ({
    kind: 'select',
    preamble: cut === 0 ? [] : templateOf(text, respell, 0, cut),
    query: templateOf(text, respell, cut, end),
    target: target(respell),
    write,
  });
}

function selectDraft(script: PlacedScript, origin: FileOrigin, context: Context): Draft {
  const { tokens, statements } = script;
  const { table } = origin;
  const query = statements.at(-1)!;
  const place = placeOfKey(origin, 'table');
  origin.id = idOfTable(table, place);
  checkSelect(script, query, origin, context);
  const write = writeOf(origin);
  const view = write.mode === 'view';
  const draft = draftOf(origin, view ? 'view' : 'select');
  const text = prepareFile(script, origin, context);
  draft.uses = usesOf(script).uses.concat(declaredUses(origin));
  if (view) draft.definitions.push({ name: table, kind: 'view', uses: draft.uses.slice(), dynamic: false });
  const target = targetOf(table, origin.settings, draft, context);
  const effect = view ? 'define' : write.mode === 'table' ? 'replace' : 'change';
  draft.uses = draft.uses.concat(plainUse(table, effect, place));
  draft.usesTime = text.usesTime;
  // A partition is replaced, so its SELECT may build on the other partitions.
  if (write.mode === 'partition') draft.repeatable ??= true;
  draft.serial = write.mode === 'merge' && write.orderBy === undefined;
  draft.action = selectAction(text, tokens[query.from]!.start, tokens[query.to - 1]!.end, write, target);
  return draft;
}

function placeOfKey({ placeOf }: Origin, key: string): () => Place {
  return () => placeOf(key);
}

function scriptAction(text: SqlText, reset: SqlText | undefined): Draft['action'] {
  return (respell) => ({
    kind: 'script',
    sql: templateOf(text, respell),
    ...(reset && { reset: templateOf(reset, respell) }),
  });
}

function scriptDraft(script: PlacedScript, origin: FileOrigin, context: Context): Draft {
  const { settings } = origin;
  const first =
    script.statements.find(({ head }) => !head.temporary && head.kind !== 'query') ??
    script.statements[1] ??
    script.statements[0]!;
  const { text: word, start } = script.tokens[first.from]!;
  const why = `is for a file that holds one SELECT. This one is a script (see ${word} on line ${lineAt(script.sql, start)}), whose statements say what it writes.`;
  refuseKeys(origin, SELECT_KEYS, `${why} Take the key out.`);
  const draft: Draft = { ...draftOf(origin, 'script'), ...usesOf(script) };
  const declared = declaredUses(origin);
  draft.uses.push(...declared, ...replacedInStrings(draft, declared));
  const text = prepareFile(script, origin, context);
  const transaction = settings.atomic ? transactionOf(script) : undefined;
  if (transaction) text.edits.push(...transaction.edits);
  const reset =
    settings.reset === undefined ? undefined : settingSql(settings.reset, draft, context, placeOfKey(origin, 'reset'));
  draft.usesTime = text.usesTime;
  if (reset) draft.repeatable = true;
  draft.atomic = reset === undefined && (transaction?.whole ?? isAtomicAlready(script));
  draft.action = scriptAction(text, reset);

  const { findings } = context;
  noteSwallowedErrors(script, findings);
  const last = script.statements.at(-1)!;
  if (
    last.head.kind === 'query' &&
    draft.opaque.length === 0 &&
    !draft.uses.some((use) => isWrite(use) || use.effect === 'call')
  ) {
    const message = `This file is a script, so its SELECT is written nowhere. To keep the rows, put CREATE OR REPLACE TABLE ${origin.id} AS before the SELECT.`;
    findings.note('no-writes', message, script.placeAt(script.tokens[last.from]!.start));
  }
  return draft;
}

function isSelect({ statements }: Script): boolean {
  const isTemporaryFunction = ({ head }: ScannedStatement): boolean =>
    head.temporary === true && head.named[0]?.kind === 'routine';
  const last = statements.at(-1)!;
  return last.head.kind === 'query' && statements.every((one) => one === last || isTemporaryFunction(one));
}

function linesOf(file: string): (line: number) => Place {
  return (line) => ({ file, line });
}

export function sqlDraft(sql: string, file: string, origin: FileOrigin, context: Context): Draft {
  const script = sql.length > MAX_SQL_LENGTH ? undefined : withVars(sql, context.vars, linesOf(file));
  if (!script || script.sql.length > MAX_SQL_LENGTH) {
    const problem = `With its vars, this is longer than the ${MAX_SQL_LENGTH} characters that BigQuery takes.`;
    throw new UserError(`${problem} Split it, or list it under \`exclude:\`.`, { file });
  }
  refuseNonSql(script);
  noteQuotedSlips(script, context.findings);
  refuseKeys(origin, ['parallel'], 'is for TypeScript steps that fan out. Take the key out.');
  refuseKeys(origin, ['secrets'], 'is for TypeScript steps and containers. Take the key out.');
  return isSelect(script) ? selectDraft(script, origin, context) : scriptDraft(script, origin, context);
}
